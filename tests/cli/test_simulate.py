import runpy
from pathlib import Path

import polars as pl
import pytest

from kinrank import UCB1, Thompson, simulate, worlds

EXPERIMENT = """
rounds = 300
runs = 3
seed = 7
[world]
type = "arms"
means = [0.2, 0.5, 0.7]
clusters = [[0, 1]]
[policies.Thompson]
prior = [1, 2]
[policies."=[bold]greedy"]
type = "UCB1"
c = 0
"""


def test_an_experiment_gives_what_the_library_gives(kinrank):
    Path("arms.toml").write_text(EXPERIMENT, "utf-8-sig")
    printed = kinrank("simulate", "arms.toml", "--out", "a/b", "--runs", 4)
    policies = {"t": Thompson((1, 2)), "u": UCB1(0)}
    expected = simulate(worlds.Arms([0.2, 0.5, 0.7], [[0, 1]]), policies, 300, runs=4, seed=7)
    summary = pl.read_csv("a/b/summary.csv")
    assert summary["regret"].to_list() == pytest.approx(expected.summary()["regret"].to_list())
    assert summary["policy"].to_list() == ["Thompson", "'=[bold]greedy"]
    assert "=[bold]greedy" in printed
    assert Path("a/b/comparison.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("round = 5", "unknown setting 'round'"),
        ("rounds = ", "e.toml: Invalid value"),
        ("rounds = 'many'", "rounds must be a whole number"),
        ("world = 'LowClick'", "world must be a table"),
        ("[world]\ntype = 'Mars'", "type must be one of Arms"),
        ("[world]\ntype = 'Ratings'", "needs a value for source"),
        ("[world]\ntype = 'Ratings'\nsource = 'gone.csv'", "gone.csv does not exist"),
        ("[policies.C4TS]\nridge = 0", "[policies.C4TS] ridge must be"),
        ("[policies.C4TS]\nalpha = 1", "takes ridge, exploration, split, radius"),
    ],
)
def test_a_mistake_in_an_experiment_is_one_message(kinrank, text, cause):
    Path("e.toml").write_text(text)
    assert cause in kinrank("simulate", "e.toml", fails=True)


def test_a_missing_experiment_is_named(kinrank):
    assert "gone.toml: No such file" in kinrank("simulate", "gone.toml", fails=True)


def test_movielens_runs_as_it_is_downloaded(kinrank, data):
    kinrank("simulate", "--ratings", data / "ml-latest-small/ratings.csv", "--runs", 2)
    rates = dict(pl.read_csv("results/summary.csv").select("policy", "click_rate").rows())
    assert rates["C4-TS"] > 2 * rates["Random"]


def test_open_traffic_runs_on_kuairecs_files_and_resumes(kinrank, data):
    folder = data / "kuairec"
    files = ["--visitors", folder / "likes.csv", "--items", folder / "items.csv"]
    arguments = ["simulate", *files, "--users", folder / "users.csv", "--rounds", 1500, "--runs", 1]
    printed = kinrank(*arguments)
    names = {"FactorTS", "Most popular", "Most popular by segment", "MixtureTS"}
    assert set(pl.read_csv("results/visits.csv")["policy"]) == names
    assert "'Most popular by segment' has by=" in printed
    summary = Path("results/summary.csv").read_text()
    assert kinrank(*arguments) == printed
    assert "Reusing" in kinrank.said
    assert Path("results/summary.csv").read_text() == summary


def test_the_made_up_shop_is_a_world(kinrank):
    runpy.run_path(Path(__file__).parents[2] / "examples/made_up_shop.py")["write_shop"](Path())
    files = "--visitors", "likes.csv", "--items", "items.csv", "--users", "users.csv"
    kinrank("simulate", *files, "--lists", 10, "--chance", 0.5, "--rounds", 50)
    assert "features=6, attributes=2, lists=10, chance=0.5" in kinrank.said


def test_the_options_of_open_traffic_need_its_likes(kinrank):
    assert "Give --visitors too" in kinrank("simulate", "--lists", 3, fails=True)


def test_the_columns_of_likes_and_items_can_be_named(kinrank):
    Path("likes.csv").write_text("who,sku,stars\n1,a,5\n1,b,3\n2,b,4\n2,gone,5\n")
    Path("items.csv").write_text("code,price,kind\na,,x\nb,2,y\n")
    likes = "--visitors", "likes.csv", "--columns", "user=who,item=sku,rating=stars"
    items = "--items", "items.csv", "--id", "code", "--features", "", "--categories", "kind"
    kinrank("simulate", *likes, "--threshold", 3, *items, "--rounds", 20, "--runs", 1)
    assert "people=2, items=2, likes=2, features=2" in kinrank.said
    assert "lacks 1 of the liked items, such as ['gone']" in kinrank.said
