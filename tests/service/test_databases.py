"""A database of each version opens. Run this file as a script to keep one of a new version."""

import itertools
import tempfile
import time
import types
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from rigs import in_process, tallies

FOLDER = Path(__file__).parent / "databases"
WRITTEN = 1.8e9


def clock_from(start):
    """So that the files never grow older than their retention period."""
    shift = start - time.time()
    clock = types.SimpleNamespace(time=lambda: time.time() + shift)
    return mock.patch("kinrank.service.shelves.transaction.time", clock)


def fill(service):
    """A snapshot with open rankings, and later events of every kind."""
    service.stock(["A", "B", "D"], explore=0.25)
    service.feedback(service.rank(user="ann", candidates=["A"], ranking_id="first"), [0])
    service.end_windows()
    service.rank(user="bob", candidates=["A"])
    service("DELETE", "/users/nobody")  # which writes a snapshot
    service.end_windows()
    service("PUT", "/items", items=["C"])
    service("DELETE", "/items/D")
    service("POST", "/observations", user="ann", rewards={"B": 1})
    service.feedback(service.rank(candidates=["C"], ranking_id="open"))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def test_an_old_database_opens(path, tmp_path):
    zipfile.ZipFile(path).extractall(tmp_path)
    with clock_from(WRITTEN + 100), in_process(f"sqlite:///{tmp_path / 'shelf.db'}") as service:
        assert service("GET")["explore"] == 0.25
        assert (service.stats()["rankings"], service.stats()["open"]) == (3, 1)
        assert tallies(service.model()) == {"A": (2, 1), "B": (1, 1), "C": (1, 0)}
        assert service.feedback({"ranking_id": "first", "items": ["A"]}, [0]) == "duplicate"
        assert service.feedback({"ranking_id": "open", "items": ["C"]}, [0]) == "accepted"
        assert tallies(service.model())["C"] == (1, 1)


if __name__ == "__main__":
    names = (FOLDER / f"version{number}.zip" for number in itertools.count(1))
    with tempfile.TemporaryDirectory() as scratch:
        with clock_from(WRITTEN), in_process(f"sqlite:///{scratch}/shelf.db") as service:
            fill(service)
        new = next(name for name in names if not name.exists())
        with zipfile.ZipFile(new, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.write(Path(scratch, "shelf.db"), "shelf.db")
