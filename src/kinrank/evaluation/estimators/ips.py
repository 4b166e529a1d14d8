"""Inverse propensity scoring: the clicks where log and target agree, weighted by their rarity."""

from typing import NamedTuple, Self

import numpy as np

from kinrank.evaluation.estimate import Estimate, Support, effective_size, mean_of
from kinrank.evaluation.lists import Lists
from kinrank.evaluation.targets import Plan
from kinrank.kernels.arrays import Floats

HEAVIEST = 1e100


class Weights(NamedTuple):
    """A weight for each row, which is 1 on average wherever the log supports the target."""

    values: Floats
    effective_size: float
    support: Support

    @classmethod
    def of(cls, lists: Lists, plan: Plan, values: Floats) -> Self:
        """An estimate is only as good as its worst slot, in so far as lists have that slot."""
        layers = [filled for rows in lists.layers if (filled := rows[plan.filled[rows]]).size]
        if not layers:
            return cls(values, 0.0, Support(0.0, 1.0))
        shares = np.array([len(rows) for rows in layers]) / len(lists)
        coverage, gap, excess = np.array([Support.of(values[r], len(r)) for r in layers]).T
        sizes = np.array([effective_size(values[rows]) for rows in layers])
        support = Support(
            float(coverage @ shares / shares.sum()), float(max(gap * shares)), float(excess.max())
        )
        # A slot that nothing matches is left to the gap.
        return cls(values, float(min((sizes / shares)[sizes > 0], default=0)), support)


def prefix_weights(lists: Lists, plan: Plan, propensity: Floats) -> Weights:
    """One over the chance of a list down to each slot, while it agrees with the target's."""
    steps = np.where(plan.filled, plan.agrees / propensity, 1.0)
    products = lists.downward(steps, lambda above, own: np.minimum(above * own, HEAVIEST))
    return Weights.of(lists, plan, products)


def slot_weights(lists: Lists, plan: Plan, slot_propensity: Floats) -> Weights:
    return Weights.of(lists, plan, plan.agrees / slot_propensity)


def by_slot(lists: Lists, plan: Plan, weights: Weights) -> Estimate:
    """Each list's first click, by its own slot's weight: prefix or item-in-position IPS."""
    earned = weights.values * (lists.first_click & plan.filled)
    clicks = int(np.count_nonzero(earned))
    return mean_of(lists.total(earned), weights.effective_size, clicks, weights.support)


def by_list(lists: Lists, plan: Plan, prefixes: Weights) -> tuple[Estimate, Estimate]:
    """List IPS, and the same divided by the mean weight."""
    weights = prefixes.values[lists.top + lists.length - 1]
    clicked = lists.total(lists.first_click & plan.filled)
    earned = weights * clicked
    facts = effective_size(weights), int(np.count_nonzero(earned)), Support.of(weights, len(lists))
    shares = weights / (weights.mean() or 1)
    value = float(earned.sum() / (weights.sum() or 1))
    return mean_of(earned, *facts), Estimate(value, shares * (clicked - value), *facts)


def logged(lists: Lists) -> Estimate:
    """The logging policy's own click rate."""
    clicked = lists.total(lists.first_click)
    return mean_of(clicked, len(lists), int(clicked.sum()), Support(1.0, 0.0))
