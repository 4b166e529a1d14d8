"""Keeps near points in the same cell, as they come and go.

It is principal direction divisive partitioning (Boley, 1998), grown as a B-tree is: a full cell is
cut in two across its principal axis, and an emptied one is taken out. So the tree is never rebuilt,
and no change costs more than one cut.
"""

import math
from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, Ints, add_scaled, copy, dot, fill, grown, multiply
from kinrank.kernels.cells import CELL, Cells
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import padded
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.hashing import uniform_noise

POWER_ITERATIONS = 6
# A point within about this distance of a cut takes a side at random, so that equal points divide
# evenly. It is relative to the cell's distance from the origin, plus 1.
JITTER = 1e-5
ROOT = 0  # the link to the whole tree. It belongs to node 0, which has no cut.
THRESHOLD, BLUR = range(2)
NODE, LEAF = range(2)


class CellTree(Struct):
    """Node n has the links 2n and 2n + 1. A link holds a node's number, or ~ a cell's."""

    cells: Cells
    links: Ints  # (2 × nodes,)
    parents: Ints  # (nodes, 2) the link to the node with each number, and to the cell with it
    normals: Floats  # (nodes, coordinates padded)
    cuts: Floats  # (nodes, 2) where along the normal each is, and its jitter
    free: Ints  # (nodes, 2) nodes and cells that were taken out, which happens in pairs
    free_count: int = 0
    # The rest is work space.
    points: Floats  # (CELL, coordinates padded)
    centre: Floats
    direction: Floats

    @classmethod
    def empty(cls, coordinates: int) -> Self:
        width = padded(coordinates)
        tree = cls(
            cells=Cells.empty(coordinates),
            links=np.zeros(0, np.int64),
            parents=np.zeros((0, 2), np.int64),
            normals=np.zeros((0, width)),
            cuts=np.zeros((0, 2)),
            free=np.zeros((0, 2), np.int64),
            points=np.zeros((CELL, width)),
            centre=np.zeros(width),
            direction=np.zeros(width),
        )
        tree.reserve(2)
        tree.links[ROOT], tree.cells.count, tree.cells.offsets[:CELL] = ~0, 1, -np.inf
        return tree

    def reserve(self, cells: int) -> None:
        # `free` grows last and only as far as the rest, since it tells how much room there is.
        if cells > len(self.free):
            self.cells.reserve(cells)
            self.links = grown(self.links, 2 * cells)
            for name in ("parents", "normals", "cuts"):
                setattr(self, name, grown(getattr(self, name), cells))
            self.free = np.pad(self.free, ((0, cells - len(self.free)), (0, 0)))

    @inlined
    def has_room(self) -> bool:
        """Whether one more point can be inserted."""
        return bool(self.cells.count < len(self.free))

    @kernel
    def insert(self, row: int, point: Floats, offset: float) -> None:
        """Add a row that is absent."""
        child = self.links[ROOT]
        while child >= 0:
            child = self.links[2 * child + self._side(child, row, point)]
        self.cells.append(~child, row, point, offset)
        if self.cells.sizes[~child] == CELL:
            self._split(~child)

    @kernel
    def discard(self, row: int) -> None:
        if not self.cells.slots[row]:
            return
        cell = self.cells.remove(row)
        link = self.parents[cell, LEAF]
        if self.cells.sizes[cell] == 0 and link != ROOT:
            self._attach(self.parents[link // 2, NODE], self.links[link ^ 1])
            self.free[self.free_count, NODE], self.free[self.free_count, LEAF] = link // 2, cell
            self.free_count += 1

    @inlined
    def _side(self, node: int, row: int, point: Floats) -> int:
        jitter = self.cuts[node, BLUR] * uniform_noise(node, row)
        return int(dot(self.normals[node], point) + jitter > self.cuts[node, THRESHOLD])

    @inlined
    def _attach(self, link: int, child: int) -> None:
        self.links[link] = child
        if child >= 0:
            self.parents[child, NODE] = link
        else:
            self.parents[~child, LEAF] = link

    @kernel
    def _split(self, cell: int) -> None:
        cells = self.cells
        node = sibling = cells.count
        if self.free_count:
            self.free_count -= 1
            node, sibling = self.free[self.free_count, NODE], self.free[self.free_count, LEAF]
        else:
            cells.count += 1
        for place in range(CELL):
            cells.read(cell * CELL + place, self.points[place])
        self._find_cut(node)
        self._attach(self.parents[cell, LEAF], node)
        self._attach(2 * node, ~cell)
        self._attach(2 * node + 1, ~sibling)
        cells.clear(sibling)
        # A removal moves the cell's last entry, so going backward leaves the rest in their places.
        for place in range(CELL - 1, -1, -1):
            row, offset = cells.rows[cell * CELL + place], cells.offsets[cell * CELL + place]
            # Whatever rounding does to the cut, both cells must be left with room.
            is_needed = place == 0 and cells.sizes[sibling] == 0
            if cells.sizes[cell] > 1 and (is_needed or self._side(node, row, self.points[place])):
                cells.remove(row)
                cells.append(sibling, row, self.points[place], offset)

    @kernel
    def _find_cut(self, node: int) -> None:
        """Put it through the centre of `points`, across the axis along which they vary most."""
        centre, normal, direction = self.centre, self.normals[node], self.direction
        fill(centre, 0.0)
        for place in range(CELL):
            add_scaled(centre, self.points[place], 1 / CELL)
        for i in range(normal.size):
            normal[i] = uniform_noise(node, i)
        for _ in range(POWER_ITERATIONS):
            fill(direction, 0.0)
            middle = dot(centre, normal)
            for place in range(CELL):
                distance = dot(self.points[place], normal) - middle
                add_scaled(direction, self.points[place], distance)
                add_scaled(direction, centre, -distance)
            multiply(direction, 1 / math.sqrt(dot(direction, direction) + 1e-100))
            copy(direction, normal)
        self.cuts[node, THRESHOLD] = dot(centre, normal)
        self.cuts[node, BLUR] = JITTER * (1 + math.sqrt(dot(centre, centre)))
