"""A list's chance of a click, from the attractions of its items."""

import numpy as np

from kinrank.evaluation.lists import Lists, Mask, ratio, sums
from kinrank.kernels.arrays import Floats


def could_reach(lists: Lists) -> Mask:
    """The rows that a user could go on to: the one above was displayed, with no click so far."""
    return np.asarray(lists.no_click_above & (np.roll(lists.displayed, 1) | (lists.depth == 0)))


def reach(lists: Lists, rows: Mask) -> Floats:
    """For each depth, the share of these reachable rows that were displayed."""
    depths, size = lists.depth[rows], len(lists.rows_by_depth)
    return 1 - ratio(sums(depths, ~lists.displayed[rows], size), sums(depths, rows[rows], size))


def click_chances(lists: Lists, attraction: Floats, reached: Floats) -> tuple[Floats, Floats]:
    """For each row, the chance of a click in it or below it, and that of a click below it.

    The first is conditional on no click above the row, and the second on none in the row either.
    """
    here, below = np.zeros(len(attraction)), np.zeros(len(attraction))
    for depth, rows in reversed(list(enumerate(lists.rows_by_depth))):
        own = attraction[rows]
        here[rows] = chance = reached[depth] * (own + (1 - own) * below[rows])
        if depth:
            below[rows - 1] = chance
    return here, below


def examination(lists: Lists, attraction: Floats, reached: Floats) -> Floats:
    """The chance that each row is examined."""
    passed = np.where(lists.depth == 0, 1.0, 1 - np.roll(attraction, 1))
    return lists.downward(passed * reached[lists.depth], np.multiply)
