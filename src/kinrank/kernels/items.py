"""Items as kernels see them: those on offer, and those observed."""

import math
from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, Ints, Singles, copy, dot, grown, span
from kinrank.kernels.jit import inlined, kernel
from kinrank.kernels.struct import Struct

TILE = 256  # items scored together: their partial sums stay in the first-level cache


class Offer(Struct):
    """The items that a request may choose from, at positions 0 to `count` − 1."""

    count: int
    rows: Ints  # (items,) each item's row in the catalogue
    vectors: Floats  # (items, d)
    columns: Singles  # (d, items): scoring vectorises over items, and is bound by memory

    @classmethod
    def of(cls, rows: Ints, vectors: Floats) -> Self:
        columns = np.ascontiguousarray(vectors.T, np.float32)
        return cls(count=len(rows), rows=rows, vectors=vectors, columns=columns)

    @kernel
    def score(self, taste: Floats, scores: Floats) -> None:
        """Write x·θ for each item, from its single-precision features."""
        columns, dim = self.columns, taste.size
        for start in range(0, self.count, TILE):
            stop = min(start + TILE, self.count)
            for j in span(start, stop):
                scores[j] = 0.0
            # Four features a pass save three loads and stores of the scores.
            for i in range(0, dim - 3, 4):
                a, b, c, d = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
                p, q, r, s = taste[i], taste[i + 1], taste[i + 2], taste[i + 3]
                for j in span(start, stop):
                    scores[j] = scores[j] + p * a[j] + q * b[j] + r * c[j] + s * d[j]
            for i in range(dim - dim % 4, dim):
                a, p = columns[i], taste[i]
                for j in span(start, stop):
                    scores[j] += p * a[j]

    @kernel
    def score_exactly(self, taste: Floats, scores: Floats) -> None:
        """Write x·θ for each item, in double precision."""
        for j in range(self.count):
            scores[j] = dot(self.vectors[j], taste)

    @kernel
    def add_widths(self, factor: Floats, scale: float, work: Floats, scores: Floats) -> None:
        """Add scale·√(xᵀV⁻¹x) for each item, given V's factor and (d + 1, TILE) of work space."""
        dim = len(factor)
        squares = work[dim]
        for start in range(0, self.count, TILE):
            size = min(TILE, self.count - start)
            for j in range(size):
                squares[j] = 0.0
            for i in range(dim):
                solved, column = work[i], self.columns[i, start:]
                for j in range(size):
                    solved[j] = column[j]
                _substitute(factor, work, i, size)
                inverse = 1.0 / factor[i, i]
                for j in range(size):
                    squares[j] += inverse * solved[j] * solved[j]
            tile = scores[start:]
            for j in range(size):
                tile[j] += scale * math.sqrt(squares[j])


@inlined
def _substitute(factor: Floats, work: Floats, row: int, size: int) -> None:
    """One row of a forward substitution whose right-hand sides are the columns of `work`."""
    solved = work[row]
    for i in range(0, row - 3, 4):
        a, b, c, d = work[i], work[i + 1], work[i + 2], work[i + 3]
        p, q, r, s = factor[i, row], factor[i + 1, row], factor[i + 2, row], factor[i + 3, row]
        for j in range(size):
            solved[j] = solved[j] - p * a[j] - q * b[j] - r * c[j] - s * d[j]
    for i in range(row - row % 4, row):
        a, p = work[i], factor[i, row]
        for j in range(size):
            solved[j] -= p * a[j]


class Observations(Struct):
    """What one round revealed. It is all that a policy ever learns from."""

    count: int = 0
    rows: Ints  # (slots,) each item's row in the catalogue
    vectors: Floats  # (slots, d)
    exposures: Floats  # (slots,) the chance that the user looked at the item
    rewards: Floats  # (slots,)

    @classmethod
    def empty(cls, dim: int) -> Self:
        return cls(
            rows=np.zeros(0, np.int64),
            vectors=np.zeros((0, dim)),
            exposures=np.zeros(0),
            rewards=np.zeros(0),
        )

    def reserve(self, slots: int) -> None:
        if slots > len(self.rows):
            for name in ("rows", "vectors", "exposures", "rewards"):
                setattr(self, name, grown(getattr(self, name), slots))

    @kernel
    def take(self, offer: Offer, positions: Ints, count: int) -> None:
        """Fill the first slots with items of an offer, each looked at for certain."""
        self.count = count
        for slot in range(count):
            self.rows[slot] = offer.rows[positions[slot]]
            self.exposures[slot] = 1.0
            copy(offer.vectors[positions[slot]], self.vectors[slot])
