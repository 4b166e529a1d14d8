"""The items that a ranker knows."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from kinrank.inputs import checks
from kinrank.inputs.ids import Id, IdIndex
from kinrank.inputs.items import Listing, Reading, parse_items
from kinrank.kernels.arrays import Floats, Ints, grown
from kinrank.kernels.items import CandidateSet

FAR = 20  # times a feature's range so far
ENOUGH = 10  # items, to speak of a range


class Catalog:
    """An item keeps its row for good, so that late feedback and a return both find its record.

    The offer has the live items first. Removed ones lie past its `count`.
    """

    def __init__(self, dim: int, reading: Reading | None) -> None:
        self.dim = dim
        self.reading = reading  # how the first items were read, if they came from a table
        self.index = IdIndex()
        self.offer = CandidateSet.empty(dim)
        self.positions: Ints = np.zeros(0, np.int64)  # in the offer, by row
        self.lowest, self.highest = np.full(dim, np.inf), np.full(dim, -np.inf)
        self.text: dict[int, dict[str, str]] = {}  # for display, by row

    @classmethod
    def of(cls, listing: Listing) -> Self:
        catalog = cls(listing.vectors.shape[1], listing.reading)
        catalog.add(listing)
        return catalog

    def row(self, field: str, value: object) -> int:
        row = self.index.find(field, value)
        if row is None:
            raise ValueError(f"{field} has the unknown item {checks.show(value)}")
        return row

    def rows(self, field: str, values: Iterable[object]) -> Ints:
        """The items' rows, without repeats."""
        return np.array(list({self.row(field, value): None for value in values}), np.int64)

    def vector_bytes(self, rows: list[int] | Ints) -> bytes:
        """The items' features, as a `Ranking` carries them."""
        return self.offer.vectors.take(self.positions.take(rows), 0)[:, : self.dim].tobytes()

    def live_positions(self, rows: Ints) -> Ints:
        positions = self.positions[rows]
        return positions[positions < self.offer.count]

    def live_ids(self) -> list[Id]:
        """In the order of the offer."""
        ids = self.index.ids
        return [ids[row] for row in self.offer.rows[: self.offer.count].tolist()]

    def title(self, item: Id) -> str:
        """The item's `title` or `name`, or else its first column of text, if it has any."""
        cells = self.text.get(self.row("item", item), {})
        best = min(
            cells, key=lambda name: name.strip().lower() not in ("title", "name"), default=""
        )
        return cells.get(best, "")

    def parse(self, items: Any) -> Listing:
        """More items, checked against these."""
        listing = parse_items("items", items, self.reading)
        self.check_dim("items", listing.ids, listing.vectors)
        if listing.ids and len(self.index) >= ENOUGH:
            self._warn_of_outliers(listing)
        if listing.reading and isinstance(self.index.ids[0], str):
            # A file whose ids happen all to be digits must not mix integers in with text.
            return listing._replace(ids=list(map(str, listing.ids)))
        return listing

    def _warn_of_outliers(self, listing: Listing) -> None:
        ranges = self.highest - self.lowest
        beyond = np.maximum(listing.vectors - self.highest, self.lowest - listing.vectors)
        for row, column in np.argwhere((beyond > FAR * ranges) & (ranges > 0))[:1]:
            name = repr(self.reading.names[column]) if self.reading else column
            warnings.warn(
                f"feature {name} of item {checks.show(listing.ids[row])} is "
                f"{listing.vectors[row, column]:g}, where other items have from "
                f"{self.lowest[column]:g} to {self.highest[column]:g}. If its unit is wrong, "
                "correct it before it is shown, or it will distort what is learned.",
                stacklevel=4,
            )

    def check_dim(self, field: str, ids: list[Id], vectors: Floats) -> None:
        if ids and vectors.shape[1] != self.dim:
            raise ValueError(
                f"wrong dimension: item {checks.show(ids[0])} of {field} has {vectors.shape[1]} "
                f"features, but the catalogue has {self.dim}"
            )

    def count_new(self, listing: Listing) -> int:
        return sum(str(id) not in self.index.rows for id in listing.ids)

    def add(self, listing: Listing) -> None:
        """Add new items, bring back removed ones, and replace the features of all."""
        index, known = self.index, len(self.index)
        self.offer.reserve(known + len(listing.ids))
        self.positions = grown(self.positions, known + len(listing.ids))
        rows = np.array([index.find_or_add(id) for id in listing.ids], np.int64)
        self.positions[known : len(index)] = range(known, len(index))
        self.offer.put(self.positions[rows], rows, listing.vectors)
        self._move(rows[self.positions[rows] >= self.offer.count], 1)
        if listing.ids:
            self.lowest = np.minimum(self.lowest, listing.vectors.min(axis=0))
            self.highest = np.maximum(self.highest, listing.vectors.max(axis=0))
        for column, cells in listing.text.items():
            for row, cell in zip(rows.tolist(), cells, strict=True):
                self.text.setdefault(row, {})[column] = cell

    def remove(self, rows: Ints) -> None:
        self._move(rows[self.positions[rows] < self.offer.count], -1)

    def arrange(self, rows: Ints, live: int) -> None:
        """Put all the rows in this order, the first of them live."""
        places = np.arange(len(rows))
        self.offer.put(places, rows, self.offer.vectors[self.positions[rows]])
        self.positions[rows], self.offer.count = places, live

    def _move(self, rows: Ints, direction: int) -> None:
        """Move the offer's end past these rows: out with 1, or back with −1."""
        offer = self.offer
        end = offer.count + direction * len(rows)
        passed, places = np.arange(*sorted((offer.count, end))), self.positions[rows]
        far, in_the_way = np.setdiff1d(places, passed, True), np.setdiff1d(passed, places, True)
        sources, targets = np.concatenate([far, in_the_way]), np.concatenate([in_the_way, far])
        moved = offer.rows[sources]
        offer.put(targets, moved, offer.vectors[sources])
        self.positions[moved] = targets
        offer.count = end
