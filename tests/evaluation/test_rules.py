"""Logs whose lists were made under rules."""

import functools
import json
import math

import numpy as np
import polars as pl
import pytest
from logs import column, enumerated, judged, says, uniform

import kinrank
from kinrank import Popular, Ranker

ATTRACTIONS = {"a": 0.5, "b": 0.4, "c": 0.3, "d": 0.15, "e": 0.1, "f": 0.05}
ITEMS = kinrank.read_items(
    pl.DataFrame({"id": list("abcdef"), "brand": list("xxyyzz"), "margin": [1, 1, 1, 1, 9, 30]})
)
# Each request, and the two items that the true attractions call for under it, worked by hand.
CASES = [
    ({}, "ab"),
    ({"where": {"brand": {"not": "x"}}}, "cd"),
    ({"max_per": {"brand": 1}}, "ac"),
    ({"pin": {1: "f"}}, "fa"),
    ({"pin": {2: "b"}, "max_per": {"brand": 1}}, "cb"),
    ({"value": "margin"}, "fe"),
]
UNBIASED = ["cascade", "doubly_robust", "prefix_ips", "list_ips", "self_normalised_ips"]


def worth(items):
    return 1 - math.prod(1 - ATTRACTIONS[item] for item in items)


def knowing(attractions=ATTRACTIONS, items=ITEMS, **settings):
    ranker = Ranker(items, Popular(shrinkage=1e-6), seed=0, **settings)
    ranker.observe(None, attractions)
    return ranker


@functools.cache
def shop_log(seed=0, lists=6000, users=3):
    """An exploring logger with the attractions backwards, under each of the requests in turn."""
    backwards = dict(zip(ATTRACTIONS, reversed(ATTRACTIONS.values()), strict=True))
    logger = Ranker(ITEMS, Popular(shrinkage=1e-6, exploration=0), seed=seed, explore=0.7)
    logger.observe(None, backwards)
    rng, rows = np.random.default_rng(seed), []
    for time in range(lists):
        rules, user = CASES[time % len(CASES)][0], int(rng.integers(users))
        ranking = logger.rank(user, 2, **rules)
        click = next((item for item in ranking.items if rng.random() < ATTRACTIONS[item]), None)
        for slot, item in enumerate(ranking.items):
            chance = ranking.propensities[slot]
            rows.append((time, user, slot + 1, item, item == click, chance, json.dumps(rules)))
    columns = ["ranking_id", "user", "position", "item", "clicked", "propensity", "rules"]
    return pl.DataFrame(rows, columns, orient="row")


def under(log, **rules):
    return log.with_columns(rules=pl.lit(json.dumps(rules)))


def pinned_on_top(log, item):
    """Each list gains a first slot, whose item nobody clicks."""
    top = log.filter(position=1).with_columns(
        item=pl.lit(item), clicked=False, propensity=1.0, slot_propensity=1.0
    )
    both = pl.concat([top, log.with_columns(pl.col("position") + 1)], how="vertical_relaxed")
    return under(both, pin={1: item})


def values(log, target, **options):
    return column(judged(log, target, **options), "value")


@pytest.mark.parametrize("anonymous", [False, True])
def test_estimates_hold_the_truth_and_ignoring_the_rules_does_not(anonymous):
    log, truth = shop_log(), np.mean([worth(best) for _, best in CASES])
    log = log.drop("user") if anonymous else log
    report = judged(log, knowing())
    assert (report.estimator, report.warnings) == ("cascade", ())
    assert report.high - report.low < 0.07
    for name in UNBIASED:
        assert column(report, "low")[name] < truth < column(report, "high")[name]
        assert column(report, "coverage")[name] > 0.9
    ignoring = judged(kinrank.read_log(log, columns={"rules": None}), knowing())
    assert ignoring.estimator is None or ignoring.value > truth + 0.1


@pytest.mark.parametrize(("rules", "best"), CASES)
def test_a_ranker_shows_its_best_list_under_each_rule(rules, best):
    log = shop_log().filter(rules=json.dumps(rules))
    assert values(log, knowing()) == pytest.approx(values(log.drop("rules"), list(best)), abs=0.03)
    assert values(log, knowing()) == values(log, list(best))


def test_estimates_are_exact_over_an_enumeration_of_several_rules():
    parts = [
        (under(enumerated({"c": 0.3, "d": 0.15}, 2), where={"brand": "y"}), worth("cd")),
        (pinned_on_top(enumerated({"a": 0.5, "b": 0.4, "e": 0.1}, 1), "f"), worth("a")),
        (under(enumerated({"a": 0.5, "b": 0.4, "c": 0.3}, 2)), worth("ab")),
    ]
    log = pl.concat(
        part.with_columns(pl.col("ranking_id") + n * 10**6) for n, (part, _) in enumerate(parts)
    )
    truth = np.average([value for _, value in parts], weights=[part.height for part, _ in parts])
    found = values(log, knowing())
    for name in {*UNBIASED} - {"doubly_robust"}:
        assert found[name] == pytest.approx(truth, abs=1e-12)


def test_evaluating_draws_nothing_from_the_target():
    asked, untouched = knowing(explore=0.5), knowing(explore=0.5)
    judged(shop_log(), asked)
    assert asked.rank(k=6).scores == untouched.rank(k=6).scores


def test_fixed_lists_get_the_pins_and_a_note_on_the_rest():
    log = pinned_on_top(enumerated({"a": 0.5, "b": 0.4, "e": 0.1}, 1), "f")
    for target in (["b"], ["b", "f"], ["f", "b", "a"]):
        report = judged(log, target)
        assert report.value == pytest.approx(0.4)
        assert not says(report, "where or max_per")
    assert says(judged(shop_log(), ["a", "b"]), "3,000 of 6,000 lists had where or max_per")


def test_a_pin_is_no_evidence_of_randomisation_or_coverage():
    log = pinned_on_top(enumerated({"a": 0.5, "b": 0.4, "e": 0.1}, 1), "f")
    report = judged(log, ["c"])
    assert report.value is None
    assert set(column(report, "coverage").values()) == {0}
    fixed = log.with_columns(propensity=pl.when(position=1).then(0.5).otherwise(1.0))
    assert says(judged(fixed.drop("slot_propensity"), ["c"]), "no randomisation")


def test_an_item_that_was_only_ever_pinned_is_not_covered_elsewhere():
    free = enumerated({"a": 0.5, "b": 0.4, "e": 0.1}, 1)
    later = under(free).with_columns(pl.col("ranking_id") + free.height)
    report = judged(pl.concat([pinned_on_top(free, "f"), later]), ["f", "a"])
    assert column(report, "status")["cascade"] == "no support"


def test_wholly_pinned_lists_have_the_logged_rate():
    log = under(enumerated({"a": 0.5, "b": 0.4}, 2), pin={1: "b", 2: "a"})
    log = log.filter(pl.col("item").first().over("ranking_id") == "b")
    assert judged(log, knowing()).value == pytest.approx(worth("ab"))


def test_pins_beyond_a_short_list():
    free = enumerated({"b": 0.4, "c": 0.3, "d": 0.15}, 1)
    # The page cut the list above the pin, which still keeps its item out of the other slots.
    for target in (knowing(), ["a", "b"]):
        assert judged(under(free, pin={4: "a"}), target).value == pytest.approx(0.4)
    # Too few items were left, and the pin moved up.
    moved = pinned_on_top(free, "f")
    assert values(under(moved, pin={5: "f"}), knowing(), candidates=["b", "c"]) == values(
        moved, ["b"]
    )


def test_what_a_target_cannot_follow_is_named():
    log = pinned_on_top(enumerated({"a": 0.5, "b": 0.4, "c": 0.3}, 1), "ad")
    report = judged(under(log, pin={1: "ad"}, where={"size": 1, "brand": "y"}), knowing())
    assert report.value == pytest.approx(0.3)
    assert says(report, "the items have no column 'size'")
    assert says(report, "lacks 1 of the log's pinned items, such as 'ad'")
    with pytest.raises(ValueError, match="none passes the log's where"):
        kinrank.evaluate(under(uniform(50), where={"brand": "w"}), knowing())


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ('{"pin": {"1": "skipped"}}', "another item where their rules pin one"),
        ('{"where": {"margin": {"lt": 3}}}', "unknown operator 'lt'"),
        ("strict", "The column rules is left out"),
    ],
)
def test_rules_that_were_not_in_force_are_passed_over(cell, words):
    report = judged(enumerated({"a": 0.5, "c": 0.3}, 1).with_columns(rules=pl.lit(cell)), knowing())
    assert report.value == pytest.approx(0.5)
    assert says(report, words)


def test_training_learns_amounts_and_a_note_tells_of_base_scores():
    log = shop_log().filter(rules='{"value": "margin"}')
    amount = pl.when("clicked").then(pl.col("item").replace_strict({"d": 900}, default=1))
    log = under(log.filter(position=1), value="earned").with_columns(earned=amount, base_rank=1)
    targets = {"new": Ranker(ITEMS, Popular()), "d": ["d"]}
    new, fixed = judged(log, targets, kinrank.compare, train=0.5).reports.values()
    assert new.value == fixed.value
    assert says(new, "base scores")
    assert not says(fixed, "base scores")


def test_a_fixed_item_that_where_barred_has_no_support_there():
    log = shop_log().filter(pl.col("ranking_id") % len(CASES) < 2)
    assert judged(log, ["a", "b"]).value is None
    assert judged(log, ["c", "d"]).value == pytest.approx(worth("cd"), abs=0.05)


def test_a_log_of_single_slots_follows_its_rules():
    log = enumerated({"a": 0.5, "b": 0.4, "c": 0.3}, 1).drop("ranking_id", "propensity")
    pinned = log.filter(item="c").with_columns(slot_propensity=1.0)
    both = pl.concat(
        [under(pinned, pin={1: "c"}), under(log.with_columns(pl.col("position") + 1), pin={1: "e"})]
    )
    # The pinned slots earn 0.3, and three times as many free ones would have shown a.
    assert judged(both, knowing()).value == pytest.approx(0.45)
