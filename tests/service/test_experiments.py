"""A/B tests on a shelf."""

import random

import polars as pl
import pytest
from every import same
from hypothesis import given
from hypothesis import strategies as st
from rigs import SHELF, everything_in, in_process, stored, stored_model, tallies

import kinrank
from kinrank.cli.export import export
from kinrank.service.experiments import assignment

ITEMS = list("ABCD")


def start(service, control="given", new=None, share=0.5, status=200):
    variants = {"control": {"share": 1 - share, "policy": control}}
    variants["new"] = {"share": share, "policy": new}
    return service("PUT", "/experiment", status, variants=variants, control="control")


def variants_of(service, users=range(40)):
    return {user: service.rank(user=user, candidates=ITEMS)["variant"] for user in users}


@given(st.lists(st.lists(st.integers(0, 99), min_size=3, max_size=3).filter(any), min_size=1))
def test_a_variant_whose_share_does_not_fall_loses_no_bucket(changes):
    before = None
    for weights in changes:
        after = assignment.divided(dict(zip("abc", weights, strict=True)), before)
        assert sorted(b for own in after.values() for b in own) == list(range(assignment.BUCKETS))
        for (name, own), weight in zip(after.items(), weights, strict=True):
            assert abs(len(own) - assignment.BUCKETS * weight / sum(weights)) < 1
            if before:
                assert set(own) >= set(before[name]) or set(own) <= set(before[name])
        before = after


def test_a_user_keeps_a_variant_across_restarts_a_ramp_and_a_rollback(url):
    with in_process(url) as service:
        service.stock(ITEMS)
        assert "variant" not in service.rank()
        start(service, share=0.3)
        first = variants_of(service)
        assert set(first.values()) == {"control", "new"}
        service.snapshot()
    with in_process(url) as service:
        assert variants_of(service, map(str, first)) == {str(u): v for u, v in first.items()}
        start(service, share=0.9)
        ramped = variants_of(service)
        assert {ramped[user] for user in first if first[user] == "new"} == {"new"}
        assert ramped != first
        start(service, share=0.3)
        assert variants_of(service) == first
        start(service, share=0)
        assert set(variants_of(service).values()) == {"control"}


def test_anonymous_requests_are_split_one_by_one_and_a_retry_keeps_its_variant(service):
    service.stock(ITEMS)
    start(service, "Popular")
    answers = [service.rank(ranking_id=n) for n in range(40)]
    assert {answer["variant"] for answer in answers} == {"control", "new"}
    assert [service.rank(ranking_id=n) for n in range(40)] == answers


def test_given_keeps_the_order_of_the_candidates_and_the_requests_rules(service):
    rows = [{"id": id, "brand": brand} for id, brand in zip(ITEMS, "xxyz", strict=True)]
    service.stock(rows, policy="FactorTS", hide_clicked=True, explore=0.5)
    start(service, share=0)
    service.feedback(service.rank(user="ann", candidates=["D"]), [0])

    def given(**request):
        answer = service.rank(user="ann", k=3, **request)
        assert (answer["variant"], answer["propensities"]) == ("control", None)
        return "".join(answer["items"])

    assert given(candidates=list("DBCA"), explain=True) == "DBC"
    assert given(base_scores={"A": 1, "B": 3, "C": 2}) == "BCA"
    assert given(candidates=list("DBCA"), exclude=["D"], max_per={"brand": 1}) == "BC"
    assert given(candidates=list("DBC"), where={"brand": ["x", "y"]}, pin={1: "A"}) == "ABC"
    assert given(candidates=["new", "B"], on_unknown="skip") == "B"
    assert "candidates" in service.rank(status=422)["detail"]


def test_every_model_learns_from_every_list_and_the_winner_can_be_kept(service, url):
    service.stock(ITEMS, policy="FactorTS")
    library, counts = stored_model(url), kinrank.Ranker(ITEMS, kinrank.Popular())
    start(service, None, "Popular")
    for user in range(12):
        ranking = service.rank(user=user, k=2, base_scores=None)
        service.feedback(ranking, [1])
        for ranker in (library, counts):
            ranker.feedback(ranker.record(user, ranking["items"]), ranking["items"][1])
        if user == 5:
            service.snapshot()
    assert same(service.model(), library, [0, 11, None])
    assert "first DELETE" in service.http.put(f"{SHELF}/model", content=b"").json()["detail"]
    assert service("DELETE", "/experiment?keep=new")["kept"] == "new"
    assert service("GET")["policy"]["type"] == "Popular"
    service.feedback(ranking, [0])
    expected = tallies(counts)
    first = ranking["items"][0]
    expected[first] = expected[first][0], expected[first][1] + 1
    assert tallies(service.model()) == tallies(stored_model(url)) == expected
    service("GET", "/experiment", 404)
    assert "variant" not in service.rank()


@pytest.mark.parametrize("policy", ["Popular", "C4TS", "MixtureTS"])
def test_a_new_variant_keeps_the_rules_and_follows_the_items(service, url, policy):
    rows = [{"id": id, "kind": "tea", "price": n} for n, id in enumerate(ITEMS)]
    service("PUT", policy="FactorTS", hide_clicked=True)
    service("PUT", "/items", items=rows, categories=["kind"])
    service.feedback(service.rank(user="ann", candidates=["A"]), [0])
    start(service, None, policy, share=1)
    service("PUT", "/items", items=[{"id": "E", "kind": "jam", "price": 2}])
    service("POST", "/items/remove", ids=["B"])
    service("PATCH", "/items", items={"C": {"price": 9}})
    service("POST", "/users/merge", source="guest", target="ann")
    service.snapshot()
    assert sorted(service.rank(user="ann", where={"price": {"max": 8}})["items"]) == ["D", "E"]
    assert service.rank(base_scores={"D": 1})["items"] == ["D"]
    assert len(stored(url).models.by_name) == 2
    assert service("DELETE", "/experiment")["kept"] is None
    assert service("GET")["policy"] == {"type": "FactorTS"}


def test_the_report_counts_closed_lists_and_agrees_with_the_export(service, url, tmp_path):
    service.stock(ITEMS)
    service("POST", "/impressions", user="shadowed", items=ITEMS)
    start(service)
    rng = random.Random(0)

    def traffic(lists):
        for _ in range(lists):
            ranking = service.rank(user=rng.choice([None, *range(40)]), candidates=ITEMS)
            if rng.random() < (0.6 if ranking["variant"] == "new" else 0.3):
                service.feedback(ranking, earned={ranking["items"][0]: rng.randrange(9)})

    traffic(60)
    assert service("GET", "/experiment")["lift"][0]["rankings"] == 0
    service.end_windows()
    service.snapshot()
    traffic(60)
    service("POST", "/impressions", user="own split", items=ITEMS, variant="control")
    service.end_windows()
    traffic(20)
    report = service("GET", "/experiment")
    assert report["baseline"]["rankings"] + report["lift"][0]["rankings"] == 121
    assert stored(url).experiment.report() == report
    export(tmp_path / "log.csv", url)
    assert pl.read_csv(tmp_path / "log.csv")["open"].sum() == 20 * len(ITEMS)
    [row] = kinrank.lift(tmp_path / "log.csv").to_dicts()
    assert row == pytest.approx(report["lift"][0])


def test_each_change_of_shares_is_a_period_of_its_own(service):
    service.stock(ITEMS)
    start(service)
    variants_of(service)
    assert len(start(service)["periods"]) == 1
    start(service, share=1)
    variants_of(service, range(7))
    service.end_windows()
    report = service("GET", "/experiment")
    assert (report["shares"], report["variants"]["new"]["share"]) == (
        {"control": 0.5, "new": 0.5},
        1,
    )
    lists = [p["baseline"]["rankings"] + p["lift"][0]["rankings"] for p in report["periods"]]
    assert lists == [40, 7]


def test_a_split_that_departs_from_the_shares_is_pointed_out(service):
    service.stock(ITEMS)
    start(service)
    for user in range(60):
        service("POST", "/impressions", user=user, items=["A"], variant="control")
    service.end_windows()
    [warning] = service("GET", "/experiment")["warnings"]
    assert "departs from the shares" in warning


def test_an_erased_user_leaves_the_experiment_and_its_models(service, url):
    service.stock(ITEMS, retention=1e-6)
    start(service, "Popular", "FactorTS")
    service.feedback(service.rank(user="to erase"), [0])
    service.end_windows()
    assert service("POST", "/users/erase", ids=["to erase"])["known"] == 1
    assert service.in_memory().users() == set()
    assert b"to erase" not in everything_in(url)


def test_bad_experiments_are_refused_and_change_nothing(service):
    service("PUT")
    assert "no items" in start(service, status=409)["detail"]
    service("PUT", "/items", items=ITEMS)
    half = {"share": 0.5}
    for variants, cause in [
        ({"control": half}, "at least 2"),
        ({"control": half, "b": {"share": 0.2}}, "add up to 1"),
        ({"a": half, "b": half}, "control must name"),
        ({"control": half, "=b": half}, "variants"),
        ({"control": half, "b": half | {"policy": "Best"}}, "policy"),
        ({"control": half, "b": half | {"policy": "C4TS"}}, "needs item features"),
    ]:
        assert cause in service("PUT", "/experiment", 422, variants=variants)["detail"]
    service("DELETE", "/experiment", 404)
    before = start(service)
    assert "only its shares" in start(service, "Popular", status=409)["detail"]
    for keep, cause in [("other", "one of the variants"), ("control", "no model to keep")]:
        assert cause in service("DELETE", f"/experiment?keep={keep}", 422)["detail"]
    assert service("GET", "/experiment") == before
