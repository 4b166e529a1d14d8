"""The feedback window."""

import json

import pytest
from every import one_hot
from rigs import eventually, in_process, stored, stored_model, tallies

from kinrank.service.shelves.snapshot import to_pieces

ITEMS = list("ABCD")


@pytest.mark.parametrize("order", [(2, 0), (0, 2)])
def test_clicks_are_learned_at_once_and_in_either_order(service, order):
    service.stock(ITEMS)
    ranking = service.rank(user="ann", k=4)
    a, b, c, _ = ranking["items"]
    assert service.feedback(ranking, order[:1]) == "accepted"
    assert tallies(service.model())[ranking["items"][order[0]]] == (1, 1)
    assert service.feedback(ranking, order[1:]) == "accepted"
    service.end_windows()
    assert tallies(service.model()) == {a: (1, 1), b: (1, 0), c: (1, 1)}
    assert service.stats()["clicks"] == 2


def test_retries_count_once_before_and_after_the_windows_end(service):
    service.stock(ITEMS)
    ranking = service.rank(user="ann", k=2, ranking_id="mine")
    assert service.feedback(ranking, [0]) == "accepted"
    observation = {"user": "ann", "rewards": {ranking["items"][0]: 1}, "id": "mine"}
    assert service("POST", "/observations", **observation) == {"status": "accepted"}
    for _ in range(2):
        assert service.rank(user="ann", k=2, ranking_id="mine") == ranking
        assert service.feedback(ranking, [0]) == service.feedback(ranking) == "duplicate"
        assert service("POST", "/observations", **observation) == {"status": "duplicate"}
        service.end_windows()
    assert service.feedback(ranking, [1]) == "late"
    assert service.feedback({"ranking_id": "other", "items": []}) == "unknown"
    assert "another user" in service.rank(status=409, user="bob", ranking_id="mine")["detail"]
    assert tallies(service.model()) == {ranking["items"][0]: (2, 2)}
    assert service.stats()["rankings"] == 1


@pytest.mark.parametrize(("confirm", "exposures"), [(False, 10), (True, 2)])
def test_lists_with_no_click_are_learned_unless_they_need_confirming(service, confirm, exposures):
    service.stock(["A"], confirm_display=confirm)
    rankings = [service.rank() for _ in range(11)]
    service.feedback(rankings[0], [0])
    service.feedback(rankings[1])
    service.feedback(rankings[2], seen=0)
    service.end_windows()
    assert tallies(service.model()) == {"A": (exposures, 1)}
    assert (service.stats()["expired"], service.stats()["click_rate"]) == (8, 1 / exposures)


def test_a_window_ends_by_itself(service):
    service.stock(["A"], feedback_window=0.2)
    service.rank()
    assert eventually(lambda: tallies(service.model())) == {"A": (1, 0)}


def test_open_rankings_survive_a_restart_with_the_features_that_were_shown(url):
    with in_process(url) as service:
        service.stock({"A": [1.0], "B": [3.0]}, policy="CascadeLinTS")
        listed = service.rank(user="ann", candidates=["A"])
        own = service.rank(user="ann", candidates={"guest": [2]})
        service("PUT", "/items", items={"A": [5]})
        service.snapshot()  # which takes a snapshot
        later = service.rank(user="ann", candidates=["B"])
        service("DELETE", "/items/B")
    with in_process(url) as service:
        assert {service.feedback(ranking, [0]) for ranking in (listed, own, later)} == {"accepted"}
        # θ = (1 + 2 + 3)/(1 + 1 + 4 + 9)
        assert service.model().predict() == {"A": pytest.approx(5 * 0.4)}


def test_bad_feedback_is_refused_and_changes_nothing(service, url):
    def state():
        return json.loads(to_pieces(stored(url))[0]) | {"models": None}

    service.stock({id: list(vector) for id, vector in one_hot("AB").items()})
    ranking = service.rank(k=1)
    before = state()
    for body, cause in [({"clicked": "Z"}, "'Z' is not in"), ({"seen": 2}, "has 1 items")]:
        answer = service("POST", "/feedback", 422, ranking_id=ranking["ranking_id"], **body)
        assert cause in answer["detail"]
    assert (
        "unknown item" in service("POST", "/observations", 422, rewards={"A": 1, "Z": 1})["detail"]
    )
    assert state() == before
    assert service.model().predict() == stored_model(url).predict()
