"""Every comparison has a row for the most popular items."""

import numpy as np
import polars as pl
import pytest
from logs import judged, uniform

import kinrank

LOG = uniform(tastes=np.array([[0.05, 0.5, 0.05, 0.3, 0.15, 0.05]]))
LATER = LOG.filter(pl.col("ranking_id") >= 2000)


def popular(log, **options):
    comparison = judged(log, {"ours": [0, 1]}, kinrank.compare, **options)
    return comparison.summary().row(by_predicate=pl.col("target") == "most popular", named=True)


@pytest.mark.parametrize("train", [0, 0.5])
def test_the_most_clicked_items_are_judged_on_the_later_half(train):
    row = popular(LOG, train=train)
    assert row["low"] < 1 - 0.5 * 0.7 < row["high"]
    assert row["value"] == pytest.approx(kinrank.evaluate(LATER, [1, 3]).value)
    later_rate = LATER["clicked"].sum() / 2000
    assert row["difference"] == pytest.approx(row["value"] - later_rate)
    assert (row["verdict"], row["warnings"]) == ("better", None)


@pytest.mark.parametrize("train", [0, 0.5])
def test_it_learns_nothing_from_the_lists_that_it_is_judged_on(train):
    later = uniform(2000, tastes=np.array([[0.9, 0.1, 0.9, 0.1, 0.1, 0.9]]))
    log = pl.concat([LOG[:4000], later.with_columns(pl.col("ranking_id") + 2000)])
    row = popular(log, train=train)
    assert row["low"] < 1 - 0.9 * 0.9 < row["high"]


def test_it_keeps_to_the_candidates():
    row = popular(LOG, candidates=[0, 1, 4, "never shown"])
    assert row["low"] < 1 - 0.5 * 0.85 < row["high"] < 1 - 0.5 * 0.7


def test_a_target_of_the_same_name_keeps_it():
    comparison = kinrank.compare(LOG, {"most popular": [0, 2]})
    summary = comparison.summary()
    assert summary["target"][1:].to_list() == ["most popular", "most popular (built in)"]
    assert summary["verdict"][1:].to_list() == ["worse", "better"]
    assert list(comparison.reports) == ["most popular"]


def test_its_doubts_are_printed_but_are_no_warnings_of_the_comparison():
    rules = pl.lit('{"max_per": {"brand": 1}}')
    comparison = judged(LOG.with_columns(rules=rules), {"ours": [0, 1]}, kinrank.compare)
    assert [warning[:5] for warning in comparison.warnings] == ["ours:"]
    assert "2,000 of 2,000 lists had where or max_per" in comparison.summary()["warnings"][-1]
    assert "2,000 of 2,000 lists had where or max_per" in str(comparison)


@pytest.mark.parametrize("lists", [1, 2, 3])
def test_the_smallest_logs_have_the_row_too(lists):
    assert popular(LOG[: 2 * lists])["verdict"] in ("cannot tell", "no support")
