"""One column of an item table as features: numbers, a list of numbers, or categories."""

import unicodedata
import warnings
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinrank.inputs.cells.numbers import look_numeric, to_numbers
from kinrank.inputs.cells.values import to_booleans, written_as_floats
from kinrank.inputs.formats.source import Column, shown
from kinrank.inputs.labels import labels_of
from kinrank.inputs.tables.svd import MAX_VALUES

MAX_FEATURES = 10_000

_FIX = "Correct it, or leave the column out by naming the others as features."


class Features(NamedTuple):
    names: list[str]
    values: NDArray[np.float64]  # (items, len(names))


def kind_of(column: Column) -> Literal["number", "truth", "list", "text"]:
    """The kind of value that most cells hold.

    Going by the majority means that one stray cell in a column of numbers raises an error later,
    instead of silently turning the column into text.
    """
    cells, kind = column.values.drop_nulls(), column.values.dtype
    if cells.is_empty():
        return "text"
    if isinstance(kind, pl.List | pl.Array):
        return "list" if kind.inner.is_numeric() else "text"
    if kind != pl.String:
        return "number" if kind.is_numeric() else "truth" if kind == pl.Boolean else "text"
    if _mostly(cells.str.contains(r"^\[[-+.,\s]*[0-9][-+.,;\s0-9eE]*\]$")):
        return "list"
    digits = cells.str.contains("^[0-9]+$").all()
    if not digits and cells.str.contains("(?i)^(true|false|yes|no|0|1)$").all():
        return "truth"
    # Digits are a code, not a quantity, where they have leading zeros or are stored as text.
    is_code = cells.str.contains("^0[0-9]+$").any() or (column.source.typed and digits)
    return "number" if _mostly(look_numeric(cells)) and not is_code else "text"


def _mostly(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) >= len(flags)


def warn_of_units(column: Column) -> None:
    """Point out a text column such as $2.50 or 3 kg, which was probably meant as a feature."""
    if column.values.dtype != pl.String:
        return
    cells = column.values.drop_nulls()
    amount = r"[-+]?[0-9][0-9.,]*"
    with_unit = rf"^(-?\p{{Sc}}\s?{amount}|{amount}(\s?[%\p{{Sc}}]|\s\p{{L}}{{1,3}}))$"
    if len(cells) and cells.str.contains(with_unit).all():
        warnings.warn(
            f"{column.source.name}: column {shown(column.header)} is kept as text, because values "
            f"such as {shown(cells[0])} have units. Remove those to make it a feature.",
            stacklevel=3,
        )


def check_size(column: Column, features: int) -> None:
    items = len(column.values)
    if features > MAX_FEATURES or items * features > MAX_VALUES:
        raise ValueError(
            f"{column.source.name}: with column {shown(column.header)}, {items:,} items have "
            f"{features:,} features. The limits are {MAX_FEATURES:,} features and "
            f"{MAX_VALUES:,} values in all. Use fewer features or categories."
        )


def numeric_features(column: Column, kind: str, mark: str | None) -> Features:
    column.refuse_empty(_FIX)
    if kind == "list":
        return _list_features(column)
    numbers = to_booleans(column) if kind == "truth" else to_numbers(column, mark=mark, fix=_FIX)
    return Features([column.header], numbers.cast(pl.Float64).to_numpy()[:, None])


def _list_features(column: Column) -> Features:
    if column.values.dtype == pl.String:
        text = column.values
        column.refuse(~text.str.contains(r"(?s)^\[.*\]$"), f"is not a list like [0.1, 0.2]. {_FIX}")
        # NumPy prints its arrays without commas.
        lists = text.str.strip_chars("[]").str.extract_all(r"[^,\s]+")
    else:
        lists = column.values.cast(pl.List(pl.Float64))
    lengths = lists.list.len()
    width = int(lengths.mode().to_numpy().max())
    column.refuse(lengths != width, f"does not have {width} numbers, as other rows do. {_FIX}")
    check_size(column, width)
    values = lists.cast(pl.List(pl.Float64), strict=False).list.to_array(width).to_numpy()
    column.refuse(
        pl.Series(~np.isfinite(values).all(axis=1)), f"must hold only finite numbers. {_FIX}"
    )
    return Features([f"{column.header}[{i}]" for i in range(width)], values)


def category_features(column: Column) -> Features:
    """One 0/1 feature for each value, in alphabetical order. An empty cell has none of them."""
    cells = column.values
    if written_as_floats(column):
        cells = cells.str.strip_suffix(".0")
    labels = [labels_of(cell) for cell in cells.to_list()]
    values = sorted(set().union(*labels))
    check_size(column, len(values))
    _warn_of_lookalikes(column, values)
    place = {value: number for number, value in enumerate(values)}
    flags = np.zeros((len(labels), len(values)))
    for row, own in enumerate(labels):
        flags[row, [place[label] for label in own]] = 1
    return Features([f"{column.header}={value}" for value in values], flags)


def _warn_of_lookalikes(column: Column, values: list[str]) -> None:
    first: dict[str, str] = {}
    for value in values:
        twin = first.setdefault(unicodedata.normalize("NFKC", value).casefold().strip("."), value)
        if twin != value:
            warnings.warn(
                f"{column.source.name}, column {shown(column.header)}: {shown(twin)} and "
                f"{shown(value)} are two categories. Spell them alike if they are one.",
                stacklevel=4,
            )
            return
