"""The baseline of every comparison: one list of the most popular items, for everyone."""

from typing import NamedTuple

import numpy as np

from kinrank.evaluation.evaluate import Evaluator
from kinrank.evaluation.lists import Lists, sums
from kinrank.evaluation.report import Report
from kinrank.policies.popular import START_CLICKS, START_EXPOSURES, Popular


class Baseline(NamedTuple):
    report: Report
    origin: str  # a sentence that says which lists it was counted on
    warnings: tuple[str, ...]  # without those about the log


def most_popular(
    evaluator: Evaluator, earlier: Lists | None, candidates: list[str] | None
) -> Baseline:
    """Evaluate the list of the items with the highest click rates.

    It is never judged on clicks that chose its items. With no `earlier` lists to count, it counts
    the first half of the evaluator's, and is judged on the second. The halves are not then swapped,
    since a logging policy that learns carries its earlier clicks into its later lists.
    """
    if earlier is not None:
        origin = f"counted on the {len(earlier):,} {earlier.unit}s of training"
    else:
        lists = evaluator.lists
        early = np.arange(len(lists)) < len(lists) // 2
        earlier, evaluator = lists.where(early), Evaluator(lists.where(~early), [])
        origin = (
            f"counted on the first {len(earlier):,} {lists.unit}s, and compared with the "
            f"logging policy on the other {len(evaluator.lists):,}"
        )
    order = _by_click_rate(earlier, candidates)
    longest = int(evaluator.lists.slot.max()) + 1
    report = evaluator.report({None: order[:longest]}, candidates, [])
    own = report.warnings[len(evaluator.notes) :]
    return Baseline(report, f"The most popular items were {origin}.", own)


def _by_click_rate(lists: Lists, candidates: list[str] | None) -> list[str]:
    """The items in the order that `Popular()` gives them, but with the unexamined ones last."""
    size, examined = len(lists.items), lists.examined
    exposures = sums(lists.item, examined, size)
    clicks = sums(lists.item, examined & lists.clicked, size)
    overall = (clicks.sum() + START_CLICKS) / (exposures.sum() + START_EXPOSURES)
    prior_clicks = Popular().shrinkage
    rates = (clicks + prior_clicks) / (exposures + prior_clicks / overall) * (exposures > 0)
    rate_of = dict(zip(lists.items, rates.tolist(), strict=True))
    return sorted(dict.fromkeys(candidates or lists.items), key=lambda item: -rate_of.get(item, 0))
