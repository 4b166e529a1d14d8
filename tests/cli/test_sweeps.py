import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kinrank import UCB1, Grid, Thompson, simulate, worlds
from kinrank.simulation.experiment import read_experiment

EXPERIMENT = """
rounds = 300
runs = 3
[world]
type = "Arms"
means = [0.1, 0.9]
[policies.UCB1]
c = [1000, 1]
[policies.Thompson]
prior = [[1, 1], [1, 9]]
[policies.Pair]
type = "Thompson"
prior = [1, 9]
"""


def test_lists_make_grids(kinrank):
    Path("e.toml").write_text(EXPERIMENT)
    printed = kinrank("simulate", "e.toml")
    policies = {
        "UCB1": Grid(UCB1(), c=[1000, 1]),
        "Thompson": Grid(Thompson(), prior=[(1, 1), (1, 9)]),
        "Pair": Thompson((1, 9)),
    }
    expected = simulate(worlds.Arms([0.1, 0.9]), policies, 300, runs=3)
    for name, frame in {"tuning": expected.tuning(), "runs": expected.runs()}.items():
        assert_frame_equal(pl.read_csv(f"results/{name}.csv", schema=frame.schema), frame)
    assert "'UCB1' has c=1.0: the best of 2 on other seeds." in printed

    Path("e.toml").write_text(EXPERIMENT.split("[policies")[0] + "[policies.UCB1]")
    kinrank("simulate", "e.toml")
    assert not Path("results/tuning.csv").exists()


def test_single_values_hold_throughout_a_grid(tmp_path):
    text = "[policies.C4TS]\nridge = 2\nradius = ['club', 'printed']"
    (tmp_path / "e.toml").write_text(text)
    candidates = read_experiment(tmp_path / "e.toml")["policies"]["C4TS"]._candidates
    assert [(one.ridge, one.radius) for one in candidates] == [(2, "club"), (2, "printed")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[policies.UCB1]\nc = []", "[policies.UCB1] in a grid, c must be a list of one or more"),
        ("[policies.UCB1]\nc = [1, 'two']", "[policies.UCB1] c must be a number"),
        ("[policies.Thompson]\nprior = [1, 2, 3]", "prior must be a pair"),
        ("[policies.Thompson]\nprior = [[1, 2], 3]", "prior must be a pair (hits, misses), not 3"),
        (f"[policies.UCB1]\nc = {list(range(1001))}", "at most 1,000 combinations"),
        ("[world]\nusers = [10, 20]", "[world] users must be a whole number"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_in_a_grid_is_one_message(kinrank, text, cause):
    Path("e.toml").write_text(text)
    assert cause in kinrank("simulate", "e.toml", fails=True)


DIES_AFTER_THREE_RUNS = """
import itertools, os, kinrank.cli
from kinrank.simulation.run_cache import RunCache
save, saved = RunCache.save, itertools.count(1)
def save_and_maybe_die(*arguments):
    save(*arguments)
    if next(saved) == 3:
        os._exit(9)
RunCache.save = save_and_maybe_die
kinrank.cli.main()
"""


def test_a_killed_sweep_resumes_to_the_same_files(kinrank):
    Path("e.toml").write_text(EXPERIMENT)
    command = ["simulate", "e.toml", "--rounds", "2000", "--runs", "10", "--workers", "1"]
    kinrank(*command, "--out", "whole")

    def kept(out):
        return {path.name: path.stat().st_ino for path in Path(out, "finished").glob("*.run")}

    killed = subprocess.run([sys.executable, "-c", DIES_AFTER_THREE_RUNS, *command, "--out", "cut"])
    before = kept("cut")
    assert (killed.returncode, len(before)) == (9, 3)
    kinrank(*command, "--out", "cut")
    assert "Reusing" in kinrank.said
    assert before.items() < kept("cut").items()  # none was written again
    for name in ("summary.csv", "curves.csv", "runs.csv", "tuning.csv"):
        assert Path("cut", name).read_bytes() == Path("whole", name).read_bytes()


def test_the_scheduler_reaches_the_library(kinrank):
    message = kinrank("simulate", "--scheduler", "tcp://127.0.0.1:port", fails=True)
    assert "'tcp://127.0.0.1:port' is not a scheduler's address" in message
