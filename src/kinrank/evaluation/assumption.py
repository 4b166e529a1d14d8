"""Does the log bear out the cascade? Under it, an examined item attracts alike in every slot.

This is the Cochran–Mantel–Haenszel test of slot against click. A stratum is one user's examinations
of one item. Those that stand alone, or whose user is anonymous or no regular, are pooled by item,
and weighted by inverse propensity, since the logger puts an item higher for the users who like it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from kinrank.evaluation.adaptive_weights import users_with_enough_lists
from kinrank.evaluation.lists import Lists, Mask, ratio, sums
from kinrank.kernels.arrays import Floats, Ints

GROUPS = 5  # the fifth slot stands for all below it too
SIGNIFICANCE_LEVEL = 0.01
MIN_USER_LISTS = 500  # lists; with fewer, a learning logger makes the lower slots look better
TOLERANCE = 1.1  # a large log would show even a factor that harms no estimate
MAX_STANDARD_ERROR = 0.25  # a standard error of the log factor, beyond which a pass means little


class CascadeCheck(NamedTuple):
    factors: dict[int, float]  # an item's attraction in each slot from 2, over that in the first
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
    rows = np.flatnonzero(lists.examined)
    strata, weights, pooled = _strata(lists, rows)
    clicked, groups = lists.clicked[rows], np.minimum(lists.depth[rows], GROUPS - 1)
    # Only a stratum with both a click and a miss says anything.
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
    users, items, size = lists.user[lists.list_of_row[rows]], lists.item[rows], len(lists.items)
    pairs = pl.Series(users * size + items).rank("dense").to_numpy().astype(np.int64)
    pooled = (np.bincount(pairs)[pairs] < 2) | ~users_with_enough_lists(lists, MIN_USER_LISTS)[
        users
    ]
    weights = lists.weight[rows] * pooled
    # Scaled to add up to their effective number, so that a noisy pool does not drown the rest.
    weights *= ratio(sums(items, weights, size), sums(items, weights**2, size))[items]
    return np.where(pooled, items, size + pairs), np.where(pooled, weights, 1.0), pooled


def _depletion(lists: Lists) -> Floats:
    """By what share the items left for each slot attract less than all of them together.

    No weight brings back an item that stood above, and a good logger has put the best ones there.
    """
    if not lists.randomised or lists.propensity is None:
        return np.zeros(GROUPS)
    weights, depths = lists.weight[lists.top], np.arange(GROUPS)
    items, attraction = weights.mean(), np.mean(weights * lists.clicked[lists.top])
    clicks = sums(lists.depth, lists.first_click, GROUPS)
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
