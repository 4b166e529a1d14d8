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
from kinrank.evaluation.targets import NONE, TargetLists
from kinrank.kernels.arrays import Floats, Ints

MIN_OWN_EXAMINATIONS = 5  # examinations, for an entry to stand alone
MIN_USER_LISTS = 100  # lists of its user as well, if the logger was learning
MIN_POOL_EXAMINATIONS = 10  # effective examinations, for a pool to
SMOOTHING = 2.0  # examinations at the common rate, added only to judge precision


class ListValues(NamedTuple):
    values: Floats  # (lists,)
    gradient: Floats  # (pools,) of their sum, in each pool's attraction
    reach_gradient: Floats  # (depths,) the same in each depth's reach


def cascade(lists: Lists, target: TargetLists) -> Estimate:
    rows = np.flatnonzero(lists.examined & (target.shown != NONE))
    entries, clicked = target.shown[rows], lists.clicked[rows]
    counts = np.bincount(entries, minlength=len(target.item))
    pool_of, alone = _pools(lists, target, counts)
    pools, size = pool_of[entries], int(pool_of.max(initial=0)) + 1
    own = pools < alone
    weights = np.where(own, 1.0, lists.weight[rows])
    if own.any() and adaptive_weights.logger_is_adaptive(lists):
        weights[own] = adaptive_weights.stick_breaking_weights(lists, rows[own], entries[own])
    weights /= sums(pools, weights, size)[pools]
    sizes = ratio(np.ones(size), sums(pools, weights**2, size))
    common = clicked.sum() / max(1, len(rows))
    attractions = np.where(sizes > 0, sums(pools, weights * clicked, size).clip(0, 1), common)

    reachable = list_value.could_reach(lists)
    reached = list_value.reach(lists, reachable)
    values, gradient, reach_gradient = _list_values(lists, target, pool_of, attractions, reached)
    value = float(values.mean())
    # Residuals about a pool's own mean are too small by this factor.
    unbiased = np.sqrt(np.maximum(sizes, 2) / np.maximum(sizes - 1, 1))
    contributions = (gradient * unbiased)[pools] * weights * (clicked - attractions[pools])
    influence = values - value + sums(lists.list_of_row[rows], contributions, len(lists))
    if reached.min() < 1:
        per_row = ratio(reach_gradient, sums(lists.depth, reachable, len(reached)))[lists.depth]
        influence += lists.total(reachable * per_row * (lists.displayed - reached[lists.depth]))

    prior = (clicked.sum() + 0.5) / (len(rows) + 1)
    smooth = (sizes * attractions + SMOOTHING * prior) / (sizes + SMOOTHING)
    values, gradient, _ = _list_values(lists, target, pool_of, smooth, reached)
    variance = (gradient / len(lists)) ** 2 @ (smooth * (1 - smooth) / np.maximum(sizes, 1))
    spread = np.mean(values * (1 - values))
    effective = min(len(rows), float(spread / variance)) if variance > 0 else 0.0

    support = _support(lists, target, counts)
    model_only = not lists.randomised and not target.agrees.all() and support.gap <= LARGEST_GAP
    return Estimate(value, influence, effective, int(clicked.sum()), support, model_only)


def _pools(lists: Lists, target: TargetLists, counts: Ints) -> tuple[Ints, int]:
    """Each entry's pool, and how many of the first pools are one user's own."""
    alone = (counts >= MIN_OWN_EXAMINATIONS) & adaptive_weights.users_with_enough_lists(
        lists, MIN_USER_LISTS
    )[target.user]
    pool_of = np.where(alone, np.cumsum(alone) - 1, NONE)
    # Going by the weights that a pool happened to get would favour those that missed the rare ones.
    weights = lists.weight[lists.examined]
    examined = sums(lists.user, lists.total(lists.examined), len(lists.users))
    expected = examined[target.user] * (weights.sum() / (weights @ weights))
    taken = int(alone.sum())
    for keys in (target.item + 1, target.slot):
        left, size = pool_of == NONE, int(keys.max()) + 1
        enough = np.minimum(sums(keys, expected * left, size), sums(keys, counts * left, size))
        numbers = np.where(enough >= MIN_POOL_EXAMINATIONS, taken + np.arange(size), NONE)
        pool_of, taken = np.where(left, numbers[keys], pool_of), taken + size
    return np.where(pool_of == NONE, taken, pool_of), int(alone.sum())


def _list_values(
    lists: Lists, target: TargetLists, pool_of: Ints, attractions: Floats, reached: Floats
) -> ListValues:
    attraction = target.by_row(attractions[pool_of])
    here, below = list_value.click_chances(lists, attraction, reached)
    examined = list_value.examination(lists, attraction, reached)
    by_entry = sums(target.wanted + 1, examined * (1 - below), len(pool_of) + 1)[1:]
    by_depth = ratio(sums(lists.depth, examined * here, len(reached)), reached**2)
    return ListValues(here[lists.top], sums(pool_of, by_entry, len(attractions)), by_depth)


def _support(lists: Lists, target: TargetLists, counts: Ints) -> Support:
    """An entry is covered if its user examined it, or the logger could have shown it to them."""
    slots = int(target.filled.sum())

    def lacking(entries: Mask) -> Support:
        by_row = target.by_row(entries.astype(np.float64))
        return Support(1 - float(by_row.sum()) / slots, float(np.mean(lists.total(by_row) > 0)))

    direct = lacking(counts == 0)
    if not lists.randomised or not counts.any():
        return direct
    ours = target.shown != NONE
    chances = target.size[lists.user][lists.list_of_row]
    if lists.propensity is not None:
        chances = chances - lists.above(ours)
    drawn = Support.of(lists.total(ours * lists.weight), float(chances.sum()))
    in_log = sums(lists.item + 1, lists.examined, len(lists.items) + 1) > 0
    absent = lacking(~in_log[target.item + 1])
    return Support(
        min(absent.coverage, max(direct.coverage, drawn.coverage)),
        max(absent.gap, min(direct.gap, drawn.gap * slots / len(lists))),
    )
