"""Hands lists between Python and an engine.

Each NumPy call costs about a tenth of ranking 200 items. So a list crosses on one *sheet* of bytes,
which Python packs or unpacks in one call and a kernel deals out.
"""

import functools
import struct
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from kinrank.core.engine import NONE_EXCLUDED, Engine
from kinrank.kernels.arrays import Floats, Ints, span, tail
from kinrank.kernels.compiler.jit import direct, kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import CandidateSet

ALL_OBSERVED = -1  # in place of the slots displayed, where the rewards are not a list's clicks


class _Layouts(dict[int, struct.Struct]):
    """For each length of list: a column of integers, more columns, and the vectors as bytes."""

    def __init__(self, cells: int, code: str, dim: int) -> None:
        self._parts = cells, code, dim

    def __missing__(self, count: int) -> struct.Struct:
        cells, code, dim = self._parts
        layout = struct.Struct(f"{count}q{cells * count}{code}{8 * count * dim}s")
        return self.setdefault(count, layout) if count <= 1000 else layout


class Desk:
    """`dim` features travel with each item: none where the policy ignores them."""

    def __init__(self, engine: Engine, dim: int) -> None:
        self.dim = dim
        self._ranked, self._rewarded = _Layouts(2, "d", dim), _Layouts(1, "d", dim)
        self._unrewarded = _Layouts(8, "x", dim)
        self._sheet = Sheet(engine=engine, dim=dim, ints=np.zeros(0, np.int64), floats=np.zeros(0))
        self._reserve(1)

    def _reserve(self, slots: int) -> None:
        self._sheet.engine.seen.reserve(slots)
        self._bytes = bytearray(self._ranked[slots].size)
        self._sheet.ints = np.frombuffer(self._bytes, np.int64)
        self._sheet.floats = np.frombuffer(self._bytes)
        self._floats, self._slots = memoryview(self._bytes).cast("d"), slots

    def rank(
        self, user: int, offer: CandidateSet, k: int, excluded: Ints, by_position: bool
    ) -> tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...], bytes]:
        """The chosen items' rows or positions, scores, propensities and vectors."""
        if k > self._slots and (k := min(k, offer.count)) > self._slots:
            self._reserve(k)
        count = self._rank(user, offer, k, excluded, by_position)
        cells: Any = self._ranked[count].unpack_from(self._bytes)
        return cells[:count], cells[count : 2 * count], cells[2 * count : -1], cells[-1]

    def best(self, user: int, offer: CandidateSet) -> int:
        """The row of the one item chosen."""
        self._rank(user, offer, 1, NONE_EXCLUDED, False)
        return self._sheet.ints.item(0)

    def write(self, rows: Collection[int], rewards: Collection[float], vectors: bytes) -> None:
        """Put down a round, for `learn` or `deal`."""
        if len(rows) > self._slots:
            self._reserve(len(rows))
        self._rewarded[len(rows)].pack_into(self._bytes, 0, *rows, *rewards, vectors)

    def learn_list(self, user: int, rows: tuple[int, ...], vectors: bytes, click: int) -> None:
        """Learn a list that `rank` made, shown whole, with a click in one slot or in −1."""
        count = len(rows)
        self._unrewarded[count].pack_into(self._bytes, 0, *rows, vectors)
        if click >= 0:
            self._floats[count + click] = 1.0
        self.learn(user, count, count)

    def deal(self, count: int) -> None:
        self._sheet.deal(count)

    @functools.cached_property
    def learn(self) -> Callable[[int, int, int], None]:
        return direct(self._sheet.learn, 0, 0, 0)

    @functools.cached_property
    def _rank(self) -> Callable[..., int]:
        return direct(self._sheet.rank, 0, CandidateSet.empty(0), 0, NONE_EXCLUDED, False)


class Sheet(Struct):
    engine: Engine
    dim: int
    ints: Ints
    floats: Floats  # the same bytes

    @kernel
    def rank(
        self, user: int, offer: CandidateSet, k: int, excluded: Ints, by_position: bool
    ) -> int:
        engine, seen = self.engine, self.engine.seen
        count = engine.rank(user, offer, min(k, offer.count), excluded) if k * offer.count else 0
        for slot in range(count):
            self.ints[slot] = engine.chosen[slot] if by_position else seen.rows[slot]
            self.floats[count + slot] = engine.chosen_scores[slot]
            self.floats[2 * count + slot] = engine.propensities[slot]
            vector = tail(self.floats, 3 * count + slot * self.dim)
            for i in span(0, self.dim):
                vector[i] = seen.vectors[slot, i]
        return count

    @kernel
    def deal(self, count: int) -> None:
        """Put the round in the engine's `seen`, with every item looked at for certain."""
        seen = self.engine.seen
        seen.count = count
        for slot in range(count):
            seen.rows[slot], seen.rewards[slot] = self.ints[slot], self.floats[count + slot]
            seen.exposures[slot] = 1.0
            vector = tail(self.floats, 2 * count + slot * self.dim)
            for i in span(0, self.dim):
                seen.vectors[slot, i] = vector[i]

    @kernel
    def learn(self, user: int, count: int, displayed: int) -> None:
        self.deal(count)
        if displayed != ALL_OBSERVED:
            self.engine.read_clicks(displayed)
        self.engine.learn(user)
