"""The column of an item table that holds the ids, and rows that share one."""

from dataclasses import replace

import polars as pl

from kinrank.inputs.cells.values import plain_ids, to_whole_ids
from kinrank.inputs.formats.source import Column, Source, listed
from kinrank.inputs.warning import warn

ID_NAMES = ("id", "item_id", "item", "movie_id", "product_id", "article_id", "sku")


def id_column(table: Source, name: str | None) -> int:
    fix = 'Say which column holds the ids, as in id="its name" or with --id.'
    if name is not None:
        return table.require(name, fix=fix)
    if (number := table.find("id")) is not None:
        return number
    evident = [number for number in map(table.find, ID_NAMES) if number is not None]
    candidates = evident or list(table.index)
    if len(candidates) > 1:
        headers = listed([table.headers[number] for number in candidates])
        raise ValueError(f"{table.name}: any of {headers} could be the id. {fix}")
    return candidates[0] if candidates else table.require("id", fix=fix)


def first_rows(columns: list[Column], key: int) -> list[Column]:
    """The columns, with only the first row of each id."""
    first = to_whole_ids(columns[key]).is_first_distinct()
    records = columns[key].records.filter(first)
    return [replace(c, values=c.values.filter(first), records=records) for c in columns]


def unique_ids(column: Column) -> tuple[int | str, ...]:
    ids = to_whole_ids(column)
    repeated = ~ids.is_first_distinct()
    if repeated.any():
        first = column.records.filter(ids == ids.filter(repeated)[0])[0]
        column.with_values(ids).refuse(
            repeated,
            f"is already the id in {column.source.place(first)}. Keep one of the rows, or say "
            'duplicates="first" or --duplicates first.',
        )
    if str(ids[-1]).lower().rstrip(":") in ("total", "totals", "grand total", "sum"):
        name = column.source.name
        warn(f"{name} ends with the item {ids[-1]!r}. If that row is a total, delete it.")
    if column.source.typed and column.values.dtype == pl.String:
        return tuple(ids)
    return plain_ids(ids)
