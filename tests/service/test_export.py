import random
import subprocess
import sys

import polars as pl
import pytest
from every import same
from rigs import tallies

import kinrank
from kinrank.cli.export import export


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv", ".jsonl"])
def test_learning_from_the_export_gives_the_services_counts(service, url, suffix, tmp_path, capsys):
    items, rng = ["007", 7, 'a "b", c', -5], random.Random(0)
    service.stock(items, explore=0.5)
    for step in range(40):
        service("PUT", confirm_display=step % 4 == 0)
        ranking = service.rank(user=rng.choice(["ann", 3, None]), k=3)
        for _ in range(rng.randrange(3)):
            service.feedback(ranking, rng.sample(range(3), rng.randrange(2)), seen=rng.randrange(4))
    service.end_windows()
    expected = tallies(service.model())
    service.rank()
    service("POST", "/observations", rewards={"7": 1})
    export(url, tmp_path / f"log{suffix}")
    said = capsys.readouterr()
    assert "Wrote 40 rankings" in said.out
    assert all(words in said.err for words in ("1 open ranking", "1 call(s) to /observations"))
    ranker, log = kinrank.Ranker(items), kinrank.read_log(tmp_path / f"log{suffix}")
    ranker.learn(log)
    assert tallies(ranker) == expected
    assert log.to_polars()["propensity"].null_count() == 0


def test_the_model_is_exported_and_can_start_another_service(service, url, tmp_path, serve):
    service.stock({"A": [1, 0], "B": [0, 1]})
    service.feedback(service.rank(user="ann"), [1])
    command = [sys.executable, "-m", "kinrank", "export", "--db", url, "--model", "--out", "m"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert same(kinrank.load(tmp_path / "m"), service.model())
    assert serve("--model", "m").calls.stats()["users"] == 1


def test_text_stays_text_in_a_spreadsheet(service, url, tmp_path, capsys):
    service.stock(["A"])
    export(url, tmp_path / "empty.csv")
    assert not any(kinrank.Ranker(["A"]).learn(tmp_path / "empty.csv").values())
    service.feedback(service.rank(user="=1+1"))
    export(url, tmp_path / "log.csv")
    assert pl.read_csv(tmp_path / "log.csv")["user"].to_list() == ["'=1+1"]
    assert "Parquet keeps them exact" in capsys.readouterr().err


def test_mistakes_are_named(service, url, tmp_path):
    for arguments, cause in [
        ((url, tmp_path / "log.csv"), "no shelf 'default'"),
        ((url, tmp_path / "log.doc"), "must end in"),
        ((f"sqlite:///{tmp_path}/none.db", tmp_path / "log.csv"), "does not exist"),
        (("shelf.db", tmp_path / "log.csv"), "must look like"),
    ]:
        with pytest.raises(ValueError, match=cause):
            export(*arguments)
    assert not (tmp_path / "none.db").exists()
