"""The estimator built on the cascade.

An item's attraction does not depend on its slot, so every examination of a target's item counts,
wherever the log had it. A list's value is then 1 − Π(1 − attraction).

A user who examined an item often enough gives its attraction directly, with the weights of `pacing`
if the logger was learning. The other entries of the target are pooled: by item, or by slot, or all
together, as far as their numbers allow. A pool's examinations are weighted by inverse propensity,
or else it would speak only for the users to whom the logging policy liked to show the item. Nothing
is shrunk toward the other items' rate, since the target's are chosen for being better.
"""

from typing import NamedTuple

import numpy as np

from kinrank.evaluation import adaptive_weights, list_value
from kinrank.evaluation.estimate import LARGEST_GAP, Estimate, Support
from kinrank.evaluation.lists import Lists, Mask, ratio, sums
from kinrank.evaluation.targets import NONE, Plan
from kinrank.kernels.arrays import Floats, Ints

OWN = 5  # examinations, for an entry to stand alone
REGULAR = 100  # lists of its user as well, if the logger was learning
POOLED = 10  # effective examinations, for a pool to
SMOOTHING = 2.0  # examinations at the common rate, added only to judge precision


class Composed(NamedTuple):
    values: Floats  # (lists,)
    slopes: Floats  # (pools,) of their sum, in each pool's attraction
    reach_slopes: Floats  # (depths,) the same in each depth's reach


def cascade(lists: Lists, plan: Plan) -> Estimate:
    rows = np.flatnonzero(lists.examined & (plan.shown != NONE))
    entries, clicked = plan.shown[rows], lists.clicked[rows]
    counts = np.bincount(entries, minlength=len(plan.item))
    pool_of, alone = _pools(lists, plan, counts)
    pools, size = pool_of[entries], int(pool_of.max(initial=0)) + 1
    own = pools < alone
    weights = np.where(own, 1.0, lists.weight[rows])
    if own.any() and adaptive_weights.logger_changes(lists):
        weights[own] = adaptive_weights.paced(lists, rows[own], entries[own])
    weights /= sums(pools, weights, size)[pools]
    sizes = ratio(np.ones(size), sums(pools, weights**2, size))
    common = clicked.sum() / max(1, len(rows))
    attractions = np.where(sizes > 0, sums(pools, weights * clicked, size).clip(0, 1), common)

    edge = list_value.could_reach(lists)
    reached = list_value.reach(lists, edge)
    values, slopes, reach_slopes = _compose(lists, plan, pool_of, attractions, reached)
    value = float(values.mean())
    # Residuals about a pool's own mean are too small by this factor.
    unbiased = np.sqrt(np.maximum(sizes, 2) / np.maximum(sizes - 1, 1))
    pulls = (slopes * unbiased)[pools] * weights * (clicked - attractions[pools])
    influence = values - value + sums(lists.owner[rows], pulls, len(lists))
    if reached.min() < 1:
        per_row = ratio(reach_slopes, sums(lists.depth, edge, len(reached)))[lists.depth]
        influence += lists.total(edge * per_row * (lists.displayed - reached[lists.depth]))

    prior = (clicked.sum() + 0.5) / (len(rows) + 1)
    smooth = (sizes * attractions + SMOOTHING * prior) / (sizes + SMOOTHING)
    values, slopes, _ = _compose(lists, plan, pool_of, smooth, reached)
    variance = (slopes / len(lists)) ** 2 @ (smooth * (1 - smooth) / np.maximum(sizes, 1))
    spread = np.mean(values * (1 - values))
    effective = min(len(rows), float(spread / variance)) if variance > 0 else 0.0

    support = _support(lists, plan, counts)
    guessed = not lists.randomised and not plan.agrees.all() and support.gap <= LARGEST_GAP
    return Estimate(value, influence, effective, int(clicked.sum()), support, guessed)


def _pools(lists: Lists, plan: Plan, counts: Ints) -> tuple[Ints, int]:
    """Each entry's pool, and how many of the first pools are one user's own."""
    alone = (counts >= OWN) & adaptive_weights.regulars(lists, REGULAR)[plan.user]
    pool_of = np.where(alone, np.cumsum(alone) - 1, NONE)
    # Going by the weights that a pool happened to get would favour those that missed the rare ones.
    weights = lists.weight[lists.examined]
    examined = sums(lists.user, lists.total(lists.examined), len(lists.users))
    expected = examined[plan.user] * (weights.sum() / (weights @ weights))
    taken = int(alone.sum())
    for keys in (plan.item + 1, plan.slot):
        left, size = pool_of == NONE, int(keys.max()) + 1
        enough = np.minimum(sums(keys, expected * left, size), sums(keys, counts * left, size))
        numbers = np.where(enough >= POOLED, taken + np.arange(size), NONE)
        pool_of, taken = np.where(left, numbers[keys], pool_of), taken + size
    return np.where(pool_of == NONE, taken, pool_of), int(alone.sum())


def _compose(
    lists: Lists, plan: Plan, pool_of: Ints, attractions: Floats, reached: Floats
) -> Composed:
    attraction = plan.by_row(attractions[pool_of])
    here, below = list_value.onward(lists, attraction, reached)
    examined = list_value.examination(lists, attraction, reached)
    by_entry = sums(plan.wanted + 1, examined * (1 - below), len(pool_of) + 1)[1:]
    by_depth = ratio(sums(lists.depth, examined * here, len(reached)), reached**2)
    return Composed(here[lists.top], sums(pool_of, by_entry, len(attractions)), by_depth)


def _support(lists: Lists, plan: Plan, counts: Ints) -> Support:
    """An entry is covered if its user examined it, or the logger could have shown it to them."""
    slots = int(plan.filled.sum())

    def lacking(entries: Mask) -> Support:
        by_row = plan.by_row(entries.astype(np.float64))
        return Support(1 - float(by_row.sum()) / slots, float(np.mean(lists.total(by_row) > 0)))

    direct = lacking(counts == 0)
    if not lists.randomised or not counts.any():
        return direct
    ours = plan.shown != NONE
    chances = plan.size[lists.user][lists.owner]
    if lists.propensity is not None:
        chances = chances - lists.above(ours)
    drawn = Support.of(lists.total(ours * lists.weight), float(chances.sum()))
    in_log = sums(lists.item + 1, lists.examined, len(lists.items) + 1) > 0
    absent = lacking(~in_log[plan.item + 1])
    return Support(
        min(absent.coverage, max(direct.coverage, drawn.coverage)),
        max(absent.gap, min(direct.gap, drawn.gap * slots / len(lists))),
    )
