"""The world of open traffic."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from every import each

import kinrank
from kinrank.simulation.run import Seeds
from kinrank.worlds import Visitors

# Ann likes the items 0 to 4, and Bob the items 4 to 9.
LIKES = pl.DataFrame({"user": ["ann"] * 5 + ["bob"] * 6, "item": [*range(5), *range(4, 10)]})
USERS = pl.DataFrame({"user": ["ann", "bob"], "name": ["A", "B"]})
ITEMS = pl.DataFrame({"id": range(10), "size": range(10)})


class Recorder:
    """A plain policy that shows the items in their order, and notes what it meets."""

    def start(self, features, rng):
        self.lists, self.clicks, self.names = Counter(), defaultdict(list), defaultdict(set)
        return self

    def set_context(self, context):
        self.context = context

    def scores(self, user):
        self.lists[user] += 1
        self.names[user].add(self.context["name"])
        return -np.arange(10)

    def learn(self, user, items, rewards):
        assert not rewards[:-1].any()
        self.clicks[user] += items[rewards > 0].tolist()


def recorded(rounds, **settings):
    recorder, world = Recorder(), Visitors(LIKES, users=USERS, **settings)
    return recorder, kinrank.simulate(world, {"": recorder.start}, rounds, runs=1)


def test_visitors_click_what_one_person_likes_and_nothing_twice():
    recorder, _ = recorded(5000, lists=10, chance=0.9)
    for user, clicks in recorder.clicks.items():
        [name] = recorder.names[user]
        assert set(clicks) <= set(range(5) if name == "A" else range(4, 10))
        assert len(set(clicks)) == len(clicks)
    assert max(map(len, recorder.clicks.values())) == 6


def test_visits_have_the_stated_lengths():
    recorder, _ = recorded(60_000, lists=3)
    lengths = np.array([recorder.lists[user] for user in range(8000)])
    assert lengths.mean() == pytest.approx(3, rel=0.05)
    # For a standard exponential X, the mean of 1 / (1 + 2X) is 0.4615.
    assert np.mean(lengths == 1) == pytest.approx(0.4615, abs=0.02)


def test_the_click_rate_is_the_lists_expected_one():
    recorder, result = recorded(2000, lists=1, chance=0.5)
    share_of_ann = np.mean([names == {"A"} for names in recorder.names.values()])
    expected = share_of_ann * (1 - 0.5**5) + (1 - share_of_ann) * 0.5
    assert share_of_ann == pytest.approx(0.5, abs=0.04)
    assert result.runs()["click_rate"][0] == pytest.approx(expected)
    assert result.visits().select("first_list", "click_rate").rows() == [
        (1, pytest.approx(expected))
    ]


@each([kinrank.FactorTS(), kinrank.Popular(by="name", max_repeats=2)])
def test_a_live_ranker_earns_what_the_simulator_reports(policy):
    class Live:
        def __init__(self, features, rng):
            self.ranker = kinrank.Ranker(features, policy, seed=seed, hide_clicked=True)

        def set_context(self, context):
            self.context = context

        def scores(self, user):
            self.ranking, scores = self.ranker.rank(user, 3, context=self.context), np.zeros(10)
            scores[list(self.ranking.items)] = 3, 2, 1
            return scores

        def learn(self, user, items, rewards):
            self.ranker.feedback(self.ranking, items[rewards > 0])

    seed = Seeds.of(0, 0).policy
    world = Visitors(LIKES, items=ITEMS, users=USERS)
    compiled, live = kinrank.simulate(world, {"a": policy, "b": Live}, 4000, 3, 1).runs()["regret"]
    assert compiled == live


def test_the_shelf_is_the_most_liked_items():
    world = Visitors(LIKES, shelf=1, chance=0.3, lists=1)
    result = kinrank.simulate(world, {"": kinrank.Random()}, 100, runs=1)
    assert result.runs()["click_rate"][0] == pytest.approx(0.3)


@pytest.mark.parametrize("bad", [{"lists": 0.5}, {"chance": 0}, {"chance": 20}, {"shelf": 0}])
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Visitors(LIKES, **bad)


def test_factor_ts_beats_the_most_popular_items_on_real_tastes(data):
    folder = data / "ml-latest-small"
    world = Visitors(folder / "ratings.csv", items=folder / "movies.csv", lists=30)
    policies = {"ours": kinrank.FactorTS(), "rival": kinrank.Popular(max_repeats=4)}
    ours, rival = kinrank.simulate(world, policies, runs=1).runs()["click_rate"]
    assert ours > 1.12 * rival > 1.12 * 0.165
