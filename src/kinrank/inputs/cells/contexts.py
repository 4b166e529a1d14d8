"""Cells as context. Several columns become one of JSON objects, which can be sorted and counted."""

import ast
import contextlib
import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from kinrank.inputs.context import LONGEST_TEXT, MOST_FIELDS, MOST_VALUES, parse_context
from kinrank.inputs.formats.source import Column

_DECIMAL_COMMA = r"^(-?[0-9]+),([0-9]+)$"


def to_contexts(columns: Mapping[str, Column]) -> pl.Series:
    """Each row's context as JSON. It checks every cell, so `context_of` can read any of them."""
    first = next(iter(columns.values()))
    if len(columns) > MOST_FIELDS:
        raise ValueError(
            f"{first.source.name} has {len(columns):,} columns of context; "
            f"the limit is {MOST_FIELDS}. Use fewer."
        )
    frame = pl.DataFrame([_values(column).alias(name) for name, column in columns.items()])
    sizes = [cells.list.len() if cells.dtype == pl.List else cells.is_not_null() for cells in frame]
    first.refuse(
        pl.DataFrame(sizes).sum_horizontal() > MOST_VALUES,
        f"is in a row with more than {MOST_VALUES} values of context. Use shorter lists.",
    )
    return frame.to_struct("context").struct.json_encode()


def context_of(text: str | None) -> dict[str, Any] | None:
    """The context that `to_contexts` wrote, without its unknown fields."""
    fields = json.loads(text) if text else {}
    return {name: value for name, value in fields.items() if value is not None} or None


def tokens_of(text: str | None) -> bytes:
    return parse_context(context_of(text)).tokens


def as_cell(value: Any) -> str | None:
    """A context's value as text that `to_contexts` reads as the same value, from any format."""
    if isinstance(value, str) and ("|" in value or "," in value or value.lstrip().startswith("[")):
        value = [value]
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _values(column: Column) -> pl.Series:
    """Numbers, truth values, text, or lists of text."""
    values, kind = column.values, column.values.dtype
    if kind.is_numeric():
        numbers = values.cast(pl.Float64)
        column.refuse(numbers.is_infinite(), "is not finite. Leave an unknown value empty.")
        if not kind.is_integer():
            return numbers
        return values if kind not in (pl.UInt64, pl.Int128, pl.UInt128) else values.cast(pl.String)
    if kind == pl.Boolean:
        return values
    if isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
        return _checked_lists(column, values.cast(pl.List(pl.String)).list.drop_nulls())
    text = column.text("text, a truth value, a number or a list of texts")
    if not column.source.typed and column.source.separator != ",":
        text = text.str.replace(_DECIMAL_COMMA, "$1.$2")
    lengths = text.str.len_chars()
    if not text.str.contains(r"^\s*\[|\|").any():
        column.refuse(lengths > LONGEST_TEXT, f"is longer than {LONGEST_TEXT:,} characters.")
        return text
    column.refuse(lengths > 8 * LONGEST_TEXT * MOST_VALUES, "is too long for a list of context.")
    distinct = text.drop_nulls().unique()
    lists = pl.Series([_entries(cell) for cell in distinct], dtype=pl.List(pl.String))
    return _checked_lists(column, text.replace_strict(distinct, lists, default=None))


def _checked_lists(column: Column, lists: pl.Series) -> pl.Series:
    longest = lists.list.eval(pl.element().str.len_chars()).list.max()
    column.refuse(longest > LONGEST_TEXT, f"has a text of more than {LONGEST_TEXT:,} characters.")
    return lists


def _entries(cell: str) -> list[str]:
    """A list as JSON or pandas writes it, or with `|` between its entries."""
    if cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                entries = parse(cell.strip())
                if isinstance(entries, list) and all(isinstance(e, str | int) for e in entries):
                    return list(map(str, entries))
    return cell.split("|")
