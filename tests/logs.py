"""Click logs of known worlds, made without kinrank."""

import itertools
import math
import warnings
from fractions import Fraction

import numpy as np
import polars as pl

import kinrank

COLUMNS = ["ranking_id", "user", "position", "item", "clicked", "propensity", "slot_propensity"]
TASTES = np.array([[0.4, 0.3, 0.2, 0.1, 0.05, 0.05], [0.05, 0.05, 0.1, 0.2, 0.3, 0.4]])
BEST = {0: [0, 1], 1: [5, 4]}
BEST_VALUE = 1 - 0.6 * 0.7
PAGES = ["home", "cart"]


def enumerated(attractions, k, chance=None, user="ann"):
    """Every list and outcome of the cascade, in exact proportion: a mean is an expectation.

    `chance(item, left)` is the logger's, as a fraction. By default it is uniform.
    """
    chance = chance or (lambda _, left: Fraction(1, len(left)))
    cases, slot_chances = [], {}
    for shown in itertools.permutations(attractions, k):
        steps = [chance(item, set(attractions) - set(shown[:i])) for i, item in enumerate(shown)]
        left = math.prod(steps)
        for place in enumerate(shown):
            slot_chances[place] = slot_chances.get(place, 0) + left
        for click, item in enumerate(shown):
            share = left * Fraction(str(attractions[item]))
            cases.append((shown, steps, click, share))
            left -= share
        cases.append((shown, steps, None, left))
    size = math.lcm(*(case[-1].denominator for case in cases))
    lists = [case for case in cases for _ in range(int(case[-1] * size))]
    rows = [
        (
            id,
            user,
            slot + 1,
            item,
            slot == click,
            float(steps[slot]),
            float(slot_chances[slot, item]),
        )
        for id, (shown, steps, click, _) in enumerate(lists)
        for slot, item in enumerate(shown)
    ]
    return pl.DataFrame(rows, COLUMNS, orient="row")


def uniform(lists=4000, k=2, tastes=TASTES, looks=None, seed=0):
    """Uniformly random lists. Users follow the cascade, or look at each slot by its own chance."""
    rng, (users, items) = np.random.default_rng(seed), tastes.shape
    user, shown = rng.integers(users, size=lists), rng.random((lists, items)).argsort()[:, :k]
    clicked = rng.random((lists, k)) < tastes[user[:, None], shown] * (looks or 1)
    if not looks:
        clicked &= clicked.cumsum(axis=1) == 1
    slot = np.tile(np.arange(k), lists)
    columns = [np.arange(lists).repeat(k), user.repeat(k), slot + 1, shown.ravel(), clicked.ravel()]
    chances = [1 / (items - slot), np.full(lists * k, 1 / items)]
    return pl.DataFrame(dict(zip(COLUMNS, columns + chances, strict=True)))


def served(ranker, lists=2000, k=2, tastes=TASTES, seed=0):
    """What a ranker logs while it learns from cascade users."""
    rng, rows = np.random.default_rng(seed), []
    for time, user in enumerate(rng.integers(len(tastes), size=lists).tolist()):
        ranking = ranker.rank(user, k)
        click = next((item for item in ranking.items if rng.random() < tastes[user, item]), None)
        ranker.feedback(ranking, click)
        for slot, item in enumerate(ranking.items):
            chance = ranking.propensities[slot] if ranking.propensities else None
            rows.append((ranking.id, user, slot + 1, item, item == click, chance, time))
    return pl.DataFrame(rows, [*COLUMNS[:-1], "timestamp"], orient="row")


def open_traffic(lists, items, seed=0):
    """Lists of three on two pages. A visit has five lists, of which some are anonymous."""
    rng, k = np.random.default_rng(seed), 3
    chances = rng.uniform(0.02, 0.3, (2, items))
    page, shown = rng.integers(2, size=lists), rng.random((lists, items)).argsort()[:, :k]
    clicked = rng.random((lists, k)) < chances[page[:, None], shown]
    users = [f"v{n // 20}-{n % 4}" if n % 7 else None for n in range(lists)]
    each = {"ranking_id": range(lists), "user": users, "context.page": np.take(PAGES, page)}
    return pl.DataFrame(each)[np.arange(lists).repeat(k)].with_columns(
        position=np.tile(np.arange(1, k + 1), lists),
        item=shown.ravel(),
        clicked=(clicked & (clicked.cumsum(axis=1) == 1)).ravel(),
    )


def written_in_parts(log, folder):
    """A folder of Parquet files of 1,000 rows, which may end in the middle of a ranking."""
    for number, part in enumerate(log.iter_slices(1000)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def judged(log, target, by=None, **options):
    """The report, whose warnings must be exactly those that were issued."""
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        report = (by or kinrank.evaluate)(log, target, **options)
    assert tuple(str(warning.message) for warning in issued) == report.warnings
    return report


def says(report, words):
    return any(words in warning for warning in report.warnings)


def column(report, name):
    return dict(report.estimates.select("estimator", name).rows())
