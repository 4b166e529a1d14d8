"""A part of a click log, and how it is cleaned and learned."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from kinrank.core.catalog import Catalog
from kinrank.core.click_models import exposure
from kinrank.core.earnings import Earnings
from kinrank.core.engine import Engine
from kinrank.core.fingerprints import Fingerprints
from kinrank.core.users import NOBODY, Users
from kinrank.inputs.cells.contexts import tokens_of
from kinrank.inputs.cells.values import factorise
from kinrank.inputs.tables.context_columns import CONTEXT
from kinrank.inputs.tables.shelf_columns import BASE_RANK, EARNED
from kinrank.kernels.arrays import Flags, Floats, Ints, grown
from kinrank.kernels.candidates import UNLISTED, CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.visit import Contexts, Visit


class LogBatch:
    """Whole rankings of a log. Making one needs no model, so it can overlap with learning."""

    def __init__(self, frame: pl.DataFrame, fields: Sequence[str]) -> None:
        """`fields` names the fields of the frame's packed context, if it has one."""
        self._frame = frame
        self._items, codes = factorise(frame["item"])
        self.rows = Rows.of(frame, codes, len(self._items), fields)
        starts = self.rows.starts
        self._visitors: list[Any] = [None]
        self._visits = np.zeros_like(self.rows.lengths)
        if "user" in frame.columns:
            self._visitors, self._visits = factorise(frame["user"].gather(starts[:-1]))
        clicks = frame["clicked"].arg_true().to_numpy()
        self._first_clicks = clicks[np.diff(starts.searchsorted(clicks, "right"), prepend=0) > 0]

    def note_clicks(self, fingerprints: Fingerprints) -> None:
        rows, positions, items = self._first_clicks, self._frame["position"], self._frame["item"]
        ids = self._frame.get_column("ranking_id", default=None)
        done = 0
        while (done := done + fingerprints.skip(len(rows) - done)) < len(rows):
            row, done = int(rows[done]), done + 1
            click = "" if ids is None else ids[row], positions[row] - 1, items[row]
            fingerprints.note(fingerprints.count, click)

    def learn(self, catalog: Catalog, users: Users, engine: Engine, earnings: Earnings) -> None:
        rows = self.rows
        listed = np.array([catalog.index.rows.get(str(item), UNLISTED) for item in self._items])
        rows.positions = np.where(listed == UNLISTED, UNLISTED, catalog.positions[listed])
        rows.examine(engine.weights)
        rankings = np.flatnonzero(rows.lengths)
        numbers, dropped = users.get_or_create(self._visitors, self._visits[rankings])
        engine.observations.reserve(int(rows.lengths.max()))
        if rows.base_ranks.size:
            engine.visit.base_ranks = grown(engine.visit.base_ranks, int(rows.lengths.max()))
        done = 0
        while done < len(rankings):
            engine.make_room()
            done += rows.learn(
                engine, catalog.candidates, rankings[done:], numbers[done:], dropped[done:]
            )
        engine.visit.has_base_ranks = 0  # or the next request would inherit the last ranking's
        if rows.amounts.size:
            clicks = np.flatnonzero((rows.clicked > 0) & (rows.exposures > 0))
            rounds = rows.starts.searchsorted(clicks, "right") - 1
            items, amounts = listed[rows.codes[clicks]], rows.amounts[clicks]
            earnings.apply(earnings.plan_clicks(items, amounts, rounds, rows.log_decays[rounds]))

    def unknown_items(self, most: int) -> list[Any]:
        """After learning: some of the items that the catalogue lacks."""
        return [self._items[c] for c in np.flatnonzero(self.rows.positions == UNLISTED)[:most]]


class Rows(Struct):
    """Whole rankings, each with its rows in order of position."""

    starts: Ints  # (rankings + 1,)
    slots: Ints  # (rows,) from 0
    codes: Ints  # (rows,) items, numbered within the batch
    clicked: Flags  # (rows,)
    displayed: Flags  # (rows,)
    amounts: Floats  # (rows,) what each earned, or empty if the log does not say
    base_ranks: Floats  # (rows,) with 0 for none, or empty if the log has none
    log_decays: Floats  # (rankings,) the engine's, as each came to be learned
    positions: Ints  # (codes,) among the catalogue's candidates, or `UNLISTED`
    latest: Ints  # (codes,) the last row of each that was kept
    exposures: Floats  # (rows,) 0 where a row teaches nothing
    lengths: Ints  # (rankings,) how many rows of each do teach
    contexts: Contexts  # the distinct ones
    context_codes: Ints  # (rankings,) places among those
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
    def of(cls, frame: pl.DataFrame, codes: Ints, items: int, fields: Sequence[str]) -> Self:
        starts = np.append(np.flatnonzero(frame["first"].to_numpy()), frame.height)
        displayed = frame["seen"] if "seen" in frame.columns else np.ones(frame.height)
        tokens, context_codes = [b""], np.zeros(len(starts) - 1, np.int64)
        if fields:
            distinct, context_codes = factorise(frame[CONTEXT].gather(starts[:-1]))
            tokens = tokens_of(fields, pl.Series(distinct, dtype=pl.String))
        return cls(
            starts=starts,
            slots=frame["position"].to_numpy().astype(np.int64) - 1,
            codes=codes,
            clicked=np.array(frame["clicked"], np.uint8),
            displayed=np.array(displayed, np.uint8),
            amounts=_numbers(frame, EARNED),
            base_ranks=_numbers(frame, BASE_RANK),
            log_decays=np.zeros(len(starts) - 1),
            positions=np.zeros(items, np.int64),
            latest=np.full(items, -1),
            exposures=np.zeros(frame.height),
            lengths=np.zeros(len(starts) - 1, np.int64),
            contexts=Contexts.of(tokens),
            context_codes=context_codes,
        )

    @kernel
    def examine(self, weights: Floats) -> None:
        """Set faulty rows aside, and give the rest their exposures."""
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
                    self.clicks += int(self.clicked[row])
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
                if self.amounts.size:
                    self.amounts[first] = max(self.amounts[first], self.amounts[row])
                if self.base_ranks.size and self.base_ranks[first] == 0:
                    self.base_ranks[first] = self.base_ranks[row]
                if self.slots[row] == self.slots[row - 1]:
                    self.repeated_rows += 1
                else:
                    self.repeated_items += 1

    @kernel
    def learn(
        self, engine: Engine, candidates: CandidateSet, rankings: Ints, users: Ints, dropped: Ints
    ) -> int:
        """Learn rankings until the engine needs more room, and count them."""
        observations = engine.observations
        for i in range(rankings.size):
            if not engine.has_room():
                return i
            observations.count = 0
            for row in range(self.starts[rankings[i]], self.starts[rankings[i] + 1]):
                if self.exposures[row] > 0:
                    position = self.positions[self.codes[row]]
                    observations.append(
                        candidates, position, self.exposures[row], float(self.clicked[row])
                    )
            # An empty context is given too, or else the last call's would still apply.
            self.contexts.give(self.context_codes[rankings[i]], engine.visit)
            if self.base_ranks.size:
                self._give_base_ranks(rankings[i], engine.visit)
            self.log_decays[rankings[i]] = engine.log_decay
            engine.learn(users[i])
            if dropped[i] != NOBODY:
                engine.forget(dropped[i], True)
        return int(rankings.size)

    @kernel
    def _give_base_ranks(self, ranking: int, visit: Visit) -> None:
        slot = 0
        for row in range(self.starts[ranking], self.starts[ranking + 1]):
            if self.base_ranks[row] > 0:
                visit.has_base_ranks = 1
            if self.exposures[row] > 0:
                visit.base_ranks[slot] = self.base_ranks[row]
                slot += 1


def _numbers(frame: pl.DataFrame, name: str) -> Floats:
    return np.array(frame[name].fill_null(0) if name in frame.columns else (), np.float64)
