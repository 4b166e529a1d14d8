"""The report warns when a log cannot support an estimate, or breaks an assumption."""

import numpy as np
import polars as pl
import pytest
from logs import BEST, BEST_VALUE, TASTES, column, judged, says, served, uniform

import kinrank

CHANCES = ["propensity", "slot_propensity"]
LEAK, FAILS = "trained on this log", "cascade assumption fails"


def always(items, lists=500):
    """The log of a shelf that never changes. Every fifth list is clicked at the top."""
    rows = [
        (n, "ann", slot + 1, item, slot == n % 5 == 0, 1.0)
        for n in range(lists)
        for slot, item in enumerate(items)
    ]
    names = ["ranking_id", "user", "position", "item", "clicked", "propensity"]
    return pl.DataFrame(rows, names, orient="row")


def unsupported(report):
    quoted = report.value, report.low, report.high, report.estimator
    return quoted == (None,) * 4 and says(report, "No support") and "No support" in str(report)


def test_a_sound_log_gets_no_warning():
    report = judged(uniform(), BEST)
    assert report.warnings == ()
    assert report.low < BEST_VALUE < report.high < report.low + 0.1


@pytest.mark.parametrize("log", [always("AB"), always("AB").drop("propensity")])
def test_no_randomisation_and_another_target_is_no_support(log):
    report = judged(log, ["C", "D"])
    assert unsupported(report)
    assert says(report, "explore")
    assert report.estimates["value"].null_count() == report.estimates.height


def test_a_fixed_shelf_still_shows_its_own_rate():
    assert judged(always("AB"), ["A", "B"]).value == pytest.approx(0.2)


def test_without_propensities_the_model_is_labelled_and_never_quoted():
    report = judged(uniform().drop(CHANCES), BEST)
    assert unsupported(report)
    assert says(report, "no propensities")
    assert says(report, "explore")
    statuses = column(report, "status")
    assert statuses.pop("cascade") == "model only"
    assert set(statuses.values()) == {"unavailable"}
    assert column(report, "value")["cascade"] == pytest.approx(BEST_VALUE, abs=0.04)
    assert column(report, "low")["cascade"] is None


def test_an_estimator_that_lacks_its_column_is_unavailable():
    for dropped, lacking in [
        ("slot_propensity", {"item_position_ips"}),
        ("propensity", {"doubly_robust", "prefix_ips", "list_ips", "self_normalised_ips"}),
    ]:
        rows = judged(uniform().drop(dropped), BEST).estimates.filter(status="unavailable")
        assert set(rows["estimator"]) == lacking
        assert set(rows["note"]) == {f"needs {dropped}"}


@pytest.mark.parametrize("target", [["x", "y"], [0, "y"]])
def test_items_that_the_logger_never_shows_are_no_support(target):
    report = judged(uniform(), target)
    assert unsupported(report)
    assert says(report, "explore")
    assert column(report, "coverage")["cascade"] == pytest.approx(target.count(0) / 2, abs=0.03)


def test_a_small_gap_widens_the_interval_to_hold_whatever_it_hides():
    log = uniform(tastes=TASTES[[0] * 10])
    report = judged(log, {None: [0, 1], 9: ["x", "y"]})
    assert says(report, "the interval is widened")
    assert report.low < 0.9 * BEST_VALUE < 0.9 * BEST_VALUE + 0.1 < report.high


def test_a_whole_lists_chance_is_not_taken_for_a_slots():
    assert says(judged(uniform().with_columns(propensity=1 / 30), BEST), "seem too small")


@pytest.mark.parametrize(
    "disguise",
    [
        lambda log: log,
        lambda log: log.with_columns(ranking_id="timestamp"),
        lambda log: log.filter(pl.col("timestamp") >= 1500),
    ],
    ids=["as-logged", "renumbered", "its-end"],
)
def test_the_ranker_that_served_a_log_has_learned_from_it(disguise, tmp_path):
    ranker = kinrank.Ranker(range(6), seed=0, explore=0.5)
    log = disguise(served(ranker))
    ranker.save(tmp_path / "model")
    assert says(judged(log, kinrank.load(tmp_path / "model")), LEAK)


def test_only_the_log_that_was_learned_is_called_so():
    log, ranker = uniform(30_000), kinrank.Ranker(range(6), seed=0)
    ranker.learn(log)
    assert says(judged(log, ranker), LEAK)
    assert judged(uniform(30_000, seed=1), ranker).warnings == ()  # it has the same ranking ids


def test_position_bias_is_found_and_measured():
    report = judged(uniform(40_000, looks=(1, 0.5)), BEST)
    assert says(report, FAILS)
    factor = float(column(report, "note")["cascade"].split(" in slot 2")[0].split()[-1])
    assert factor == pytest.approx(0.5, abs=0.03)
    assert report.estimator == "doubly_robust"
    assert report.low < 1 - 0.6 * (1 - 0.5 * 0.3) < report.high


def test_with_few_matching_lists_the_cascade_is_quoted_beside_its_warning():
    report = judged(uniform(tastes=np.tile(TASTES, 5), looks=(1, 0.5)), BEST)
    assert report.estimator == "cascade"
    assert says(report, FAILS)


def test_items_that_affect_each_other_overrule_the_cascade():
    # Item 1 is clicked whenever it is examined under item 0, in no other list more than usual.
    tastes, pair = np.full((1, 12), 0.2), pl.col("item").shift().over("ranking_id").eq_missing(0)
    missed = pl.col("clicked").shift().over("ranking_id").eq_missing(False)
    clicked = pl.col("clicked") | (pair & missed & (pl.col("item") == 1))
    report = judged(uniform(20_000, tastes=tastes).with_columns(clicked), [0, 1])
    assert says(report, "fails for this target")
    assert report.estimator == "doubly_robust"
    assert report.low < 1 <= report.high + 1e-9


def test_missing_rows_are_suspected():
    log, clicked = uniform(), pl.col("clicked")
    assert says(judged(log.filter(clicked.any().over("ranking_id")), BEST), "log them too")
    down_to_click = log.filter((clicked.cum_sum() - clicked).over("ranking_id") == 0)
    assert says(judged(down_to_click, BEST), "ends at its click")


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        ("position", pl.col("position") * 2, "positions do not run"),
        ("item", 0, "show an item twice"),
        ("propensity", None, "an empty propensity"),
    ],
)
def test_faulty_lists_are_set_aside_and_counted(name, value, why):
    log, faulty = uniform(), pl.col("ranking_id") < 100
    report = judged(log.with_columns(pl.when(faulty).then(value).otherwise(name).alias(name)), BEST)
    assert says(report, "Set aside 100 of 4,000 lists")
    assert says(report, why)
    assert report.value == pytest.approx(judged(log.filter(~faulty), BEST).value)


def test_single_slots_say_how_their_propensity_is_read():
    log = uniform().drop("ranking_id")
    assert says(judged(log.drop("slot_propensity"), BEST), "read as slot_propensity")
    assert judged(log, BEST).warnings == ()


def test_the_biased_estimator_is_never_quoted_without_a_warning():
    # The only list was clicked at the top, so its second item was never examined.
    report = judged(always("AB", 1).with_columns(propensity=None, slot_propensity=0.5), ["A", "B"])
    assert (report.estimator, column(report, "value")["item_position_ips"]) == (
        "item_position_ips",
        2,
    )
    assert report.value == 1
    assert says(report, "overrates")
