"""Each of FactorTS's terms learns what it is there for."""

import numpy as np
import pytest
from every import play, shelf

from kinrank import FactorTS, Ranker


def serve(ranker, visits, chance, k=3):
    """Each visit is a user and a context, and `chance(user, context, item)` is its attraction."""
    rng = np.random.default_rng(1)
    for user, context in visits:
        ranking = ranker.rank(user, k, context=context)
        clicks = [item for item in ranking.items if rng.random() < chance(user, context, item)]
        ranker.feedback(ranking, clicks[:1])
    return ranker


def best(ranker, user=None, **context):
    estimates = ranker.predict(user, context=context)
    return max(estimates, key=estimates.get)


def test_people_who_view_this_click_that():
    viewed = np.random.default_rng(0).integers(20, size=20_000).tolist()
    ranker = serve(
        Ranker(range(20), FactorTS(), seed=0),
        [(None, {"viewing": f"sku-{item}"}) for item in viewed],
        lambda _, context, item: 0.5 if context["viewing"] == f"sku-{item * 7 % 20}" else 0.03,
    )
    assert [best(ranker, viewing=f"sku-{item * 7 % 20}") for item in range(20)] == list(range(20))


def test_a_numbers_effect_need_not_be_linear_and_reaches_values_never_seen():
    ranker, rng = Ranker(["toys", "tools"], FactorTS(), seed=0), np.random.default_rng(0)
    for age in rng.uniform(16, 80, 3000):
        is_parent = 32 <= age < 48
        rewards = {"toys": 0.4 if is_parent else 0.05, "tools": 0.2}
        ranker.observe(None, rewards, context={"age": age})
    assert [best(ranker, age=age) for age in (20, 35, 45, 70)] == ["tools", "toys", "toys", "tools"]


def test_each_entry_of_a_list_counts_in_any_company():
    ranker, rng = Ranker(range(4), FactorTS(), seed=0), np.random.default_rng(0)
    for _ in range(1500):
        liked = rng.permutation(4)[:2].tolist()
        rewards = {item: 0.5 if item in liked else 0.05 for item in range(4)}
        ranker.observe(None, rewards, context={"basket": [f"b{item}" for item in liked]})
    assert [best(ranker, basket=[f"b{item}", "new", "newer"]) for item in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("later_chance", [0.1, 0.35], ids=["fatigue", "growing on people"])
def test_it_learns_what_a_repeat_is_worth(later_chance):
    ranker, rng = Ranker(["a", "b"], FactorTS(), seed=0), np.random.default_rng(0)
    for user in range(8000):
        for chance in (0.2, later_chance):
            clicked = float(rng.random() < chance)
            ranker.observe(user, {"ab"[user % 2]: clicked})
            if clicked:
                break
    ranker.observe("ann", {"a": 0})
    assert ranker.predict("new")["a"] == pytest.approx(0.2, rel=0.15)
    assert ranker.predict("ann")["a"] == pytest.approx(later_chance, rel=0.15)


def test_users_who_click_alike_teach_each_other_without_features():
    visitors = np.repeat(range(1500), 10).tolist()
    ranker = serve(
        Ranker(range(20), FactorTS(), seed=0, hide_clicked=True),
        [(user, None) for user in visitors],
        lambda user, _, item: 0.4 if item % 2 == user % 2 else 0.02,
    )
    for first_click in (0, 1):
        ranker.observe(f"new {first_click}", {first_click: 1})
        assert {item % 2 for item in ranker.rank(f"new {first_click}", 5).items} == {first_click}


def test_a_new_item_starts_from_what_its_features_promise():
    prices = {item: [price] for item, price in enumerate(np.linspace(5, 95, 40))}
    ranker = serve(
        Ranker(prices, FactorTS(), seed=0),
        [(None, None)] * 3000,
        lambda _, __, item: 0.3 - 0.003 * prices[item][0],
    )
    ranker.add_items({"cheap": [8], "dear": [90]})
    assert ranker.predict()["cheap"] > 2 * ranker.predict()["dear"]


def test_the_features_units_do_not_matter():
    rankers = [Ranker(x, FactorTS(), seed=0) for x in (shelf(), shelf() * [1e6, 1e-4, 3, 1] + 0.01)]
    lists, rescaled = ([items for items, _ in play(ranker, 100)] for ranker in rankers)
    assert rescaled == lists


def test_estimates_approach_the_true_rates():
    rates, rng = np.array([0.005, 0.02, 0.1, 0.4, 0.9]), np.random.default_rng(0)
    ranker = Ranker(range(5), FactorTS(), seed=0)
    clicks = rng.random((20_000, 5)) < rates
    for user, row in enumerate(clicks.astype(float).tolist()):
        ranker.observe(user, dict(enumerate(row)))
    assert list(ranker.predict("new").values()) == pytest.approx(clicks.mean(axis=0), rel=0.1)


def test_a_new_value_of_a_telling_field_is_learned_faster_than_one_of_a_useless_field():
    ranker, rng = Ranker(["a", "b"], FactorTS(), seed=0), np.random.default_rng(0)
    for telling, useless in rng.integers(30, size=(10_000, 2)).tolist():
        clicks = rng.random(2) < ([0.5, 0.1] if telling % 2 else [0.1, 0.5])
        context = {"telling": f"v{telling}", "useless": f"v{useless}"}
        ranker.observe(None, dict(zip("ab", clicks.astype(float), strict=True)), context=context)
    gains = []
    for field in ("telling", "useless"):
        ranker.observe(None, {"a": 1, "b": 0}, context={field: "new"})
        gains.append(ranker.predict(context={field: "new"})["a"] - ranker.predict()["a"])
    assert gains[0] > 20 * gains[1] > 0


def test_a_value_with_evidence_outlives_a_flood_of_new_ones(monkeypatch):
    monkeypatch.setattr("kinrank.policies.factor.profiles.MOST_STORED_VALUES", 64)
    monkeypatch.setattr("kinrank.policies.keyed_table.PAIR_ROWS", 64)
    ranker = Ranker(["a", "b"], FactorTS(), seed=0)
    for _ in range(200):
        ranker.observe(None, {"a": 0.6, "b": 0.1}, context={"page": "home"})
        ranker.observe(None, {"a": 0.1, "b": 0.6}, context={"page": "cart"})
    for step in range(2000):
        ranker.observe(None, {"a": 0.3, "b": 0.3}, context={"session": f"s{step}"})
    variables = ranker._core.state().variables
    assert len(variables["policy/values/keys"]) == len(variables["policy/pairs/keys"]) == 64
    assert (best(ranker, page="home"), best(ranker, page="cart")) == ("a", "b")


def test_a_forgotten_user_is_a_newcomer_again():
    ranker = Ranker(shelf(), FactorTS(), seed=0)
    play(ranker, 200)
    assert ranker.predict("ann") != ranker.predict("new")
    ranker.forget_user("ann")
    ranker.observe("bob", {0: 1})
    ranker.observe("takes ann's place", {0: 0})
    ranker.observe("takes a new place", {0: 0})
    first, second = (ranker.predict(f"takes {whose} place") for whose in ("ann's", "a new"))
    assert first == pytest.approx(second, rel=0.02)
    assert ranker.predict("ann") == ranker.predict("new")
