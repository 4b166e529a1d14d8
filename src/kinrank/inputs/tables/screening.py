"""A quick test that every ranking in a log has one user, one timestamp and not too many rows.

Nearly every log passes, and so avoids an exact check by GROUP BY, which costs more than the sort.
"""

from pathlib import Path

import numpy as np
import polars as pl

MAX_RANKING_ROWS = 10_000

_BUCKETS = 32


class Screen:
    """Keeps two hashes of each row on disk, in buckets that each hold whole rankings."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, frame: pl.DataFrame) -> None:
        if "ranking_id" not in frame.columns:
            return
        shared = [name for name in ("ranking_id", "user", "timestamp") if name in frame.columns]
        hashes = np.column_stack([frame["ranking_id"].hash(), frame[shared].hash_rows()])
        buckets = (hashes[:, 0] % _BUCKETS).astype(np.uint8)
        ends = np.bincount(buckets).cumsum()
        parts = np.split(hashes.take(buckets.argsort(kind="stable"), axis=0), ends)
        for bucket, part in enumerate(parts):
            if part.size:
                with (self._folder / f"{bucket}.hashes").open("ab") as file:
                    file.write(part.data)

    def passes(self) -> bool:
        for path in self._folder.glob("*.hashes"):
            rankings, details = np.fromfile(path, np.uint64).reshape(-1, 2).T
            lengths = np.unique(rankings, return_counts=True)[1]
            variants = len(np.unique(details, return_counts=True)[1])
            if variants > len(lengths) or lengths.max() > MAX_RANKING_ROWS:
                return False
        return True
