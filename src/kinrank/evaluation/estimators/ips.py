"""Inverse propensity scoring (IPS): weighted clicks from where the log and the target agree."""

from typing import NamedTuple, Self

import numpy as np

from kinrank.evaluation.estimate import Estimate, Support, effective_size, mean_of
from kinrank.evaluation.lists import Lists
from kinrank.evaluation.targets import TargetLists
from kinrank.kernels.arrays import Floats

MAX_WEIGHT = 1e100


class Weights(NamedTuple):
    """A weight for each row, which is 1 on average wherever the log supports the target."""

    values: Floats
    effective_size: float
    support: Support

    @classmethod
    def of(cls, lists: Lists, target: TargetLists, values: Floats) -> Self:
        """Summarise the weights by their worst slot, allowing for how many lists have it.

        A pinned slot agrees with any target, so it counts only if there is no other.
        """
        chosen = target.filled & ~(lists.pinned & target.agrees)
        chosen = chosen if chosen.any() else target.filled
        rows_by_depth = [own for rows in lists.rows_by_depth if (own := rows[chosen[rows]]).size]
        if not rows_by_depth:
            return cls(values, 0.0, Support(0.0, 1.0))
        shares = np.array([len(rows) for rows in rows_by_depth]) / len(lists)
        coverage, gap, excess = np.array([Support.of(values[r], len(r)) for r in rows_by_depth]).T
        sizes = np.array([effective_size(values[rows]) for rows in rows_by_depth])
        support = Support(
            float(coverage @ shares / shares.sum()), float(max(gap * shares)), float(excess.max())
        )
        # A slot with no matching row counts toward the support's gap, not the effective size.
        return cls(values, float(min((sizes / shares)[sizes > 0], default=0)), support)


def prefix_weights(lists: Lists, target: TargetLists, propensity: Floats) -> Weights:
    """One over the probability of the list down to each slot, or 0 once it leaves the target's."""
    steps = np.where(target.filled, target.agrees / propensity, 1.0)
    products = lists.downward(steps, lambda above, own: np.minimum(above * own, MAX_WEIGHT))
    return Weights.of(lists, target, products)


def slot_weights(lists: Lists, target: TargetLists, slot_propensity: Floats) -> Weights:
    return Weights.of(lists, target, target.agrees / slot_propensity)


def by_slot(lists: Lists, target: TargetLists, weights: Weights) -> Estimate:
    """Prefix or item-in-position IPS: each list's first click, times the weight of its slot."""
    earned = weights.values * (lists.first_click & target.filled)
    clicks = int(np.count_nonzero(earned))
    return mean_of(lists.total(earned), weights.effective_size, clicks, weights.support)


def by_list(lists: Lists, target: TargetLists, prefixes: Weights) -> tuple[Estimate, Estimate]:
    """List IPS, and self-normalised IPS, which divides it by the mean weight."""
    weights = prefixes.values[lists.top + lists.length - 1]
    clicked = lists.total(lists.first_click & target.filled)
    earned = weights * clicked
    # Whole lists' weights can be too noisy to reveal a gap that the slots above show clearly.
    support = Support.of(weights, len(lists))
    support = support._replace(gap=max(support.gap, prefixes.support.gap))
    facts = effective_size(weights), int(np.count_nonzero(earned)), support
    shares = weights / (weights.mean() or 1)
    value = float(earned.sum() / (weights.sum() or 1))
    return mean_of(earned, *facts), Estimate(value, shares * (clicked - value), *facts)


def logged(lists: Lists) -> Estimate:
    """The logging policy's own click rate."""
    clicked = lists.total(lists.first_click)
    return mean_of(clicked, len(lists), int(clicked.sum()), Support(1.0, 0.0))
