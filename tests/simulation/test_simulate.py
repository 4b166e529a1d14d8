import os
import signal
import threading
from concurrent.futures import as_completed

import numpy as np
import pytest
from every import POLICIES, every_policy, label
from polars.testing import assert_frame_equal
from scipy import stats

import kinrank
from kinrank.simulation.comparison import draw_scene
from kinrank.simulation.recovery import adjusted_rand_index
from kinrank.simulation.run import Run, SceneRun, Seeds
from kinrank.worlds import Arms, ClusteredUsers

SMALL = ClusteredUsers(items=30, dim=5, users=6)


class FirstItems:
    """A plain policy that always shows the items in their order."""

    def __init__(self, features, rng):
        self.order = -np.arange(len(features))

    def scores(self, user):
        return self.order

    def learn(self, user, items, rewards):
        pass


@every_policy
@pytest.mark.parametrize("world", [SMALL, Arms(8, 3)], ids=["users", "arms"])
def test_the_live_ranker_and_the_simulator_make_the_same_choices(policy, world):
    seeds, scene = Seeds.of(0, 0), draw_scene(world, 0, 0)
    stepped, straight = (SceneRun(scene, policy, 3, seeds, np.zeros(1, np.uint8)) for _ in range(2))
    ranker = kinrank.Ranker(scene.vectors, policy, seed=seeds.policy)
    arrivals, seen = np.random.default_rng(seeds.arrivals), stepped.engine.observations
    for rounds in range(1, 1500):
        stepped.play(rounds)
        ranking = ranker.rank(int(arrivals.random() * len(scene.taste_of)), 3)
        assert ranking.items == tuple(stepped.engine.chosen[:3])
        rewards = dict(zip(seen.rows[: seen.count], seen.rewards, strict=False))
        if scene.arm_clusters:
            ranker.observe(ranking.user, rewards)
        else:
            ranker.feedback(ranking, [item for item in rewards if rewards[item]])
    straight.play(rounds)
    assert straight.loop.regret == stepped.loop.regret


def test_workers_do_not_change_results():
    policies = {label(policy): policy for policy in POLICIES}
    one, four = (kinrank.simulate(SMALL, policies, 400, runs=5, workers=n) for n in (1, 4))
    assert_frame_equal(one.curves(), four.curves(), check_exact=True)


def test_all_policies_meet_the_same_world_arrivals_and_click_draws():
    runs = kinrank.simulate(SMALL, {"a": FirstItems, "b": FirstItems}, 200, runs=3).runs()
    assert runs.filter(policy="a").drop("policy").equals(runs.filter(policy="b").drop("policy"))
    assert runs["regret"].n_unique() == 3


def test_regret_is_expected_regret_and_clicks_follow_the_cascade():
    result = kinrank.simulate(Arms([0.1, 0.2, 0.5]), {"fixed": FirstItems}, 5000, k=2, runs=2)
    assert result.runs()["regret"].to_list() == pytest.approx([5000 * (0.6 - 0.28)] * 2)
    assert result.summary()["click_rate"][0] == pytest.approx(0.28, abs=0.015)


def test_intervals_are_students():
    result = kinrank.simulate(SMALL, {"C4-TS": kinrank.C4TS()}, 300, runs=6)
    expected = stats.ttest_1samp(result.runs()["regret"].to_numpy(), 0).confidence_interval()
    assert result.summary().select("regret_low", "regret_high").row(0) == pytest.approx(expected)
    single = kinrank.simulate(SMALL, {"C4-TS": kinrank.C4TS()}, 3, runs=1)
    assert single.summary()["regret_low"][0] is None


def test_adjusted_rand_index_by_hand():
    true = np.array([0, 0, 0, 1, 1, 1])
    assert adjusted_rand_index(5 - true, true) == 1
    assert adjusted_rand_index(np.zeros(6, int), true) == 0
    # 2 pairs agree, of 3 and 6 among 15: (2 − 1.2)/(4.5 − 1.2)
    assert adjusted_rand_index(np.array([0, 0, 1, 1, 2, 2]), true) == pytest.approx(8 / 33)


class Swapping:
    """A plain world whose better item changes at round 100."""

    features, users, clusters = np.eye(2), 2, (0, 1)

    def __init__(self, rng):
        pass

    def attractions(self, user, round):
        return [0.9, 0.4] if round < 100 else [0.4, 0.9]


def test_a_plain_world_meets_plain_and_compiled_policies():
    policies = {"fixed": FirstItems, "apart": kinrank.CascadeLinUCB(per_user=True)}
    fixed, apart = kinrank.simulate(Swapping, policies, 600, 1, runs=2).summary().to_dicts()
    assert (fixed["regret"], fixed["clusters"]) == (pytest.approx(500 * 0.5), None)
    assert apart["regret"] < 100
    assert (apart["clusters"], apart["recovery"]) == (2, 1)


def test_a_plain_policys_bad_scores_are_named():
    class Broken(FirstItems):
        def scores(self, user):
            return [np.nan] * 30

    with pytest.raises(ValueError, match="scores must be 30 numbers"):
        kinrank.simulate(SMALL, {"broken": Broken})


def test_ctrl_c_stops_runs_that_would_take_days(monkeypatch):
    policies = {"C4-TS": kinrank.C4TS()}
    kinrank.simulate(SMALL, policies, 1, runs=1)
    threads = threading.active_count()
    runs, trace, finished = [], Run.trace, threading.Event()
    monkeypatch.setattr(Run, "trace", lambda run, *given: runs.append(run) or trace(run, *given))
    submitted = []
    monkeypatch.setattr(
        "kinrank.simulation.backends.threads.as_completed",
        lambda tasks: submitted.extend(tasks) or as_completed(tasks),
    )

    def interrupt_once_both_workers_are_playing():
        while not finished.wait(0.01):
            if submitted and sum(run.loop.round > 0 for run in runs) == 2:
                os.kill(os.getpid(), signal.SIGINT)
                return

    interrupter = threading.Thread(target=interrupt_once_both_workers_are_playing)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupter.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            kinrank.simulate(SMALL, policies, 10**12, runs=4, workers=2)
    finally:
        finished.set()
        interrupter.join()
        signal.signal(signal.SIGINT, earlier)
    assert threading.active_count() <= threads


def test_names_stay_text_in_the_plot(tmp_path):
    result = kinrank.simulate(SMALL, {r"_$\oops$": kinrank.Random()}, 50, runs=2)
    figure = result.plot(tmp_path / "plot.png")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [r"_$\oops$"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"world": ClusteredUsers}, "world must be"),
        ({"world": Arms(ratings=[[0, 1]]), "k": 2}, "takes k=1"),
        ({"policies": {}}, "policies must map"),
        ({"policies": {"x": kinrank.C4TS}}, "policy 'x' must be"),
        ({"k": 31}, "only 30 items"),
        ({"rounds": 0}, "rounds must be a whole number from 1 .* not 0"),
        ({"runs": 1.5}, "runs must be a whole number .* not 1.5"),
        ({"seed": -1}, "seed must be a whole number of at least 0, not -1"),
        ({"workers": 0}, "workers must be a whole number from 1 .* not 0"),
    ],
)
def test_bad_arguments_name_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        kinrank.simulate(**{"world": SMALL, "policies": {"x": kinrank.Random()}} | change)


def test_c4ts_has_at_most_half_the_regret_of_one_shared_model():
    policies = {"C4-TS": kinrank.C4TS(), "shared": kinrank.CascadeLinTS()}
    clustered, shared = kinrank.simulate(ClusteredUsers(), policies).summary()["regret"]
    assert clustered <= shared / 2
