"""The estimator built on the cascade click model.

An item's attraction does not depend on its slot, so every examination of a target's item counts, in
whichever slot the log showed it. A list's value is then 1 − Π(1 − attraction).

An entry is one slot of the target's list for one user in one context. If the user examined its item
often enough there, the attraction is estimated from those examinations alone, with the weights of
`adaptive_weights` if the logging policy was learning. The other entries are pooled: by item if that
gives enough examinations, otherwise by slot, and otherwise all together. A pool's examinations are
weighted by inverse propensity, or else the pool would represent only the users to whom the logging
policy tended to show the item. No estimate is shrunk toward the other items' rate, since the
target's items were chosen for being better than those.

Pinned entries have pools of their own. A free item's weights add up over all the slots that could
have shown it, and a pinned item's over one, so a pool of both would underrate the pinned.
"""

from typing import NamedTuple

import numpy as np

from kinrank.evaluation import adaptive_weights, list_value
from kinrank.evaluation.estimate import LARGEST_GAP, Estimate, Support
from kinrank.evaluation.lists import Lists, Mask, ratio, sums
from kinrank.evaluation.targets import NONE, TargetLists
from kinrank.kernels.arrays import Floats, Ints

MIN_OWN_EXAMINATIONS = 5  # an entry with fewer examinations is pooled
MIN_USER_LISTS = 100  # so is one whose user has fewer lists, if the logging policy was learning
MIN_POOL_EXAMINATIONS = 10  # the effective sample size that a pool by item or by slot needs
SMOOTHING = 2.0  # pseudo-examinations at the overall rate, used only for the effective size


class ListValues(NamedTuple):
    values: Floats  # (lists,) each list's chance of a click
    gradient: Floats  # (pools,) of the sum of the values, with respect to each pool's attraction
    reach_gradient: Floats  # (depths,) the same, with respect to each depth's `reach`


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
    # Bessel's correction: residuals about a pool's own mean are too small by this factor.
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
    """Each entry's pool, and the number of single-entry pools, which are numbered first."""
    alone = (counts >= MIN_OWN_EXAMINATIONS) & adaptive_weights.groups_with_enough_lists(
        lists, MIN_USER_LISTS
    )[target.group]
    pool_of = np.where(alone, np.cumsum(alone) - 1, NONE)
    # Pools are chosen by their expected effective size. Using the weights that each pool actually
    # received would favour the pools that happened to miss the rare, large weights.
    free = lists.examined & ~lists.pinned
    weights = lists.weight[free]
    examined = sums(lists.group, lists.total(free), len(lists.users))
    expected = examined[target.group] * (weights.sum() / (weights @ weights or 1))
    expected = np.where(target.pinned, counts, expected)
    taken = int(alone.sum())
    for kinds in (target.item + 1, target.slot):
        keys = 2 * kinds + target.pinned
        left, size = pool_of == NONE, int(keys.max()) + 1
        enough = np.minimum(sums(keys, expected * left, size), sums(keys, counts * left, size))
        numbers = np.where(enough >= MIN_POOL_EXAMINATIONS, taken + np.arange(size), NONE)
        pool_of, taken = np.where(left, numbers[keys], pool_of), taken + size
    return np.where(pool_of == NONE, taken + target.pinned, pool_of), int(alone.sum())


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
    """An entry is covered if its user examined its item, or could have been shown it.

    Pinned entries and rows are left out, since they say nothing of what else could be shown.
    """
    free = ~target.pinned
    if not (slots := int(target.by_row(free.astype(np.float64)).sum())):
        return Support(1.0, 0.0)

    def lacking(entries: Mask) -> Support:
        by_row = target.by_row((entries & free).astype(np.float64))
        return Support(1 - float(by_row.sum()) / slots, float(np.mean(lists.total(by_row) > 0)))

    direct = lacking(counts == 0)
    if not lists.randomised or not counts[free].any():
        return direct
    # A cap can bar an item from the lower slots, so only the first free slot is sure to offer it.
    capped = np.array([bool(rules.caps) for rules in lists.rules])[lists.group]
    offered = ~lists.pinned & ~capped[lists.list_of_row]
    offered[lists.first_free] = True
    ours = (target.shown != NONE) & offered
    chances = sums(target.group, free, len(target.size))[lists.group][lists.list_of_row]
    if lists.propensity is not None:
        chances = chances - lists.above(ours)
    drawn = Support.of(lists.total(ours * lists.weight), float(chances @ offered))
    in_log = sums(lists.item + 1, lists.examined & ~lists.pinned, len(lists.items) + 1) > 0
    absent = lacking(~in_log[target.item + 1])
    return Support(
        min(absent.coverage, max(direct.coverage, drawn.coverage)),
        max(absent.gap, min(direct.gap, drawn.gap * slots / len(lists))),
    )
