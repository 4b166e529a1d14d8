"""Tests the cascade model's assumption that an examined item is as attractive in every slot.

This is the Cochran–Mantel–Haenszel test of slot against click. A stratum is one user's examinations
of one item in one context. Examinations are pooled by item instead if they are the only one in
their stratum, or if their user is anonymous or has too few lists. Pooled examinations are weighted
by inverse propensity, since the logging policy puts an item higher for the users who like it.
A pinned item never changes its slot, and so is left out. Lists with different slots pinned are
pooled apart, or else the slots would stand for different visitors.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from kinrank.evaluation.adaptive_weights import groups_with_enough_lists
from kinrank.evaluation.lists import Lists, Mask, ratio, sums
from kinrank.kernels.arrays import Floats, Ints

GROUPS = 5  # of slots; the last group holds the fifth slot and all below it
SIGNIFICANCE_LEVEL = 0.01
MIN_USER_LISTS = 500  # with fewer, an adaptive logging policy makes lower slots look better
TOLERANCE = 1.1  # smaller factors do not harm the estimate, though a large log detects them
MAX_STANDARD_ERROR = 0.25  # of a factor's logarithm; above it, passing the test shows little


class CascadeCheck(NamedTuple):
    factors: dict[int, float]  # for each slot from 2, an item's attraction relative to slot 1
    p_value: float
    error: float  # the least standard error of a factor's logarithm
    floors: Floats = np.ones(GROUPS)  # how low each slot's factor may be under a true cascade

    @property
    def fails(self) -> bool:
        large = any(
            max(factor, self.floors[slot - 1] / factor) > TOLERANCE
            for slot, factor in self.factors.items()
        )
        return large and self.p_value < SIGNIFICANCE_LEVEL

    def describe(self) -> str:
        if not self.fails and self.error > MAX_STANDARD_ERROR:
            return "too few items were clicked in several slots to check it"
        factors = ", ".join(f"{value:.2f} in slot {slot}" for slot, value in self.factors.items())
        last = " and below" * (GROUPS in self.factors)
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return f"an item's attraction, over that in slot 1, is {factors}{last} ({p_value})"


def check_cascade(lists: Lists) -> CascadeCheck:
    rows = np.flatnonzero(lists.examined & ~lists.pinned)
    strata, weights, pooled = _strata(lists, rows)
    clicked, groups = lists.clicked[rows], np.minimum(lists.depth[rows], GROUPS - 1)
    # Only a stratum with both a click and a miss carries information about the slots.
    counts = np.bincount(strata)
    hits = sums(strata, clicked, len(counts))
    mixed = (hits > 0) & (hits < counts)
    kept, size = mixed[strata], int(mixed.sum())
    cells = (np.cumsum(mixed) - 1)[strata[kept]] * GROUPS + groups[kept]
    mass, squares, clicks = (
        sums(cells, values[kept], size * GROUPS).reshape(size, GROUPS)
        for values in (weights, weights**2, weights * clicked)
    )
    total, earned = mass.sum(axis=1), clicks.sum(axis=1)
    shares, rate, counts = mass / total[:, None], earned / total, counts[mixed]
    score = clicks.sum(axis=0) - earned @ shares
    squares *= (rate * (1 - rate) * counts / (counts - 1))[:, None]
    cross = squares.T @ shares
    variance = np.diag(squares.sum(axis=0)) - cross - cross.T
    variance += (shares.T * squares.sum(axis=1)) @ shares
    lower = 1 + np.flatnonzero(np.diag(variance)[1:] > 1e-6)
    if not lower.size:
        return CascadeCheck({}, 1.0, np.inf)
    variance, score = variance[np.ix_(lower, lower)], score[lower]
    statistic = score @ np.linalg.pinv(variance, 1e-9) @ score
    p_value = float(chdtrc(np.linalg.matrix_rank(variance, rtol=1e-9), max(0, statistic)))
    factors = _factors(mass, clicks, lower)
    named = dict(zip((lower + 1).tolist(), factors[lower].tolist(), strict=True))
    floors = 1 - pooled[kept].mean() * _depletion(lists)
    return CascadeCheck(named, p_value, float(np.diag(variance).max() ** -0.5), floors)


def _strata(lists: Lists, rows: Ints) -> tuple[Ints, Floats, Mask]:
    """For each row: its stratum, its weight, and whether it was pooled by item."""
    owners, items, size = lists.group[lists.list_of_row[rows]], lists.item[rows], len(lists.items)
    pairs = pl.Series(owners * size + items).rank("dense").to_numpy().astype(np.int64)
    if lists.pinned.any():
        layouts = lists.total(lists.pinned * 2.0 ** np.minimum(lists.depth, GROUPS - 1))
        keys = layouts.astype(np.int64)[lists.list_of_row[rows]] * size + items
        distinct, items = np.unique(keys, return_inverse=True)
        size = len(distinct)
    enough = groups_with_enough_lists(lists, MIN_USER_LISTS)
    pooled = (np.bincount(pairs)[pairs] < 2) | ~enough[owners]
    weights = lists.weight[rows] * pooled
    # Each pool's weights are scaled to add up to its effective sample size, so that a noisy pool
    # does not outweigh the other strata.
    weights *= ratio(sums(items, weights, size), sums(items, weights**2, size))[items]
    return np.where(pooled, items, size + pairs), np.where(pooled, weights, 1.0), pooled


def _depletion(lists: Lists) -> Floats:
    """For each slot, the share by which the items still available attract less than all items.

    An item that is shown in a higher slot cannot appear in this one, and no weight corrects for
    that. A good logging policy puts the best items at the top, which leaves the worse ones below.
    """
    tops = lists.first_free[lists.examined[lists.first_free]]
    if not lists.randomised or lists.propensity is None or not tops.size:
        return np.zeros(GROUPS)
    weights, depths = lists.weight[tops], np.arange(GROUPS)
    items, attraction = weights.mean(), np.mean(weights * lists.clicked[tops])
    clicks = sums(lists.depth, lists.first_click & ~lists.pinned, GROUPS)
    rates = ratio(clicks, sums(lists.depth, lists.examined, GROUPS))[:GROUPS]
    left = ratio((attraction - (rates.cumsum() - rates)) * items, (items - depths) * attraction)
    return np.asarray(1 - left.clip(0, 1))


def _factors(mass: Floats, clicks: Floats, lower: Ints) -> Floats:
    """Fit rate = the stratum's attraction × the slot's factor, by damped Newton steps."""
    factors, earned, observed = np.ones(GROUPS), clicks.sum(axis=1), clicks.sum(axis=0)
    for _ in range(6):
        shares = mass * factors
        shares /= shares.sum(axis=1, keepdims=True)
        expected = earned @ shares
        curvature = (np.diag(expected) - (shares.T * earned) @ shares)[np.ix_(lower, lower)]
        step = np.linalg.pinv(curvature, 1e-9) @ (observed - expected)[lower]
        factors[lower] *= np.exp(step.clip(-1, 1))
    return factors
