"""The items that a ranker knows."""

from collections.abc import Iterable

import numpy as np

from kinrank import checks
from kinrank.ids import Id, Roster
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.items import Offer


class Catalog:
    def __init__(self, ids: list[Id], vectors: Floats) -> None:
        self.roster = Roster(ids)
        self.dim = vectors.shape[1]
        self.offer = Offer.of(np.arange(len(ids)), vectors)

    def row(self, field: str, value: object) -> int:
        row = self.roster.find(field, value)
        if row is None:
            raise ValueError(f"{field} has the unknown item {checks.show(value)}")
        return row

    def rows(self, field: str, values: Iterable[object]) -> Ints:
        """The items' rows, without repeats."""
        return np.array(list({self.row(field, value): None for value in values}), np.int64)
