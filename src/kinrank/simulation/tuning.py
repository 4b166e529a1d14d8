"""Choosing settings from a grid."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

from kinrank.policies import Policy
from kinrank.simulation.comparison import simulate

Tuned = TypeVar("Tuned", bound=Policy)


def grid(policy: Tuned, **values: Sequence[Any]) -> list[Tuned]:
    """The policy with every combination of these settings."""
    return [
        dataclasses.replace(policy, **dict(zip(values, combination, strict=True)))
        for combination in itertools.product(*values.values())
    ]


def best_of(world: Any, candidates: Sequence[Tuned], **sizes: Any) -> Tuned:
    """The candidate with the least mean regret. Report it on other seeds than these."""
    result = simulate(world, {str(i): policy for i, policy in enumerate(candidates)}, **sizes)
    return candidates[int(result.summary()["regret"].to_numpy().argmin())]
