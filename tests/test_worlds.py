import numpy as np
import polars as pl
import pytest

import kinrank
from kinrank.worlds import Arms, ClusteredUsers, LowClick, Ratings


def draw(world):
    return world._draw(np.random.default_rng(0))


def tastes(scene):
    found = np.linalg.lstsq(scene.vectors, scene.attractions.T)[0]
    np.testing.assert_allclose(scene.vectors @ found, scene.attractions.T, atol=1e-12)
    return found.T


def test_clustered_users_have_orthonormal_tastes_and_unit_items():
    scene = draw(ClusteredUsers(users=9, clusters=3))
    np.testing.assert_allclose(tastes(scene) @ tastes(scene).T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(scene.vectors, axis=1), 1)
    assert np.bincount(scene.taste_of).tolist() == [3, 3, 3]


def test_low_click_groups_mirror_each_other_around_a_tenth():
    scene = draw(LowClick())
    np.testing.assert_allclose(scene.attractions.mean(axis=0), 0.1)
    np.testing.assert_allclose(np.linalg.norm(tastes(scene), axis=1), 0.2)


def test_arms_are_split_into_clusters_with_the_same_means_at_any_size():
    small, large = draw(Arms(7, 3)), draw(Arms(7, 7))
    assert [len(cluster) for cluster in small.arm_clusters] == [3, 3, 1]
    assert sorted(np.concatenate(small.arm_clusters)) == list(range(7))
    assert (small.attractions == large.attractions).all()


def test_arms_with_ratings_pay_one_users_row_each_round():
    rounds = []

    class Recorder:
        def __init__(self, features, rng):
            pass

        def scores(self, user):
            return [1, 0]

        def learn(self, user, items, rewards):
            rounds.append(tuple(rewards))

    world = Arms(clusters=2, ratings=[[0.1, 0.9], [0.3, 0.5]])
    result = kinrank.simulate(world, {"first": Recorder}, 100, runs=1)
    assert set(rounds) == {(0.1, 0.9), (0.3, 0.5)}
    assert result.summary()["regret"][0] == pytest.approx(100 * (0.7 - 0.2))


def test_ratings_never_offer_an_examined_item_again():
    rows = [(user, item, 5 if item < 3 else 1) for user in range(8) for item in range(6)]
    world = Ratings(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"), dim=2)
    result = kinrank.simulate(world, {"C4-TS": kinrank.C4TS()}, rounds=400, k=2, runs=2)
    assert result.runs()["click_rate"].to_list() == [4 * 3 / 400] * 2


def test_the_served_users_ratings_do_not_leak_into_the_features():
    rows = [(user, item, 5 if item == user else 1) for user in range(8) for item in range(8)]
    scene = draw(Ratings(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"), dim=4))
    liked_by_served = scene.attractions.any(axis=0)
    assert liked_by_served.sum() == 4
    assert (np.abs(scene.vectors).sum(axis=1) > 1e-9).tolist() == (~liked_by_served).tolist()


def test_the_public_data_sets_give_worlds_of_the_documented_size(data):
    jester, films = data / "jester/jester-data-1.csv", data / "ml-latest-small/ratings.csv"
    assert draw(Arms(ratings=jester)).reward_rows.shape == (7203, 81)
    for path, sizes in ((jester, (2000, 100, 10, 20_000)), (films, (305, 1000, 20, 6000))):
        scene = draw(world := Ratings(path))
        assert (*scene.attractions.shape, scene.vectors.shape[1], world._rounds) == sizes


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ClusteredUsers(dim=2, clusters=3), "clusters .* from 1 to 2, not 3"),
        (lambda: ClusteredUsers(items=0), "items must be a whole number .* not 0"),
        (lambda: LowClick(dim=1), "dim must be a whole number from 2 .* not 1"),
        (lambda: LowClick(items=10**6, dim=4000), "items × dim is 4,000,000,000; the limit"),
        (lambda: Arms([0.5, 1.2]), "means.*1.2"),
        (lambda: Arms([]), "number of arms"),
        (lambda: Arms(3, [[0, 3]]), "clusters.*3"),
        (lambda: Arms(3, [0, 1]), "lists of arm numbers"),
        (lambda: Arms(ratings=[[0.5, np.nan]]), "ratings must be .* numbers from 0 to 1"),
    ],
)
def test_a_degenerate_world_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
