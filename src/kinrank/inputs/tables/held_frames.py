"""Keeps the checked frames of a log until they are read once more."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

# The first frames stay in memory, and the next go to disk. After those, the disk matters more than
# time, so the rest are compressed.
MEMORY_BYTES, UNCOMPRESSED_BYTES = 100_000_000, 600_000_000


class HeldFrames:
    def __init__(self, folder: Path) -> None:
        self._folder, self._bytes = folder, 0.0
        self._frames: deque[pl.DataFrame | Path] = deque()

    def add(self, frame: pl.DataFrame) -> None:
        self._bytes += frame.estimated_size()
        if self._bytes <= MEMORY_BYTES:
            self._frames.append(frame)
            return
        path, is_large = (
            self._folder / f"{len(self._frames)}.arrow",
            self._bytes > UNCOMPRESSED_BYTES,
        )
        frame.write_ipc(path, compression="lz4" if is_large else "uncompressed")
        self._frames.append(path)

    def take(self) -> Iterator[pl.DataFrame]:
        """The frames in order. Each is let go as it is given."""
        while self._frames:
            held = self._frames.popleft()
            yield _read_and_deleted(held) if isinstance(held, Path) else held


def _read_and_deleted(path: Path) -> pl.DataFrame:
    with pa.OSFile(str(path)) as file:
        frame = pl.DataFrame(pa.ipc.open_file(file).read_all())
    path.unlink()
    return frame
