"""MixtureTS on open traffic, where most users come once."""

import warnings

import numpy as np
import polars as pl
import pytest
from every import OneTaste

from kinrank import MixtureTS, Ranker

pytestmark = pytest.mark.filterwarnings("error")

SIDES = {"left": [1, 0], "right": [0, 1]}


def test_one_off_users_of_one_taste_are_not_clustered_by_their_luck():
    world = OneTaste(20, 0.02)
    ranker = world.serve(Ranker(world.vectors, seed=0), range(5000))
    assert len(set(ranker.clusters().values())) == 1


def test_many_users_are_clustered_once_they_have_seen_enough():
    ranker, rng = Ranker(SIDES, seed=0), np.random.default_rng(0)
    for user in np.tile(np.arange(150), 40).tolist():
        chances = (0.8, 0.2) if user % 2 else (0.2, 0.8)
        ranker.observe(user, dict(zip(SIDES, (rng.random(2) < chances).tolist(), strict=True)))
    assert list(ranker.clusters().values()) == [0, 1] * 75


@pytest.mark.parametrize("anonymous_tenths", [0, 1, 10])
def test_anonymous_lists_are_as_good_as_a_new_users(anonymous_tenths):
    world = OneTaste(8, 0.03)
    users = [None if user % 10 < anonymous_tenths else user for user in range(8000)]
    ranker = world.serve(Ranker(world.vectors, seed=0), users)
    assert world.quality(ranker, None) > 0.97 * world.quality(ranker, "new") > 0.85


def test_anonymous_visitors_with_another_taste_get_their_own():
    ranker = Ranker(SIDES, seed=0)
    for user in range(3000):
        ranker.observe(user, {"left": 0.8, "right": 0.2})
    for _ in range(300):
        ranker.observe(None, {"left": 0.2, "right": 0.8})
    assert ranker.predict(None) == pytest.approx({"left": 0.2, "right": 0.8}, abs=0.1)
    assert ranker.predict("new") == pytest.approx({"left": 0.8, "right": 0.2}, abs=0.1)


def log_of(users):
    rows = np.arange(len(users))
    columns = {"ranking_id": rows, "user": users, "clicked": rows % 7 == 0}
    return pl.DataFrame(columns).with_columns(item=pl.lit("left"), position=1)


def warnings_of(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return [(warning.filename, "FactorTS()" in str(warning.message)) for warning in caught]


@pytest.mark.parametrize("max_users", [None, 100])
def test_it_warns_once_when_most_users_never_return(max_users):
    ranker = Ranker(SIDES, MixtureTS(), seed=0, max_users=max_users)

    def visits():
        for user in range(25_000):
            ranker.observe(user, {"left": user % 7 == 0})

    assert warnings_of(visits) == [(__file__, True)]


TRAFFIC = {
    "one-off": (np.arange(13_000), True),
    "a fifth return": (np.repeat(np.arange(13_000), [2, 1, 1, 1, 1] * 2600), True),
    "a few regulars": (np.where(np.arange(26_000) % 2, np.arange(26_000), 0), True),
    "most return": (np.repeat(np.arange(13_000), [2, 2, 2, 1, 1] * 2600), False),
    "young": (np.arange(11_000), False),
    "still meeting its users": (np.random.default_rng(0).integers(200_000, size=30_000), False),
}


@pytest.mark.parametrize("traffic", TRAFFIC)
def test_a_log_brings_the_warning_only_if_its_users_had_time_to_return(traffic):
    (users, warns), ranker = TRAFFIC[traffic], Ranker(SIDES, seed=0)
    assert warnings_of(lambda: ranker.learn(log_of(users))) == [(__file__, True)] * warns
