import itertools

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from kinrank import UCB1, CascadeLinTS, Grid, MixtureTS, Thompson, simulate
from kinrank.simulation.run import Seeds
from kinrank.simulation.tuning import best_of, grid
from kinrank.worlds import Arms, ClusteredUsers

SMALL = ClusteredUsers(items=30, dim=5, users=6)


def test_the_best_combination_is_reported_as_if_it_had_been_given():
    tuned = simulate(Arms([0.1, 0.9]), {"u": Grid(UCB1(), c=[1000, 1, 100])}, 500, runs=4)
    plain = simulate(Arms([0.1, 0.9]), {"u": UCB1(c=1)}, 500, runs=4)
    assert tuned.tuning().select("c", "chosen").rows() == [(1000, False), (1, True), (100, False)]
    assert_frame_equal(tuned.curves(), plain.curves(), check_exact=True)


def test_a_grid_changes_no_other_policys_results():
    alone = simulate(SMALL, {"t": Thompson()}, 300, runs=3)
    joined = simulate(SMALL, {"u": Grid(UCB1(), c=[0.1, 1]), "t": Thompson()}, 300, runs=3)
    assert_frame_equal(alone.curves(), joined.curves().filter(policy="t"), check_exact=True)
    assert alone.tuning().is_empty()
    assert alone.tuning().columns == joined.tuning().drop("c").columns


def test_tuning_runs_share_no_seed_with_reported_ones(monkeypatch):
    used, seeds_of = [], Seeds.of
    monkeypatch.setattr(Seeds, "of", lambda *given: used.append(seeds_of(*given)) or used[-1])
    simulate(SMALL, {"u": Grid(UCB1(), c=[1, 2])}, 50, runs=3, seed=5)
    tuning = set(used) - {seeds_of(5, run) for run in range(3)}
    reported = {seeds_of(seed, run) for seed in range(10) for run in range(100)}
    assert (len(set(used)), len(tuning)) == (6, 3)
    assert set(itertools.chain(*tuning)).isdisjoint(itertools.chain(*reported))


def test_the_choice_follows_the_tuning_runs_even_where_the_reported_ones_disagree():
    values, disagreements = [1.9, 2.0, 2.1], 0
    for seed in range(8):
        policies = {"grid": Grid(UCB1(), c=values)} | {str(c): UCB1(c) for c in values}
        result = simulate(Arms(5), policies, 200, runs=2, seed=seed)
        tuning, (reported, *each) = result.tuning(), result.summary()["regret"]
        chosen = tuning["chosen"].arg_max()
        assert tuning["regret"][chosen] == tuning["regret"].min()
        assert reported == each[chosen]
        disagreements += reported > min(each)
    assert disagreements


def test_the_table_has_every_combination_of_every_grid():
    policies = {
        "linear": Grid(CascadeLinTS(per_user=True), ridge=np.array([1, 4]), exploration=(0.1, 1)),
        "counts": Grid(Thompson(), prior=[(1, 1), [1, 9], (1.0, 1.0)]),
    }
    result = simulate(SMALL, policies, 200, runs=2)
    assert result.tuning().select("policy", "ridge", "exploration", "prior").rows() == [
        ("linear", 1, 0.1, None),
        ("linear", 1, 1, None),
        ("linear", 4, 0.1, None),
        ("linear", 4, 1, None),
        ("counts", None, None, "(1.0, 1.0)"),
        ("counts", None, None, "(1.0, 9.0)"),
    ]
    assert result.tuning().filter("chosen")["policy"].to_list() == ["linear", "counts"]
    assert result.tuning()["clusters"].to_list()[:4] == [6] * 4  # per_user was kept


def test_best_of_chooses_on_the_seeds_that_it_is_given():
    candidates = grid(UCB1(), c=[1.9, 2.0, 2.1])
    for seed in range(4):
        sizes = {"rounds": 200, "runs": 2, "seed": seed}
        regrets = {
            p: simulate(Arms(5), {"": p}, **sizes).runs()["regret"].sum() for p in candidates
        }
        assert best_of(Arms(5), candidates, **sizes) == min(regrets, key=regrets.get)


@pytest.mark.parametrize(
    ("policy", "values", "cause"),
    [
        (UCB1, {"c": [1]}, "class UCB1, without its brackets"),
        (UCB1(), {}, "needs a list of values for a setting of UCB1; it takes c"),
        (MixtureTS(), {"ridge": [1]}, "MixtureTS has no setting 'ridge'; it takes none"),
        (UCB1(), {"c": 1}, "c must be a list of one or more values, not 1"),
        (UCB1(), {"c": []}, "c must be a list"),
        (UCB1(), {"c": "12"}, "c must be a list"),
        (UCB1(), {"c": [1, -1]}, "c must be a number .* not -1"),
        (Thompson(), {"prior": (1, 2)}, "prior must be a pair"),
        (UCB1(), {"c": itertools.count()}, "at most 1,000 combinations"),
        (CascadeLinTS(), {"ridge": range(1, 8), "exploration": range(143)}, "at most 1,000"),
    ],
)
def test_a_bad_grid_names_the_cause(policy, values, cause):
    with pytest.raises(ValueError, match=cause):
        Grid(policy, **values)


def test_the_tuning_runs_have_a_limit():
    with pytest.raises(ValueError, match="combinations × runs is 101,000; the limit is 100,000"):
        simulate(SMALL, {"u": Grid(UCB1(), c=range(1000))}, runs=101)
