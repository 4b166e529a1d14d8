"""The clicks that FactorTS loses when `learn` divides a log, on logs that are hard to merge.

    python benchmarks/learn_parts.py [--lists N] [--parts N ...] [--seed N] [--unguarded] [LOG ...]

Each log is a variant of the one in `shop_log.py`. A cell has the change in the click rate from one
worker's, and then the share of the lists that were divided into all the parts. With `--unguarded`,
`learn` takes the longest interval and all the parts, whatever the risks of their merge.
"""

import argparse
from typing import NamedTuple

import numpy as np
import polars as pl
from shop_log import FIELDS, ITEMS, Lists, Shop, table

import kinrank
from kinrank.core import replay
from kinrank.core.parallel import schedule

LATER = 10_000  # lists on which a model is judged


class Variant(NamedTuple):
    about: str
    lean: float = 1  # toward the popular items
    feature_copies: int = 1
    device_copies: int = 0  # further fields of context that repeat the device
    copies_from: float = 0  # the share of the log that lacks those fields
    day: float = 0  # as a share of the log; by default, the hours come in no order
    sale: float = 0  # the share of the log, at its end, in which a sale runs


VARIANTS = {
    "plain": Variant("Plain"),
    "skewed": Variant("A few items fill most lists", lean=5),
    "features": Variant("Each feature four times, with noise", feature_copies=4),
    "fields": Variant("Ten more fields that repeat the device", device_copies=10),
    "late": Variant("The same, in only the last 30%", device_copies=10, copies_from=0.7),
    "hours": Variant("Hours by the clock, over 2.5 days", day=0.4),
    "both": Variant("A few items, and hours by the clock", lean=5, day=0.4),
    "sale": Variant("A sale in the last 5%", sale=0.05),
}


def made(variant, lists, seed):
    """A shop, the features that the ranker is given, the log, and later lists."""
    shop = Shop(seed)
    traffic = shop.traffic(lists + LATER, variant.lean)
    if variant.day:
        traffic.values[:lists, 1] = 24 * (np.arange(lists) / (variant.day * lists) % 1)
    if variant.sale:
        # The device makes no difference, until a new value of it stands for the sale.
        lifts = 1.5 * (shop.rng.random(ITEMS) < 0.05)
        shop.by_value[0] = np.vstack([np.zeros((FIELDS["device"], ITEMS)), lifts])
        traffic.values[int((1 - variant.sale) * lists) :, 0] = FIELDS["device"]
    traffic = shop.with_clicks(traffic)
    noisy = [shop.rng.normal(shop.features, 0.05) for _ in range(variant.feature_copies - 1)]
    names = [f"copy{number}" for number in range(variant.device_copies)]
    copy = pl.when(pl.col("ranking_id") >= variant.copies_from * lists).then("context.device")
    log = table(traffic.part(slice(lists))).with_columns(copy.alias(f"context.{n}") for n in names)

    class Later(Lists):
        def context(self, n):
            context = super().context(n)
            return context | dict.fromkeys(names, context["device"])

    return shop, np.hstack([shop.features, *noisy]), log, Later(*traffic.part(slice(lists, None)))


def learned(shop, features, log, later, parts):
    """The click rate, and the share of the log that was divided into all the parts."""
    rows = []

    def intervals(*arguments):
        for frame, own_parts in schedule.intervals(*arguments):
            rows.append(frame.height if own_parts == parts else 0)
            yield frame, own_parts

    replay.intervals = intervals
    ranker = kinrank.Ranker(features, kinrank.FactorTS(), seed=0)
    ranker.learn(log, workers=parts)
    return shop.judge(ranker, later)[0], sum(rows) / log.height


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("logs", nargs="*", default=list(VARIANTS))
    parser.add_argument("--lists", type=int, default=1_000_000)
    parser.add_argument("--parts", type=int, nargs="+", default=[2, 4, 16, 64])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unguarded", action="store_true")
    given = parser.parse_args()
    if given.unguarded:
        replay.Risks = lambda *_: None
    print("| Log | One worker | " + " | ".join(f"{n} parts" for n in given.parts) + " |")
    print("| --- " * (2 + len(given.parts)) + "|")
    for name in given.logs:
        job = made(VARIANTS[name], given.lists, given.seed)
        one, _ = learned(*job, 1)
        results = (learned(*job, parts) for parts in given.parts)
        cells = (f"{rate / one - 1:+.1%} ({share:.0%})" for rate, share in results)
        print(f"| {VARIANTS[name].about} | {one:.3f} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
