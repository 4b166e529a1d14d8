"""Grid expansion and selection as separate steps, for experiments with their own tuning seeds."""

from collections.abc import Sequence
from typing import Any

from kinrank.simulation.comparison import simulate
from kinrank.simulation.grids import Tuned, combinations
from kinrank.simulation.result import least_regret


def grid(policy: Tuned, **values: Sequence[Any]) -> list[Tuned]:
    """The policy with every combination of these settings."""
    return combinations(policy, values)


def best_of(world: Any, candidates: Sequence[Tuned], **sizes: Any) -> Tuned:
    """The candidate with the least mean regret. Use other seeds to report its performance."""
    result = simulate(world, {str(i): policy for i, policy in enumerate(candidates)}, **sizes)
    return candidates[least_regret(result._traces.values())]
