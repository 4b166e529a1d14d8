"""Weights that keep a learning logger from biasing an item's mean.

Such a logger drops an item after a run of bad luck, and keeps it until good luck has worn off, so
the plain mean of its examinations is too low. Here each examination takes a share of the weight
that is left, as one of the number still to be expected. That share is fixed before its click is
known, and the shares add up to about 1 whatever the clicks are.
"""

import numpy as np
import polars as pl

from kinrank.evaluation.lists import Lists, Mask
from kinrank.kernels.arrays import Floats, Ints

MAX_PROPENSITY_SUM = 1.1  # what a fixed policy's propensities may add up to, once rounded in a file
LARGEST_SHARE = 0.5


def logger_is_adaptive(lists: Lists) -> bool:
    """Under one fixed policy, the chances of a user's top items could not add up to more than 1."""
    if lists.chance is None or not lists.randomised:
        return False
    tops = pl.DataFrame(
        {"user": lists.user, "item": lists.item[lists.top], "chance": lists.chance[lists.top]}
    )
    totals = tops.group_by("user", "item").max().group_by("user").agg(pl.sum("chance"))
    return bool((totals["chance"] > MAX_PROPENSITY_SUM).any())


def users_with_enough_lists(lists: Lists, least: int) -> Mask:
    """The users who can be judged on their own examinations, going by their number of lists.

    A logger that learns shows an item again because it was clicked. For a user with few lists, how
    often and where they examined it then says more about that luck than about their taste.
    """
    if not logger_is_adaptive(lists):
        return lists.named
    return lists.named & (np.bincount(lists.user, minlength=len(lists.users)) >= least)


def stick_breaking_weights(lists: Lists, rows: Ints, entries: Ints) -> Floats:
    """A weight for each of these rows: every examination of their entries, in order."""
    # Each user's own lists are the clock, so that one who comes late or leaves early loses nothing.
    remaining = pl.DataFrame({"user": lists.user}).select(
        left=pl.int_range(pl.len()).reverse().over("user")
    )
    left = pl.col("left")
    rate = pl.int_range(1, pl.len() + 1) / (left.first() - left + 1)
    share = (1 / (1 + rate * left)).clip(upper_bound=LARGEST_SHARE)
    weight = share * (1 - share).cum_prod().shift(fill_value=1.0)
    examinations = remaining[lists.list_of_row[rows]].with_columns(entry=entries)
    return examinations.select(weight.over("entry")).to_series().to_numpy()
