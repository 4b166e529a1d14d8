"""Adaptive weights, which remove the bias that a learning logging policy gives an item's mean.

Such a policy stops showing an item after a run of misses, but keeps showing it after a run of
clicks until its mean has come down again. The plain mean of the item's examinations is therefore
too low. Here each examination takes a share of the weight that is left (stick breaking): one over
the number of examinations still expected, itself included. That share is fixed before its click is
known, and the weights add up to about 1 whatever the clicks are.
"""

import numpy as np
import polars as pl

from kinrank.evaluation.lists import Lists, Mask
from kinrank.kernels.arrays import Floats, Ints

MAX_PROPENSITY_SUM = 1.1  # above 1, since a file may hold rounded propensities
LARGEST_SHARE = 0.5


def logger_is_adaptive(lists: Lists) -> bool:
    """Whether the logging policy changed during the log.

    Under one fixed policy, the propensities of the different items that a group saw in the first
    slot that is not pinned cannot add up to more than 1.
    """
    if lists.chance is None or not lists.randomised:
        return False
    rows = lists.first_free
    groups = lists.group[lists.list_of_row[rows]]
    tops = pl.DataFrame({"group": groups, "item": lists.item[rows], "chance": lists.chance[rows]})
    totals = tops.group_by("group", "item").max().group_by("group").agg(pl.sum("chance"))
    return bool((totals["chance"] > MAX_PROPENSITY_SUM).any())


def groups_with_enough_lists(lists: Lists, least: int) -> Mask:
    """The groups whose attractions can be estimated from their own examinations alone.

    These are the groups that are not anonymous and, if the logging policy is adaptive, have `least`
    lists or more. An adaptive policy shows an item again because it was clicked. For a user with
    few lists, how often and in which slot they examined it then says more about those chance clicks
    than about their taste.
    """
    if not logger_is_adaptive(lists):
        return lists.named
    return lists.named & (np.bincount(lists.group, minlength=len(lists.users)) >= least)


def stick_breaking_weights(lists: Lists, rows: Ints, entries: Ints) -> Floats:
    """A weight for each of `rows`, which must be all examinations of `entries`, in time order."""
    # Time is counted in each group's own lists, so that the weights of a user who arrives late or
    # leaves early still add up to about 1.
    remaining = pl.DataFrame({"group": lists.group}).select(
        left=pl.int_range(pl.len()).reverse().over("group")
    )
    left = pl.col("left")
    rate = pl.int_range(1, pl.len() + 1) / (left.first() - left + 1)
    share = (1 / (1 + rate * left)).clip(upper_bound=LARGEST_SHARE)
    weight = share * (1 - share).cum_prod().shift(fill_value=1.0)
    examinations = remaining[lists.list_of_row[rows]].with_columns(entry=entries)
    return examinations.select(weight.over("entry")).to_series().to_numpy()
