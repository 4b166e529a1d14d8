"""Turns the forms in which Python callers give items into checked ids and vectors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kinrank import checks
from kinrank.ids import Id, as_id
from kinrank.kernels.arrays import Floats

MOST_FEATURES = 4096  # a linear model holds d² numbers
LARGEST_FEATURE = 1e12


def parse_items(field: str, items: Any) -> tuple[list[Id], Floats]:
    """Ids and their (items, d) features, from ids, a mapping of id to vector or a 2-D array."""
    if isinstance(items, Mapping):
        ids = _distinct(field, items)
        return ids, as_vectors(ids, list(items.values()))
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise ValueError(
            f"{field} must be a list of ids, a mapping of id to vector or a 2-D array, "
            f"not {checks.show(items)}"
        )
    rows = items if isinstance(items, np.ndarray) else list(items)
    if len(rows) and isinstance(rows[0], list | tuple | np.ndarray):
        return list(range(len(rows))), as_vectors(range(len(rows)), rows)
    return _distinct(field, rows), np.zeros((len(rows), 0))


def as_vectors(ids: Sequence[Id], rows: Any) -> Floats:
    """A private copy of one vector for each id."""
    vectors = _numbers(rows)
    if vectors is None or vectors.ndim != 2:
        vectors = _stack(ids, rows)
    if vectors.shape[1] > MOST_FEATURES:
        raise ValueError(
            f"items have {vectors.shape[1]:,} features; the limit is {MOST_FEATURES:,}"
        )
    bad = ~(np.abs(vectors) <= LARGEST_FEATURE)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"feature {column} of item {checks.show(ids[row])} is {vectors[row, column]}; "
            f"features must be finite, and at most {LARGEST_FEATURE:g} in size"
        )
    return vectors


def _numbers(values: Any) -> Floats | None:
    try:
        array = np.asarray(values)
        return np.array(array, np.float64, order="C") if array.dtype.kind in "biufO" else None
    except (TypeError, ValueError, OverflowError):
        return None


def _stack(ids: Sequence[Id], rows: Any) -> Floats:
    """The slow way, which finds the item at fault."""
    vectors: list[Floats] = []
    for id, row in zip(ids, rows, strict=True):
        vector = _numbers(row)
        if vector is None or vector.ndim != 1:
            raise ValueError(
                f"the features of item {checks.show(id)} must be a list of numbers, "
                f"not {checks.show(row)}"
            )
        if vectors and len(vector) != len(vectors[0]):
            raise ValueError(
                f"wrong dimension: item {checks.show(id)} has {len(vector)} features, "
                f"but item {checks.show(ids[0])} has {len(vectors[0])}"
            )
        vectors.append(vector)
    return np.array(vectors) if vectors else np.zeros((0, 0))


def _distinct(field: str, values: Iterable[object]) -> list[Id]:
    ids: dict[str, Id] = {}
    for value in values:
        id = as_id(f"an id in {field}", value)
        if str(id) in ids:
            raise ValueError(f"{field} has the id {checks.show(id)} twice")
        ids[str(id)] = id
    return list(ids.values())
