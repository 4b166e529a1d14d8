"""A column of objects, spread into a column for each field, as in `context.device`."""

import json
from collections.abc import Iterator, Mapping

import polars as pl


def object_fields(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from object_fields(f"{name}.{key}", inner)
    elif value is not None:
        yield name, value


def struct_fields(name: str, cells: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    if cells.dtype == pl.Struct:
        for inner in cells.struct.unnest():
            yield from struct_fields(f"{name}.{inner.name}", inner)
    else:
        yield name, cells


def as_text(value: object) -> str | None:
    """A field's value as text, since a field may hold 7 in one row and "a7" in another."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value != value else str(value)  # pandas marks an empty cell with NaN.
