from pathlib import Path

import polars as pl


def test_a_quick_run_writes_every_figure_and_judges_every_claim(kinrank, data):
    kinrank("reproduce", "--quick", "--jester", data / "jester/jester-data-1.csv", "--out", "out")
    for name in ("c4ts_figure1", "c4ts_growth", "clustered_figure2", "clustered_figure3"):
        assert Path(f"out/{name}.png").stat().st_size > 10_000
        assert pl.read_csv(f"out/{name}.csv")["regret"].min() >= 0
    settings = pl.read_csv("out/c4ts_figure1_summary.csv").select("dim", "k").unique()
    assert sorted(settings.rows()) == [(20, 4), (20, 6), (20, 8), (40, 4), (40, 6), (40, 8)]
    verdicts = dict(pl.read_csv("out/verdicts.csv").select("claim", "verdict").rows())
    assert len(verdicts) == 17
    assert verdicts["Bernoulli: regret falls as clusters grow"] in ("holds", "undecided")
    assert verdicts["Bernoulli: Thompson beats UCB1"] == "does not hold"


def test_a_file_that_is_not_jester_is_refused_before_any_run(kinrank):
    Path("ratings.csv").write_text("user,item,rating\n1,1,5\n")
    assert "not Jester's table" in kinrank("reproduce", "--jester", "ratings.csv", fails=True)
    assert not Path("results").exists()
