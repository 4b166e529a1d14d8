"""Targets that use context, or limit what they offer a user."""

import numpy as np
import polars as pl
import pytest
from logs import BEST, BEST_VALUE, TASTES, column, judged, says, uniform

import kinrank
from kinrank import Popular, Ranker


def by_page(log, user):
    """The log's two tastes become two pages, which the same users visit."""
    return log.with_columns(pl.col("user").alias("context.page"), user=user)


def page_ranker():
    ranker = Ranker(range(6), Popular(by="page", shrinkage=0.01))
    for page, tastes in enumerate(TASTES):
        ranker.observe(None, dict(enumerate(tastes)), context={"page": page})
    return ranker


def values(log, target, **options):
    return column(judged(log, target, **options), "value")


def test_a_ranker_is_asked_in_each_lists_context(monkeypatch):
    monkeypatch.setattr("kinrank.evaluation.targets.CONTEXTS_AT_ONCE", 1)
    log = uniform()
    assert values(by_page(log, pl.lit("ann")), page_ranker()) == pytest.approx(values(log, BEST))


@pytest.mark.parametrize("user", [pl.lit(None), pl.col("ranking_id")], ids=["anonymous", "one-off"])
def test_training_uses_context_and_the_estimate_is_near_the_truth(user):
    targets = {"pages": Ranker(range(6), Popular(by="page")), "all": Ranker(range(6), Popular())}
    comparison = judged(by_page(uniform(12_000), user), targets, kinrank.compare, train=0.5)
    pages, overall = comparison.reports.values()
    assert overall.high < pages.low
    assert pages.value == pytest.approx(BEST_VALUE, abs=0.033)  # three standard errors
    assert not comparison.warnings


def test_a_logger_that_uses_context_does_not_bias_the_estimate():
    # One user is mostly shown item 0 on the page where it does well.
    rng, tastes, size = np.random.default_rng(0), np.array([[0.6, 0.1], [0.1, 0.1]]), 4000
    page, follows = rng.integers(2, size=size), rng.random(size) < 0.9
    item = np.where(follows, page, 1 - page)
    log = pl.DataFrame(
        {
            "ranking_id": np.arange(size),
            "user": "ann",
            "position": 1,
            "item": item,
            "clicked": rng.random(size) < tastes[page, item],
            "propensity": np.where(follows, 0.9, 0.1),
            "context.page": page,
        }
    )
    report = judged(log, [0])
    assert report.estimator == "cascade"
    assert report.low < 0.35 < report.high < 0.4


@pytest.mark.parametrize(
    ("limits", "candidates", "shown"),
    [
        ({"hide_clicked": True}, None, [1, 2]),
        ({"max_repeats": 1}, None, [0, 2]),
        ({"hide_clicked": True, "max_repeats": 1}, None, [2, 3]),
        ({"hide_clicked": True, "max_repeats": 1}, [0, 1, 4], [4, 1]),
        ({"hide_clicked": True}, [0, 4], [4]),
    ],
)
def test_a_targets_limits_hold_in_its_list(limits, candidates, shown):
    ranker, log = Ranker(range(6), Popular(), **limits), uniform(1000)
    for _ in range(20):
        ranker.observe(None, {item: 1 - item / 5 for item in range(6)})
    ranker.observe(0, {0: 1, 1: 0})
    lists = {0: shown, 1: candidates or [0, 1]}
    assert values(log, ranker, candidates=candidates) == values(log, lists)


def test_a_target_may_have_nothing_left_for_some_users_but_not_for_all():
    ranker, log = Ranker(range(6), Popular(), hide_clicked=True), uniform(1000)
    ranker.observe(0, dict.fromkeys(range(6), 1))
    report = judged(log, ranker)
    assert says(report, "too few items")
    assert report.low < (1 - 0.95**2) / 2 < report.high
    with pytest.raises(ValueError, match="hide_clicked hides them all"):
        kinrank.evaluate(log.filter(user=0), ranker)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"hide_clicked": True}, "hide_clicked now hides"), ({"max_repeats": 1}, "max_repeats now")],
)
def test_a_limit_is_named_when_the_target_has_learned_the_log(limits, cause):
    log, ranker = (
        uniform(600, tastes=TASTES.repeat(100, axis=0)),
        Ranker(range(6), Popular(), **limits),
    )
    ranker.learn(log)
    for report in (judged(log, ranker), judged(log, {"it": ranker}, kinrank.compare)):
        assert says(report, cause)
        assert not says(report, "likely too high")
    assert says(judged(log.drop("user"), ranker), "likely too high")


def test_a_field_that_the_log_lacks_is_named_once():
    log, target = by_page(uniform(500), pl.lit("ann")), Ranker(range(6), Popular(by="device"))
    for report in (judged(log, target), judged(log, {"it": target}, kinrank.compare, train=0.5)):
        words = "'device', but the log's context has only 'page'"
        assert sum(words in warning for warning in report.warnings) == 1
