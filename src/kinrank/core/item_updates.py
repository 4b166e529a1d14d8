"""Turns the argument of `update_items` into the items as they should be afterwards."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.item_columns import to_number
from kinrank.inputs import checks
from kinrank.inputs.items import Listing, Reading, as_vectors
from kinrank.inputs.labels import cell_of, cell_text, fold, labels_of
from kinrank.inputs.warning import warn
from kinrank.kernels.arrays import Floats

LONGEST_CELL = 100_000


def updated_items(catalog: Catalog, changes: Any, room: int) -> Listing:
    """Up to `room` new values of categories become features."""
    if not isinstance(changes, Mapping) or not all(
        isinstance(c, Mapping) for c in changes.values()
    ):
        raise ValueError(
            "update_items takes ids with their changed cells, as in {'tea': {'price': 3}}, "
            f"not {checks.show(changes)}"
        )
    rows = catalog.rows("update_items", changes)
    if len(rows) < len(changes):
        raise ValueError("update_items has one item twice, once as text and once as an integer")
    reading, columns = catalog.reading or Reading("", [], [], []), catalog.columns
    ids, vectors = [catalog.index.ids[row] for row in rows.tolist()], catalog.vectors_of(rows)
    text: dict[str, list[Any]] = {n: list(columns.cells(n, rows)) for n in reading.categories}
    tagged = []  # the places and columns of the changed cells of categories
    for place, (id, cells) in enumerate(zip(ids, changes.values(), strict=True)):
        for column, value in cells.items():
            field = f"{checks.show(column)} of item {checks.show(id)}"
            features = _feature_places(reading, str(column))
            if features:
                vectors[place, features] = _numbers(field, value, len(features))
                continue
            name = columns.name("update_items", str(column))
            if name == reading.id:
                raise ValueError(f"{field} cannot change; add a new item, and remove this one")
            if name not in text:
                text[name] = list(columns.cells(name, rows))
            old, text[name][place] = text[name][place], (new := _text(field, value))
            if new and math.isnan(to_number(new)) and not math.isnan(to_number(old)):
                warn(f"{field} was a number, and {checks.show(new)} will count as blank.")
            tagged += [(place, name)] * (name in reading.categories)
    names, vectors = _with_labels(reading.names, vectors, tagged, text, room)
    grown = catalog.reading and reading._replace(names=names)
    return Listing(ids, as_vectors(ids, vectors, names), grown, text)


def _feature_places(reading: Reading, column: str) -> list[int]:
    """The features that come of a numeric column: one, or several for a column of lists."""
    name = next((name for name in reading.features if fold(name) == fold(column)), None)
    if name is None:
        return []
    if name in reading.names:
        return [reading.names.index(name)]
    return [place for place, own in enumerate(reading.names) if own.startswith(f"{name}[")]


def _numbers(field: str, value: Any, count: int) -> list[float]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    numbers = [to_number(value) for value in values]
    if len(numbers) != count or any(map(math.isnan, numbers)):
        wanted = "a finite number" if count == 1 else f"a list of {count} finite numbers"
        raise ValueError(f"{field} is a feature, and must be {wanted}, not {checks.show(value)}")
    return numbers


def _text(field: str, value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):  # pandas marks an empty cell with NaN
        return ""
    is_list = isinstance(value, list | tuple | set)
    for part in value if is_list else [value]:
        is_number = isinstance(part, Real | Decimal | np.bool_) and not math.isnan(to_number(part))
        if not (is_number or isinstance(part, str | None)):
            raise ValueError(
                f"{field} must be text, a truth value, a finite number, a list of those or None, "
                f"not {checks.show(value)}"
            )
    text = cell_of(labels_of(list(value))) if is_list else cell_text(value)
    if len(text) > LONGEST_CELL:
        raise ValueError(f"{field} has {len(text):,} characters; the limit is {LONGEST_CELL:,}")
    return text


def _with_labels(
    names: list[str],
    vectors: Floats,
    tagged: list[tuple[int, str]],
    text: dict[str, list[Any]],
    room: int,
) -> tuple[list[str], Floats]:
    """Set the features of the changed cells of categories, with new ones for new labels."""
    wanted = [[f"{name}={label}" for label in labels_of(text[name][p])] for p, name in tagged]
    new = sorted({feature for features in wanted for feature in features}.difference(names))
    if left_out := new[room:]:
        warn(f"The catalogue has no feature {checks.show(left_out)}. Only rules can use it.")
    names, vectors = [*names, *new[:room]], np.pad(vectors, ((0, 0), (0, len(new[:room]))))
    for (place, column), features in zip(tagged, wanted, strict=True):
        own = [i for i, name in enumerate(names) if name.startswith(f"{column}=")]
        vectors[place, own] = [names[i] in features for i in own]
    return names, vectors
