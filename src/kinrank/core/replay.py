"""Learning from a click log, a batch at a time."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import polars as pl

from kinrank.core.click_models import exposure
from kinrank.core.engine import Engine
from kinrank.core.fingerprints import Fingerprints
from kinrank.inputs.tables.log import read_log
from kinrank.kernels.arrays import Flags, Floats, Ints
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import UNLISTED, CandidateSet
from kinrank.persistence.model_file import State

USED = ("rankings", "rows", "examined", "clicks")
SET_ASIDE = {
    "unknown_items": "of items that are not in the catalogue",
    "repeated_rows": "that repeat another of their ranking",
    "repeated_items": "of items that stand higher in the same ranking",
    "clashing_rows": "of rankings with two items in one position",
    "beyond_weights": "in positions that have no weight",
}
_LACKING = {"ranking_id": "each row counts as a list of one", "user": "every visitor is anonymous"}


def replay(log: Any, state: State, lock: threading.Lock) -> dict[str, int]:
    """One batch is learned while the next is read. Other threads get the lock between them."""
    counts, log = dict.fromkeys([*USED, *SET_ASIDE], 0), read_log(log)
    unknown: list[Any] = []  # a few examples
    for column, effect in _LACKING.items():
        if log.ignored and column not in log.columns:
            warnings.warn(
                f"the log has no {column} column, so {effect}. If it is one of "
                f"{', '.join(log.ignored[:10])}, name it: columns={{'{column}': …}} in read_log, "
                f"or --columns {column}=… on the command line.",
                stacklevel=3,
            )

    def learn(batch: Batch, items: list[Any], visitors: list[Any], visits: Ints) -> None:
        _, catalog, users, engine, _ = state
        with lock:
            rows = np.array([catalog.index.rows.get(str(item), UNLISTED) for item in items])
            batch.positions = np.where(rows == UNLISTED, UNLISTED, catalog.positions[rows])
            unknown.extend(items[code] for code in np.flatnonzero(rows < 0)[: 3 - len(unknown)])
            batch.examine(engine.weights)
            taught = np.flatnonzero(batch.lengths)
            numbers = users.admit_many(visitors, visits[taught])
            engine.seen.reserve(int(batch.lengths.max()))
            batch.teach(engine, catalog.offer, taught, numbers)
        for name in counts:
            counts[name] += getattr(batch, name)

    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(lambda: None)
        for frame in log._batches():
            items, codes = coded(frame["item"])
            batch = Batch.of(frame, codes, len(items))
            visitors, visits = [None], np.zeros_like(batch.lengths)
            if "user" in frame.columns:
                visitors, visits = coded(frame["user"].gather(batch.starts[:-1]))
            learning.result()
            with lock:
                _note_clicks(state.fingerprints, frame, batch.starts)
            learning = pool.submit(learn, batch, items, visitors, visits)
        learning.result()
    if counts["unknown_items"] > counts["rows"]:
        examples = ", ".join(map(repr, dict.fromkeys(unknown)))
        message = f"most of the log's items are not in the catalogue, such as {examples}"
        warnings.warn(message, stacklevel=3)
    return counts


def _note_clicks(fingerprints: Fingerprints, frame: pl.DataFrame, starts: Ints) -> None:
    rows = frame["clicked"].arg_true().to_numpy()
    rows = rows[np.diff(starts.searchsorted(rows, "right"), prepend=0) > 0]
    positions, items = frame["position"], frame["item"]
    ids = frame.get_column("ranking_id", default=None)
    done = 0
    while (done := done + fingerprints.skip(len(rows) - done)) < len(rows):
        row, done = int(rows[done]), done + 1
        fingerprints.note("" if ids is None else ids[row], positions[row] - 1, items[row])


def coded(ids: pl.Series) -> tuple[list[Any], Ints]:
    """The distinct ids in order of appearance, and each row's place among them."""
    distinct = ids.unique(maintain_order=True)
    places = pl.Series(np.arange(len(distinct)))
    codes = ids.replace_strict(distinct, places, return_dtype=pl.Int64)
    return distinct.to_list(), np.array(codes, np.int64)


class Batch(Struct):
    """Whole rankings, each with its rows in order of position."""

    starts: Ints  # (rankings + 1,)
    slots: Ints  # (rows,) from 0
    codes: Ints  # (rows,) items, numbered within the batch
    clicked: Flags  # (rows,)
    displayed: Flags  # (rows,)
    positions: Ints  # (codes,) in the catalogue's offer, or `UNLISTED`
    latest: Ints  # (codes,) the last row of each that was kept
    exposures: Floats  # (rows,) 0 where a row teaches nothing
    lengths: Ints  # (rankings,) how many rows of each do teach
    rankings: int = 0
    rows: int = 0
    examined: int = 0
    clicks: int = 0
    unknown_items: int = 0
    repeated_rows: int = 0
    repeated_items: int = 0
    clashing_rows: int = 0
    beyond_weights: int = 0

    @classmethod
    def of(cls, frame: pl.DataFrame, codes: Ints, items: int) -> Self:
        starts = np.append(np.flatnonzero(frame["first"].to_numpy()), frame.height)
        displayed = frame["seen"] if "seen" in frame.columns else np.ones(frame.height)
        return cls(
            starts=starts,
            slots=frame["position"].to_numpy().astype(np.int64) - 1,
            codes=codes,
            clicked=np.array(frame["clicked"], np.uint8),
            displayed=np.array(displayed, np.uint8),
            positions=np.zeros(items, np.int64),
            latest=np.full(items, -1),
            exposures=np.zeros(frame.height),
            lengths=np.zeros(len(starts) - 1, np.int64),
        )

    @kernel
    def examine(self, weights: Floats) -> None:
        """Set dirty rows aside, and give the rest their exposures."""
        for ranking in range(self.lengths.size):
            start, stop = self.starts[ranking], self.starts[ranking + 1]
            last_click, clash = 0, False
            for row in range(start, stop):
                # A click on an item that is set aside still shows how far the user read.
                if self.clicked[row]:
                    last_click = self.slots[row] + 1
                if row > start and self.slots[row] == self.slots[row - 1]:
                    clash |= self.codes[row] != self.codes[row - 1]
            if clash:
                self.clashing_rows += stop - start
                continue
            self._keep_clean_rows(start, stop, weights.size)
            for row in range(start, stop):
                if self.latest[self.codes[row]] == row:
                    chance = exposure(weights, self.slots[row], last_click, self.displayed[row] > 0)
                    self.exposures[row] = chance
                    self.lengths[ranking] += chance > 0
                    self.clicks += self.clicked[row]
                    self.rows += 1
            self.examined += self.lengths[ranking]
            self.rankings += self.lengths[ranking] > 0

    @kernel
    def _keep_clean_rows(self, start: int, stop: int, most_slots: int) -> None:
        for row in range(start, stop):
            first = self.latest[self.codes[row]]
            if self.positions[self.codes[row]] == UNLISTED:
                self.unknown_items += 1
            elif self.slots[row] >= most_slots > 0:
                self.beyond_weights += 1
            elif first < start:
                self.latest[self.codes[row]] = row
            else:
                # Logs often have one row for the display and another for the click.
                self.clicked[first] |= self.clicked[row]
                self.displayed[first] |= self.displayed[row]
                if self.slots[row] == self.slots[row - 1]:
                    self.repeated_rows += 1
                else:
                    self.repeated_items += 1

    @kernel
    def teach(self, engine: Engine, offer: CandidateSet, rankings: Ints, users: Ints) -> None:
        seen = engine.seen
        for i in range(rankings.size):
            seen.count = 0
            for row in range(self.starts[rankings[i]], self.starts[rankings[i] + 1]):
                if self.exposures[row] > 0:
                    position = self.positions[self.codes[row]]
                    seen.append(offer, position, self.exposures[row], float(self.clicked[row]))
            engine.learn(users[i])
