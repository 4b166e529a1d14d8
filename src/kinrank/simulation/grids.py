"""Grid search over a policy's settings."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import numpy as np

from kinrank.inputs import checks
from kinrank.policies import Policy

MOST_COMBINATIONS = 1_000

Tuned = TypeVar("Tuned", bound=Policy)


class Grid:
    """A policy with every combination of some settings, of which `simulate` reports the best.

    The best has the least mean regret in tuning runs, which share no seed with the reported ones.

    Args:
        policy: One of kinrank's. It keeps the settings that are not named.
        values: For each setting to choose, a list of values. At most 1,000 combinations in all.

    >>> import kinrank
    >>> world, grid = kinrank.worlds.Arms([0.2, 0.8]), Grid(kinrank.UCB1(), c=[100, 1])
    >>> result = kinrank.simulate(world, {"UCB1": grid}, rounds=500, runs=5)
    >>> result.tuning().select("c", "chosen").rows()
    [(100.0, False), (1.0, True)]
    """

    def __init__(self, policy: Policy, /, **values: Iterable[Any]) -> None:
        if not isinstance(policy, Policy):
            raise ValueError(
                f"a grid's policy must be one such as kinrank.C4TS(), not {checks.show(policy)}. "
                "For a policy of your own, give simulate an entry for each setting."
            )
        kind, known = type(policy).__name__, [field.name for field in dataclasses.fields(policy)]
        takes = f"it takes {', '.join(known) or 'none'}"
        if not values:
            raise ValueError(f"a grid needs a list of values for a setting of {kind}; {takes}")
        if unknown := [name for name in values if name not in known]:
            raise ValueError(f"{kind} has no setting {unknown[0]!r}; {takes}")
        self._policy = policy
        self._values = {name: _listed(name, given) for name, given in values.items()}
        if math.prod(map(len, self._values.values())) > MOST_COMBINATIONS:
            raise ValueError(
                f"a grid may have at most {MOST_COMBINATIONS:,} combinations; "
                f"give fewer values of {', '.join(values)}"
            )
        self._candidates = list(dict.fromkeys(combinations(policy, self._values)))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={given}" for name, given in self._values.items())
        return f"Grid({self._policy!r}, {values})"

    def _settings(self) -> list[dict[str, Any]]:
        """For each candidate, the values of the settings that the grid varies."""
        return [{name: getattr(one, name) for name in self._values} for one in self._candidates]


def combinations(policy: Tuned, values: Mapping[str, Sequence[Any]]) -> list[Tuned]:
    """The policy with every combination of these settings, of which the last varies fastest."""
    return [
        dataclasses.replace(policy, **dict(zip(values, combination, strict=True)))
        for combination in itertools.product(*values.values())
    ]


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, np.ndarray):
        given = given.tolist()
    # Sets are refused: the order of the values breaks ties, and a set's can differ by process.
    ordered = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Set)
    values = list(itertools.islice(given, MOST_COMBINATIONS + 1)) if ordered else []
    if not values:
        raise ValueError(
            f"in a grid, {name} must be a list of one or more values, not {checks.show(given)}"
        )
    return values
