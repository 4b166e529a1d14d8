"""What each kind of target is taken to show, and bad input."""

import copy

import polars as pl
import pytest
from every import every_learner, one_hot
from logs import BEST, BEST_VALUE, column, judged, says, uniform

import kinrank

LOG = uniform(1000)


def values(target, **options):
    found = column(judged(LOG, target, **options), "value")
    # Two targets without support would be equal whatever they showed.
    assert found["cascade"] is not None
    return found


def trained(policy):
    ranker = kinrank.Ranker(one_hot(range(6)), policy, seed=0, explore=0.3)
    ranker.learn(uniform(600, seed=1))
    return ranker


def top(ranker, among=range(6)):
    return {user: sorted(among, key=lambda item: -ranker.predict(user)[item]) for user in (0, 1)}


@every_learner
def test_a_ranker_stands_for_its_top_by_predict_and_is_left_unchanged(policy):
    ranker = trained(policy)
    twin = copy.deepcopy(ranker)
    whole, limited = values(ranker), values(ranker, candidates=[1, 2, 3])
    judged(LOG.with_columns(pl.col("user") + 1), {"it": ranker}, kinrank.compare, train=0.5)
    assert ranker.clusters() == twin.clusters()
    for user in (0, 1, 2, None):
        assert ranker.predict(user) == twin.predict(user)
        assert ranker.rank(user, 3).scores == twin.rank(user, 3).scores
    assert whole == values(top(twin))
    assert limited == values(top(twin, [1, 2, 3]))


def test_removed_items_are_not_shown():
    ranker = trained(kinrank.MixtureTS())
    ranker.remove_items([0, 4])
    assert values(ranker) == values(top(ranker, [1, 2, 3, 5]))


def test_fixed_lists_may_take_any_form(tmp_path):
    table = pl.DataFrame(
        {"user": [0, None, 0, None], "position": [2, 1, 1, 2], "item": [1, 5, 0, 4]}
    )
    table.write_csv(tmp_path / "lists.csv")
    forms = [table, table.to_pandas(), table.to_arrow(), tmp_path / "lists.csv"]
    for form in [*forms, {"0": ("0", "1"), None: [5, 4, 3]}]:
        assert values(form) == values(BEST)
    assert values([0, 1]) == values({0: [0, 1], 1: [0, 1]}) != values(BEST)


def test_candidates_filter_a_fixed_list_before_it_is_cut():
    assert values([0, 1, 2, 3], candidates=[3, 2, 1]) == values([1, 2])


def test_empty_slots_earn_nothing():
    report = judged(LOG, {0: [0], 1: [5]})
    assert says(report, "too few items")
    assert report.low < 0.4 < report.high < BEST_VALUE


def test_a_target_that_knows_nothing_or_nobody_is_pointed_out():
    assert says(judged(LOG, kinrank.Ranker(range(6))), "rates all items alike")
    strangers = LOG.with_columns(pl.col("user") + 10)
    assert says(judged(strangers, trained(kinrank.MixtureTS())), "knows none of the log's users")
    assert says(judged(strangers, BEST | {None: [0, 1]}), "knows none of the log's users")


def test_users_whom_a_spreadsheet_has_respelled_are_pointed_out():
    padded = LOG.with_columns(pl.col("user").cast(pl.String).replace("1", "001"))
    for target in (trained(kinrank.MixtureTS()), BEST | {None: [0, 1]}):
        assert says(judged(padded, target), "such as '001' for '1'")
        assert not says(judged(LOG, target), "another spelling")


@pytest.mark.parametrize(
    ("target", "candidates", "cause"),
    [
        (None, None, "target must be a Ranker"),
        (kinrank.MixtureTS(), None, "target must be a Ranker"),
        ({0: [0, 1]}, None, "no list for the log's user '1'"),
        ({}, None, "no list for"),
        ([], None, "has no item"),
        ([0, "0"], None, "an item twice"),
        ([0.5], None, "each item of target"),
        ({0: "ab"}, None, "list of ids in order"),
        ({0: {1, 2}}, None, "list of ids in order"),
        ({0: [1], "0": [2]}, None, "user '0' twice"),
        ({"a": BEST}, None, "kinrank.compare"),
        ("missing.csv", None, "does not exist"),
        ([0, 1], [], "candidates is empty"),
        ([0, 1], [2], "no item among candidates"),
    ],
)
def test_a_bad_target_is_named(target, candidates, cause):
    with pytest.raises(ValueError, match=cause):
        kinrank.evaluate(LOG, target, candidates=candidates)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("position,item\n1,a\n1,b\n", "line 3.*call their column 'user'"),
        ("user,position,item\nann,1,a\nann,2,a\n", "line 3.*twice"),
        ("position,item\n1,a\n3,b\n", "line 3.*gap"),
        ("position,item\n0,a\n", "count from 1"),
        ("user,item\nann,a\n", "no column 'position'.*Call its columns"),
    ],
)
def test_a_bad_table_of_lists_is_named(text, cause, tmp_path):
    (tmp_path / "lists.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        kinrank.evaluate(LOG, tmp_path / "lists.csv")


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (LOG.clear(), "no rows"),
        (LOG.drop("clicked"), "has no column 'clicked'"),
        (LOG.with_columns(propensity=0.0), "not the chance of a shown item"),
        (LOG.with_columns(propensity=1.5), "not the chance of a shown item"),
        (LOG.with_columns(item=0), "only lists .* item twice"),
        (LOG.with_columns(seen=False, clicked=False), "never displayed"),
    ],
)
def test_a_log_that_can_judge_nothing_is_refused(log, cause):
    with pytest.raises(ValueError, match=cause):
        kinrank.evaluate(log, BEST)


@pytest.mark.parametrize(
    "log",
    [
        LOG[:1],
        LOG[:2],
        LOG[:20],
        LOG.with_columns(clicked=False),
        LOG.with_columns(clicked=True),
        LOG.with_columns(propensity=1e-300),
        LOG.drop("user"),
    ],
    ids=["one-row", "one-list", "ten-lists", "no-click", "all-clicked", "tiny-chance", "no-user"],
)
def test_an_odd_log_gives_sound_numbers(log):
    report = judged(log, log["item"][:2].to_list())
    rows = report.estimates.filter(status="ok")
    assert rows.height > 0
    assert rows.select("low", "value", "high").null_count().row(0) == (0, 0, 0)
    assert (rows["low"] <= rows["value"]).all()
    assert (rows["value"] <= rows["high"]).all()
    assert 0 <= report.low <= report.value <= report.high <= 1
    assert "nan" not in str(report)
