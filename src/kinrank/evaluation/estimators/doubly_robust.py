"""The doubly robust estimator: a cascade model's value, corrected with the prefix weights.

The correction is made slot by slot, and removes the model's error in expectation, whatever the
model. The model is cross-fitted: each list is scored by a model fitted on the other folds, which
cannot have learned that list's own clicks.
"""

import dataclasses

import numpy as np

from kinrank.evaluation import list_value
from kinrank.evaluation.estimate import Estimate, mean_of
from kinrank.evaluation.estimators.ips import Weights
from kinrank.evaluation.lists import Lists, Mask, sums
from kinrank.evaluation.targets import NONE, TargetLists
from kinrank.kernels.arrays import Floats

FOLDS = 4
PRIOR = 30.0  # the strength of shrinkage toward a wider group's rate, in examinations


def doubly_robust(
    lists: Lists, target: TargetLists, prefixes: Weights, model_only: bool
) -> Estimate:
    """`model_only` leaves out the correction, since weights without support only add noise."""
    fold_of, terms = np.arange(len(lists)) % FOLDS, np.zeros(len(lists))
    reachable, clicked = list_value.could_reach(lists), lists.first_click & target.filled
    weights = prefixes.values * (reachable & target.filled) * (not model_only)
    for fold in range(min(FOLDS, len(lists))):
        held = fold_of == fold
        rows = held[lists.list_of_row]
        attraction = target.by_row(_attractions(lists, target, ~rows))[rows]
        part, reached = lists.where(held), list_value.reach(lists, reachable & ~rows)
        here, below = list_value.click_chances(part, attraction, reached)
        outcome = np.where(clicked[rows], 1.0, below * part.displayed)
        terms[held] = here[part.top] + part.total(weights[rows] * (outcome - here))
    clicks = int(np.count_nonzero(prefixes.values * clicked))
    estimate = mean_of(terms, prefixes.effective_size, clicks, prefixes.support)
    # One heavily weighted list can carry the correction past 0 or 1, where no share can lie.
    return dataclasses.replace(estimate, model_only=model_only).clipped()


def _attractions(lists: Lists, target: TargetLists, rows: Mask) -> Floats:
    """Each entry's click rate in these rows, with hierarchical shrinkage.

    An entry's rate is shrunk toward its item's, and an item's toward that of the whole target.
    """
    rows = rows & lists.examined
    overall = lists.clicked[rows].sum() / max(1, rows.sum())
    rows &= target.shown != NONE
    clicks = sums(target.shown[rows], lists.clicked[rows], len(target.item))
    counts = np.bincount(target.shown[rows], minlength=len(target.item)).astype(np.float64)
    common = (clicks.sum() + PRIOR * overall) / (counts.sum() + PRIOR)
    items, size = target.item + 1, len(lists.items) + 1
    by_item = (sums(items, clicks, size) + PRIOR * common) / (sums(items, counts, size) + PRIOR)
    return np.asarray((clicks + PRIOR * by_item[items]) / (counts + PRIOR))
