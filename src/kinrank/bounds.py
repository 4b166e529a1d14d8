"""Bounds on expected regret under clustered feedback, from Zhao, Jiang, Li and Tandon.

In both, Δ is an arm's gap to the best mean, and a cluster's Δ is the largest of its arms'. Arms
with no gap are left out, since the theorems would divide by it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.worlds.arms import arm_clusters

__all__ = ["thompson", "ucb1"]

Clusters = Sequence[Sequence[int]] | None


def ucb1(means: Sequence[float], rounds: ArrayLike, clusters: Clusters = None) -> Any:
    """Theorem 1: the sum over clusters of Δ·(max 8 ln T/Δᵢ² + 4·arms).

    Args:
        means: The arms' mean rewards.
        rounds: T, or an array of them.
        clusters: Lists of arm numbers that do not overlap. An unlisted arm is its own cluster.

    >>> round(float(ucb1([0.9, 0.4], 100)), 2)  # 8·ln(100)/0.5 + 4·0.5
    75.68
    """
    log_rounds = _log(rounds)
    bound = 0 * log_rounds
    for best, worse in _worse_arms(means, clusters):
        gaps = best - worse
        bound = bound + gaps.max() * (8 * log_rounds / gaps.min() ** 2 + 4 * len(gaps))
    return bound


def thompson(means: Sequence[float], rounds: ArrayLike, clusters: Clusters = None) -> Any:
    """Theorem 2's leading term at ε = 0: the sum over clusters of Δ·max ln T/kl(μᵢ, μ*).

    The theorem's other term, O(N/ε²), has no constant, so this alone is not a bound at any finite
    T. The arguments are those of `ucb1`.
    """
    slope = 0.0
    for best, worse in _worse_arms(means, clusters):
        divergences = rel_entr(worse, best) + rel_entr(1 - worse, 1 - best)
        slope += (best - worse).max() / divergences.min()
    return slope * _log(rounds)


def _log(rounds: ArrayLike) -> Any:
    horizon = np.asarray(rounds)
    if horizon.dtype.kind not in "iuf" or not (horizon >= 1).all():
        raise ValueError(f"rounds must be at least 1, not {checks.show(rounds)}")
    return np.log(horizon)


def _worse_arms(means: Sequence[float], clusters: Clusters) -> Iterator[tuple[float, Floats]]:
    """For each cluster with suboptimal arms, yield the best mean of all and those arms' means."""
    values = np.array([checks.number("each of means", mean, 0, 1) for mean in means])
    if not values.size:
        raise ValueError("means is empty")
    groups = [] if clusters is None else arm_clusters(clusters, len(values))
    placed = [arm for group in groups for arm in group]
    if len(set(placed)) < len(placed):
        raise ValueError("the bounds hold for clusters that do not overlap, and these do")
    for group in groups + [[arm] for arm in sorted(set(range(len(values))) - set(placed))]:
        worse = values[group][values[group] < values.max()]
        if worse.size:
            yield values.max(), worse
