"""Propensities and expectations, by enumeration."""

import math
from fractions import Fraction

import polars as pl
import pytest
from logs import column, enumerated, judged, uniform

import kinrank

ATTRACTIONS = {"A": 0.5, "B": 0.2, "C": 0.1}
UNBIASED = ["cascade", "prefix_ips", "list_ips", "self_normalised_ips"]


def exactly(number):
    return pytest.approx(number, abs=1e-12)


def favouring_c(item, left):
    """Half of the time the last item of the alphabet, and else any."""
    return Fraction(1, 2 * len(left)) + Fraction(item == max(left), 2)


def test_a_ranker_logs_each_slots_chance_given_those_above():
    ranking = kinrank.Ranker(list("ABCDE"), explore=1, seed=0).rank(k=3)
    assert ranking.propensities == exactly((1 / 5, 1 / 4, 1 / 3))


@pytest.mark.parametrize(("slot", "prefix_chance"), [(1, 1 / 5), (2, 1 / 20), (3, 1 / 60)])
def test_each_estimator_divides_by_its_own_kind_of_propensity(slot, prefix_chance):
    # Each of the 60 lists of 3 from 5 comes once. The only click is on the first, A B C.
    log = enumerated(dict.fromkeys("ABCDE", 0), 3).with_columns(
        clicked=(pl.col("ranking_id") == 0) & (pl.col("position") == slot)
    )
    values = column(judged(log, list("ABC")), "value")
    assert values["prefix_ips"] == exactly(1 / prefix_chance / 60)
    assert values["item_position_ips"] == exactly(5 / 60)
    assert values["list_ips"] == exactly(60 / 60)


def test_only_item_in_position_ips_is_biased():
    report = judged(enumerated(ATTRACTIONS, 2), ["A", "B"])
    values = column(report, "value")
    assert [values[name] for name in UNBIASED] == exactly([0.60] * 4)
    assert values["item_position_ips"] == exactly(0.64)
    assert (report.estimator, report.value, report.warnings) == ("cascade", exactly(0.60), ())


@pytest.mark.parametrize("target", ["AB", "BA", "CB", "BCA"])
def test_the_loggers_preferences_are_undone(target):
    values = column(
        judged(enumerated(ATTRACTIONS, len(target), favouring_c), list(target)), "value"
    )
    truth = 1 - math.prod(1 - ATTRACTIONS[item] for item in target)
    assert [values[name] for name in UNBIASED] == exactly([truth] * 4)


def test_doubly_robust_is_exact_when_every_fold_is_a_whole_enumeration():
    # Its model is shrunk towards the common rate, and so is wrong. List n goes to fold n % 4.
    log = enumerated(ATTRACTIONS, 2, favouring_c)
    copies = pl.concat(log.with_columns(pl.col("ranking_id") * 4 + fold) for fold in range(4))
    assert column(judged(copies, ["A", "B"]), "value")["doubly_robust"] == exactly(0.60)


def test_each_user_is_judged_on_their_own_list_and_tastes():
    ann, bob = enumerated(ATTRACTIONS, 2), enumerated({"A": 0.1, "B": 0.2, "C": 0.5}, 2, user="bob")
    log = pl.concat([ann, bob.with_columns(pl.col("ranking_id") + ann.height)])
    values = column(judged(log, {"ann": ["A", "B"], None: ["A", "C"]}), "value")
    assert [values[name] for name in UNBIASED] == exactly([(0.60 + 0.55) / 2] * 4)


def test_the_target_is_cut_to_each_logged_lists_length():
    long, short = enumerated(ATTRACTIONS, 2), enumerated(ATTRACTIONS, 1)
    log = pl.concat([long, short.with_columns(pl.col("ranking_id") + long.height)])
    twos, ones = long.height / 2, short.height
    values = column(judged(log, ["A", "B", "C"]), "value")
    assert [values[name] for name in UNBIASED] == exactly(
        [(0.6 * twos + 0.5 * ones) / (twos + ones)] * 4
    )


def test_a_slot_that_is_seen_half_of_the_time_earns_half():
    whole = enumerated(ATTRACTIONS, 2).with_columns(seen=True)
    top = pl.col("position") == 1
    cut = whole.with_columns(pl.col("ranking_id") + whole.height, pl.col("clicked") & top, seen=top)
    values = column(judged(pl.concat([whole, cut]), ["A", "B"]), "value")
    assert [values[name] for name in UNBIASED] == exactly([0.5 + 0.5 * 0.5 * 0.2] * 4)


def test_diagnostics_count_the_lists_that_match():
    log = enumerated(ATTRACTIONS, 2)
    report, matching = judged(log, ["A", "B"]), log.height / 2 / 6
    assert column(report, "effective_size")["list_ips"] == pytest.approx(matching)
    assert column(report, "clicks")["list_ips"] == round(0.6 * matching)
    assert report.estimates["coverage"].to_list() == exactly([1] * 6)
    assert report.estimates["assumption"].null_count() == 0


def test_order_repeated_rows_and_later_clicks_change_nothing():
    log = uniform()
    display_rows = log.filter("clicked").with_columns(clicked=False)
    twice = log.with_columns(pl.col("clicked").cum_max().over("ranking_id"))
    expected = column(judged(log, [0, 1]), "value")
    assert None not in expected.values()
    for other in (
        log.sample(fraction=1, shuffle=True, seed=0),
        pl.concat([display_rows, log]),
        twice,
    ):
        assert column(judged(other, [0, 1]), "value") == exactly(expected)
