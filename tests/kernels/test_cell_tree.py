"""The cells of the index, against NumPy."""

import numpy as np
import pytest

from kinrank.kernels.arrays import grown
from kinrank.kernels.cell_tree import CellTree
from kinrank.kernels.cells import CELL, TILES

COUNT, DIM = 2000, 8


def tree_of(points, offsets):
    tree = CellTree.empty(DIM)
    tree.reserve(64)
    tree.cells.slots = grown(tree.cells.slots, COUNT)
    for row in range(COUNT):
        tree.insert(row, points[row], offsets[row])
    return tree


def test_a_scan_scores_each_present_row_once_to_the_precision_of_a_byte():
    rng = np.random.default_rng(0)
    points, offsets = rng.uniform(-1, 1, (COUNT, DIM)), rng.random(COUNT)
    tree, query = tree_of(points, offsets), rng.uniform(-1, 1, DIM).astype(np.float32)
    for row in np.flatnonzero(points[:, 0] < 0.5):
        tree.discard(row)
    cells = tree.cells
    tiles, scores = np.zeros(cells.count * TILES, np.int64), np.zeros(cells.count * CELL)
    count = cells.scan(np.arange(cells.count), query, tiles, scores)
    rows, scores = cells.rows.reshape(-1, 32)[tiles[:count]].ravel(), scores[: 32 * count]
    rows, scores = rows[scores > -np.inf], scores[scores > -np.inf]
    assert sorted(rows) == list(np.flatnonzero(points[:, 0] >= 0.5))
    assert scores == pytest.approx(points[rows] @ query + offsets[rows], abs=DIM / 254)


def test_equal_points_fill_their_cells_evenly_and_emptied_cells_are_reused():
    tree = tree_of(np.ones((COUNT, DIM)), np.zeros(COUNT))
    assert tree.cells.sizes[: tree.cells.count].min() > CELL / 3
    for turn in range(2, 8):
        for row in range(COUNT):
            tree.discard(row)
        for row in range(COUNT):
            tree.insert(row, np.full(DIM, float(turn)), 0.0)
    assert tree.cells.count < 3 * COUNT / CELL
