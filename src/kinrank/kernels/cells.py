"""An inverted file for the greatest inner products: entries in cells, of which a query reads few.

An entry is a point and an offset, and its score for a query is their inner product plus the offset.
Points are stored with a byte for each coordinate, since a scan is bound by memory. Which cell an
entry belongs in is for `cell_tree.py` to say.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinrank.kernels.arrays import Flags, Floats, Ints, Singles, fill, grown, span
from kinrank.kernels.candidates import TILE
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import load_8, load_32, padded, singles, store, total
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.topk import EXCLUDED

CELL = 256  # slots in a cell
TILES = CELL // TILE
LARGEST_CODE = 127
MEANS, VARIANCES = range(2)
TYPICAL, BEST = range(2)
# The best of a cell's points lies about this many standard deviations above their mean. The entry
# with the best offset is only one, so it is given the benefit of less doubt.
DEVIATIONS_OF_BEST, DEVIATIONS_OF_ONE = 3.0, 1.0


class Cells(Struct):
    """A cell's entries fill the first of its slots. A slot's number runs through all the cells."""

    count: int = 0  # of the cells that were ever used
    sizes: Ints  # (cells,)
    slots: Ints  # (rows,) one more than each row's slot, so that zeroed memory means "absent"
    rows: Ints  # (slots,)
    codes: NDArray[np.int8]  # (slots / TILE, coordinates, TILE)
    scales: Singles  # (slots,) a point is its codes times this
    offsets: Singles  # (slots,) with `EXCLUDED` in an empty slot
    moments: Singles  # (cells, 2, coordinates padded) of each cell's points
    cell_offsets: Floats  # (cells, 2) the mean and the greatest
    is_stale: Flags  # (cells,) whether those two lag behind the entries

    @classmethod
    def empty(cls, coordinates: int) -> Self:
        return cls(
            sizes=np.zeros(0, np.int64),
            slots=np.zeros(0, np.int64),
            rows=np.zeros(0, np.int64),
            codes=np.zeros((0, coordinates, TILE), np.int8),
            scales=np.zeros(0, np.float32),
            offsets=np.zeros(0, np.float32),
            moments=np.zeros((0, 2, padded(coordinates, 8)), np.float32),
            cell_offsets=np.zeros((0, 2)),
            is_stale=np.zeros(0, np.uint8),
        )

    def reserve(self, cells: int) -> None:
        self.codes = grown(self.codes, cells * TILES)
        for name in ("rows", "scales", "offsets"):
            setattr(self, name, grown(getattr(self, name), cells * CELL))
        for name in ("moments", "cell_offsets", "is_stale", "sizes"):
            setattr(self, name, grown(getattr(self, name), cells))

    @inlined
    def clear(self, cell: int) -> None:
        self.sizes[cell], self.is_stale[cell] = 0, 1
        for slot in span(cell * CELL, (cell + 1) * CELL):
            self.offsets[slot] = EXCLUDED

    @kernel
    def append(self, cell: int, row: int, point: Floats, offset: float) -> None:
        slot, largest = cell * CELL + self.sizes[cell], 1e-30
        codes = self.codes[slot // TILE]
        for i in span(0, len(codes)):
            largest = max(largest, abs(point[i]))
        for i in span(0, len(codes)):
            codes[i, slot % TILE] = math.floor(point[i] * (LARGEST_CODE / largest) + 0.5)
        self.scales[slot], self.offsets[slot] = largest / LARGEST_CODE, offset
        self.rows[slot], self.slots[row] = row, slot + 1
        self.sizes[cell] += 1
        self.is_stale[cell] = 1

    @kernel
    def read(self, slot: int, point: Floats) -> None:
        codes = self.codes[slot // TILE]
        for i in span(0, len(codes)):
            point[i] = codes[i, slot % TILE] * self.scales[slot]

    @kernel
    def remove(self, row: int) -> int:
        """Take out a row that is present, and return its cell. The cell's last entry moves up."""
        slot = self.slots[row] - 1
        cell = slot // CELL
        last = cell * CELL + self.sizes[cell] - 1
        for i in span(0, self.codes.shape[1]):
            self.codes[slot // TILE, i, slot % TILE] = self.codes[last // TILE, i, last % TILE]
        self.scales[slot], self.offsets[slot] = self.scales[last], self.offsets[last]
        self.rows[slot], self.slots[self.rows[last]] = self.rows[last], slot + 1
        self.slots[row], self.offsets[last] = 0, EXCLUDED
        self.sizes[cell] -= 1
        self.is_stale[cell] = 1
        return int(cell)

    @kernel
    def summarise(self) -> None:
        """Bring the stale cells' moments and offsets up to date."""
        for cell in range(self.count):
            if self.is_stale[cell] and self.sizes[cell]:
                self._summarise(cell, self.sizes[cell])

    @kernel
    def _summarise(self, cell: int, size: int) -> None:
        start, offsets, best = cell * CELL, 0.0, EXCLUDED
        for slot in span(start, start + size):
            offsets, best = offsets + self.offsets[slot], max(best, self.offsets[slot])
        self.cell_offsets[cell, TYPICAL], self.cell_offsets[cell, BEST] = offsets / size, best
        for slot in span(start + size, start + CELL):
            self.scales[slot] = 0.0
        for i in range(self.codes.shape[1]):
            sums = squares = 0.0 * load_32(self.scales, start)
            for slot in range(start, start + size, TILE):
                values = load_32(self.scales, slot) * singles(
                    load_32(self.codes[slot // TILE], i * TILE)
                )
                sums, squares = sums + values, squares + values * values
            mean = self.moments[cell, MEANS, i] = total(sums) / size
            self.moments[cell, VARIANCES, i] = max(0.0, total(squares) / size - mean * mean)
        self.is_stale[cell] = 0

    @kernel
    def promise(self, query: Singles, promises: Floats) -> None:
        """Estimate each cell's best score. An empty cell gets `EXCLUDED`."""
        fill(promises[: self.count], EXCLUDED)
        for cell in span(0, self.count):
            if not self.sizes[cell]:
                continue
            means = variances = 0.0 * load_8(query, 0)
            for i in range(0, query.size, 8):
                weights = load_8(query, i)
                means += weights * load_8(self.moments[cell, MEANS], i)
                variances += weights * weights * load_8(self.moments[cell, VARIANCES], i)
            deviation = math.sqrt(total(variances))
            promises[cell] = total(means) + max(
                self.cell_offsets[cell, TYPICAL] + DEVIATIONS_OF_BEST * deviation,
                self.cell_offsets[cell, BEST] + DEVIATIONS_OF_ONE * deviation,
            )

    @kernel
    def scan(self, cells: Ints, query: Singles, tiles: Ints, scores: Floats) -> int:
        """Score these cells' entries, tile after tile. It notes the tiles, and counts them."""
        count = 0
        for cell in cells:
            for start in range(cell * CELL, cell * CELL + self.sizes[cell], TILE):
                codes = self.codes[start // TILE]
                sums = 0.0 * load_32(self.scales, start)
                for i in range(len(codes)):
                    sums += query[i] * singles(load_32(codes, i * TILE))
                sums = sums * load_32(self.scales, start) + load_32(self.offsets, start)
                store(scores, count * TILE, sums)
                tiles[count], count = start // TILE, count + 1
        return count
