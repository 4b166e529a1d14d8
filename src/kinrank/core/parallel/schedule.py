"""Cuts a log into intervals, after each of which the parts are merged.

Every part corrects the shared weights' errors as if it were alone, so a sum of large corrections
overshoots. An interval is therefore a small share of what the model has already learned from. That
also leaves the items' vectors no time to turn in different directions in different parts.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from kinrank.core.parallel.risks import Risks, Sample

# An interval has at most this share of the rankings before it, and of the half-life.
SHARE = 1 / 4
# An error that is corrected more than this many times over grows with every merge. Each part
# corrects it at most once, so with this many parts no error grows.
LARGEST_CORRECTION = 2
# A shorter interval is not worth a merge, so the ranker learns these rankings by itself.
LEAST_RANKINGS = 10_000
# No value of the context may suddenly have more rankings than this in a divided interval.
SUDDEN_RANKINGS = 5000
# Memory is bounded by these. The first is for each part.
PART_ROWS, MOST_ROWS = 400_000, 8_000_000


def intervals(
    frames: Iterable[pl.DataFrame], parts: int, half_life: float | None, risks: Risks | None = None
) -> Iterator[tuple[pl.DataFrame, int]]:
    """Each interval's rows, and its number of parts. Where the frames end makes no difference.

    A model whose merge is exact has no `risks`.
    """
    queue, done, count = _Queue(frames, min(parts * PART_ROWS, MOST_ROWS)), 0, 0
    while queue.has_rankings():
        # Doubling at most saves trying, again and again, lengths that are far too long.
        count, own_parts = min(int(SHARE * min(done, half_life or math.inf)), 2 * count), parts
        if count < LEAST_RANKINGS:
            count, own_parts = math.ceil(LEAST_RANKINGS / SHARE), 1
        if risks:
            count, own_parts, sample = _safest(queue, count, own_parts, risks)
            risks.note(sample)
        frame = queue.take(count)
        yield frame, own_parts
        done += _rankings(frame)


def _safest(queue: "_Queue", count: int, parts: int, risks: Risks) -> tuple[int, int, Sample]:
    """Halve an interval until it is safe to divide. If the shortest is not, use fewer parts."""
    while True:
        sample, safe_parts = risks.sample(queue.peek(count)), parts
        if risks.sudden_rankings(sample) > SUDDEN_RANKINGS:
            safe_parts = 1
        elif risks.overshoot(sample) > LARGEST_CORRECTION:
            safe_parts = min(parts, LARGEST_CORRECTION)
        else:
            return count, parts, sample
        if parts == 1 or count < 2 * LEAST_RANKINGS:
            return count, safe_parts, sample
        count //= 2


class _Queue:
    """The rankings that are still to be learned. It reads only as far as it is asked to."""

    def __init__(self, frames: Iterable[pl.DataFrame], most_rows: int) -> None:
        self._frames, self._most_rows = iter(frames), most_rows
        self._read: list[pl.DataFrame] = []
        self._rankings = self._rows = 0  # that have been read, and not taken

    def has_rankings(self) -> bool:
        self._read_beyond(0)
        return self._rankings > 0

    def peek(self, count: int) -> pl.DataFrame:
        """The next rankings: as many of `count` as there are and as fit, but at least one."""
        self._read_beyond(count)
        joined = pl.concat(self._read)
        bounds = np.append(joined["first"].arg_true().to_numpy(), self._rows)
        fitting = int(bounds.searchsorted(self._most_rows, "right")) - 1
        return joined[: int(bounds[max(1, min(count, fitting))])]

    def take(self, count: int) -> pl.DataFrame:
        frame = self.peek(count)
        self._read = [pl.concat(self._read)[frame.height :]]
        self._rankings -= _rankings(frame)
        self._rows -= frame.height
        return frame

    def _read_beyond(self, count: int) -> None:
        """A ranking is known to be whole once the next has begun."""
        while self._rankings <= count and (self._rows <= self._most_rows or self._rankings <= 1):
            if (frame := next(self._frames, None)) is None:
                return
            self._read.append(frame)
            self._rankings += _rankings(frame)
            self._rows += frame.height


def _rankings(frame: pl.DataFrame) -> int:
    return int(frame["first"].sum())
