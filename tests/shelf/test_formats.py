"""Files of every released format keep opening, whole. They are never written again.

For a new format, `python tests/shelf/test_formats.py` adds its files.
"""

import json
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

import kinrank
from kinrank.persistence import model_file
from kinrank.policies import POLICIES

FOLDER = Path(__file__).parent / "formats"
USERS = ["ann", 3, "stranger", None]


def facts(ranker, ranking):
    """What a ranker knows, and what it makes of an old ranking and a new table."""
    found = {"clusters": list(ranker.clusters().items())}
    found["known"] = [list(ranker.predict(user).items()) for user in USERS]
    ranker.add_items(pl.DataFrame({"id": ["new"], "price": [2.5], "kind": ["y"]}))
    ranker.feedback(kinrank.Ranking.from_json(ranking), seen=1)
    found["items"] = list(ranker.predict())
    return json.loads(json.dumps(found))


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
def test_an_old_file_opens(version, tmp_path):
    with zipfile.ZipFile(FOLDER / f"version{version}.zip") as archive:
        archive.extractall(tmp_path)
    expectations = json.loads((tmp_path / "facts.json").read_text())
    assert len(expectations) >= 11
    for name, (ranking, expected) in expectations.items():
        found = facts(kinrank.load(tmp_path / name), ranking)
        for ours, theirs in zip(found.pop("known"), expected.pop("known"), strict=True):
            assert dict(ours) == pytest.approx(dict(theirs)), name
        assert found == expected, name


def write_archive():
    sys.path.append(str(Path(__file__).parents[1]))
    from every import play

    table = pl.DataFrame({"id": list("abcde"), "price": [1, 2, 3, 4, 5], "kind": list("xxyyz")})
    items = kinrank.read_items(table, categories="kind")
    policies = {name: kind() for name, kind in POLICIES.items()}
    policies["per-user"] = kinrank.CascadeLinTS(per_user=True)
    grid, expectations = kinrank.PositionBased([1, 0.7, 0.4]), {}
    with zipfile.ZipFile(
        FOLDER / f"version{model_file.VERSION}.zip", "x", zipfile.ZIP_LZMA
    ) as archive:
        for name, policy in policies.items():
            ranker = kinrank.Ranker(
                items, policy, seed=0, click_model=grid, explore=0.1, half_life=50
            )
            play(ranker, 100)
            ranking = ranker.rank("ann", 3).to_json()
            ranker.forget_user("bob")
            ranker.remove_items("b")
            ranker.save(FOLDER / name)
            archive.writestr(name, (FOLDER / name).read_bytes())
            (FOLDER / name).unlink()
            expectations[name] = ranking, facts(ranker, ranking)
        archive.writestr("facts.json", json.dumps(expectations))


if __name__ == "__main__":
    write_archive()
