"""Cuts a log into intervals, after each of which the parts are merged.

Every part corrects the shared weights' errors as if it were alone, so a sum of large corrections
overshoots. An interval is therefore a small share of what the model has already learned from. That
also leaves the items' vectors no time to turn in different directions in different parts.
"""

import math
from collections.abc import Iterable, Iterator

import polars as pl

# An interval has at most this share of the rankings before it, and of the half-life.
SHARE = 1 / 4
# A shorter one is not worth a merge, so the ranker learns these rankings by itself.
LEAST_RANKINGS = 10_000
# Memory is bounded by these. The first is for each part.
PART_ROWS, MOST_ROWS = 400_000, 8_000_000


def intervals(
    frames: Iterable[pl.DataFrame], parts: int, half_life: float | None
) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Each interval's rows, and whether to divide it. Where the frames end makes no difference."""
    most_rows, done = min(parts * PART_ROWS, MOST_ROWS), 0
    pending: list[pl.DataFrame] = []
    rankings = rows = 0  # that are pending

    def allowed() -> int:
        return int(SHARE * min(done, half_life or math.inf))

    def wanted() -> int:
        return allowed() if allowed() >= LEAST_RANKINGS else math.ceil(LEAST_RANKINGS / SHARE)

    for frame in frames:
        pending.append(frame)
        rankings, rows = rankings + int(frame["first"].sum()), rows + frame.height
        while rankings > wanted() or (rows > most_rows and rankings > 1):
            joined = pl.concat(pending)
            starts = joined["first"].arg_true().to_numpy()
            fitting = rankings if rows <= most_rows else starts.searchsorted(most_rows, "right") - 1
            count = max(1, min(wanted(), int(fitting)))
            end = int(starts[count])
            yield joined[:end], allowed() >= LEAST_RANKINGS
            pending, rankings, rows, done = (
                [joined[end:]],
                rankings - count,
                rows - end,
                done + count,
            )
    if pending:
        yield pl.concat(pending), allowed() >= LEAST_RANKINGS
