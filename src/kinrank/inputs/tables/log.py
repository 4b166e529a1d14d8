"""Click logs: one row for each item shown."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import polars as pl

from kinrank.inputs.cells.contexts import to_contexts, unpacked
from kinrank.inputs.cells.dates import INSTANT, day_comes_first, to_instants
from kinrank.inputs.cells.numbers import to_numbers
from kinrank.inputs.cells.values import to_booleans, to_ids, written_as_floats
from kinrank.inputs.formats.header import column_names, match_columns, renamed
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.formats.source import Column, Source, Wanted
from kinrank.inputs.tables.context_columns import CONTEXT, context_columns, header_of
from kinrank.inputs.tables.ordering import ID_COLUMNS, in_order
from kinrank.inputs.tables.screening import MAX_RANKING_ROWS

_SCHEMA = pl.Schema(
    {
        "ranking_id": pl.String(),
        "user": pl.String(),
        "position": pl.Int64(),
        "item": pl.String(),
        "clicked": pl.Boolean(),
        "timestamp": INSTANT,
        "seen": pl.Boolean(),
        "propensity": pl.Float64(),
        "slot_propensity": pl.Float64(),
    }
)
LOG_COLUMNS: Wanted = {name: [name] for name in _SCHEMA} | {
    "user": ["user", "user_id"],
    "item": ["item", "item_id"],
    "clicked": ["clicked", "click"],
}


class Log:
    """A click log, as `read_log` opens it. Its rows are read each time that they are asked for.

    `columns` lists the columns that were found, by kinrank's names, with `context.NAME` for each
    field of the context. `ignored` lists the headers of the source's other columns.
    """

    def __init__(
        self, source: Source, numbers: Mapping[str, int], context: Mapping[str, int] | None = None
    ) -> None:
        self._source = source
        self._numbers = numbers
        self._context = dict(context or {})  # each field's column
        self.columns = (*numbers, *map(header_of, self._context))
        self._used = list(dict.fromkeys([*numbers.values(), *self._context.values()]))
        self.ignored = tuple(
            header or f"column {number + 1}"
            for number, header in enumerate(source.headers)
            if number not in self._used
        )

    def __repr__(self) -> str:
        return f"Log({self._source.name!r}, columns={self.columns})"

    def batches(self, rows: int = 100_000) -> Iterator[pl.DataFrame]:
        """The log in order, in frames of whole rankings, without holding it all in memory.

        A frame has `columns`, and `first`, which marks each ranking's first row. It has at most
        `rows` rows, unless it is one longer ranking. Rankings come by their earliest timestamp
        and then their id, and their rows by position. Every value is checked before the first
        frame is given. A `context.NAME` column is text, with a list written as JSON, and has the
        ranking's value in each of its rows.
        """
        if isinstance(rows, bool) or not isinstance(rows, int) or rows < 1:
            raise ValueError(f"rows must be a whole number from 1, not {rows!r}.")
        return (self._presented(frame) for frame in self._batches(rows))

    def _presented(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self._context:
            fields = unpacked(list(map(header_of, self._context)), frame[CONTEXT])
            frame = frame.hstack(fields).select(*self.columns, "first")
        return frame.cast({name: _SCHEMA[name] for name in self._numbers})

    def _without_context(self) -> "Log":
        return Log(self._source, self._numbers)

    def _batches(self, rows: int = 100_000) -> Iterator[pl.DataFrame]:
        """Like `batches`, except that integer ids are not cast to text.

        Any context is packed in the one column `CONTEXT`.
        """
        float_ids = set(ID_COLUMNS) & set(self.columns)
        frames = _whole_rankings(in_order(self._checked(float_ids), float_ids, self._refuse), rows)
        return map(_with_one_context, frames) if self._context else frames

    def to_polars(self) -> pl.DataFrame:
        """All of `batches` as one frame."""
        schema = {name: _SCHEMA.get(name, pl.String()) for name in self.columns}
        return pl.concat([pl.DataFrame(schema=schema | {"first": pl.Boolean()}), *self.batches()])

    def _checked(self, float_ids: set[str]) -> Iterator[pl.DataFrame]:
        """Yield validated and converted rows, in the source's order.

        It removes from `float_ids` each column that has an id not written like 7.0.
        """
        day_first = cache(
            lambda: day_comes_first(
                c for (c,) in self._source.batches([self._numbers["timestamp"]])
            )
        )
        for batch in _read_ahead(self._source.batches(self._used)):
            read = dict(zip(self._used, batch, strict=True))
            columns = {name: read[number] for name, number in self._numbers.items()}
            float_ids -= {name for name in float_ids if not written_as_floats(columns[name])}
            cells = {name: _convert(name, column, day_first) for name, column in columns.items()}
            if self._context:
                fields = [read[number] for number in self._context.values()]
                cells[CONTEXT] = to_contexts(list(self._context), fields)
            yield pl.DataFrame(cells)

    def _refuse(self, ranking_id: str, problem: str) -> None:
        """Raise an error at the first row of a ranking."""
        for (column,) in self._source.batches([self._numbers["ranking_id"]]):
            column.refuse(to_ids(column).cast(pl.String) == ranking_id, problem)
        raise ValueError(f"{self._source.name}: the ranking {ranking_id!r} {problem}")


def read_log(
    source: object,
    *,
    columns: Mapping[str, str | None] | None = None,
    context: str | Iterable[str] | None = None,
) -> Log:
    """Open a click log: a table with one row for each item shown.

    The log needs the columns `position` (from 1), `item` and `clicked`. It may also have
    `ranking_id`, `user`, `timestamp`, `seen`, `propensity` and `slot_propensity`. Without
    `ranking_id`, each row is a ranking of its own. The headers `user_id`, `item_id` and `click` are
    accepted too, and all headers match whatever their case, spaces, hyphens and underscores.

    Args:
        source: The path of a delimited text, Parquet, JSON Lines or Excel file, or a pandas,
            Polars or Arrow table. A `Log` is returned as it is, and takes no other argument.
        columns: Maps the names above to the table's own headers, which must then exist. Mapping
            an optional column to None leaves it unused.
        context: The column or columns that hold each ranking's context, which is taken from the
            first of its rows that has any. Columns named `context.NAME`, and the fields of a
            column `context` of objects, are context without being named. `[]` takes none.

    Returns:
        A `Log`, whose `columns` are those that were found and whose `ignored` are the table's
        other headers. Its values are converted and checked only when `batches` or `to_polars`
        reads them, so an invalid cell raises its error then.

    Raises:
        ValueError: If the source cannot be opened, a required or named column is missing, or
            `columns` is invalid.

    >>> import polars as pl
    >>> table = pl.DataFrame({
    ...     "request": [1, 1], "position": [2, 1], "item": ["tea", "coffee"],
    ...     "clicked": ["yes", "no"], "page": "home",
    ... })
    >>> log = read_log(table, columns={"ranking_id": "request"})
    >>> log.columns, log.ignored
    (('ranking_id', 'position', 'item', 'clicked'), ('page',))
    >>> log.to_polars().select("position", "item", "clicked").rows()
    [(1, 'coffee', False), (2, 'tea', True)]
    """
    if isinstance(source, Log):
        if columns or context is not None:
            option = "columns" if columns else "context"
            raise ValueError(f"{option} cannot change a Log. Give it to the first read_log.")
        return source
    wanted, named = renamed(LOG_COLUMNS, columns), column_names("context", context)
    has_context = context is None or bool(named)
    table = open_source(source, wanted, nested=CONTEXT if has_context else None)
    mapped = [ours for ours, theirs in (columns or {}).items() if theirs is not None]
    numbers = match_columns(table, wanted, ["position", "item", "clicked", *mapped])
    return Log(table, numbers, context_columns(table, named) if has_context else None)


def _read_ahead(batches: Iterator[list[Column]]) -> Iterator[list[Column]]:
    """Read the next batch on a second core while this one is converted."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def _convert(name: str, column: Column, day_first: Callable[[], bool | None]) -> pl.Series:
    if name in ID_COLUMNS:
        if name != "user":
            column.refuse_empty()
        return to_ids(column)
    if name in ("clicked", "seen"):
        return to_booleans(column)
    if name == "timestamp":
        return to_instants(column, day_first)
    return to_positions(column) if name == "position" else _propensities(column)


def to_positions(column: Column) -> pl.Series:
    column.refuse_empty()
    numbers = to_numbers(column)
    column.refuse(numbers == 0, "is not a position: they count from 1. Add 1 to every position.")
    column.refuse(
        ~numbers.is_between(1, MAX_RANKING_ROWS) | (numbers != numbers.floor()),
        f"is not a position. Use a whole number from 1 to {MAX_RANKING_ROWS:,}.",
    )
    return numbers.cast(pl.Int16)


def _propensities(column: Column) -> pl.Series:
    # A probability has no thousands separator, so a comma can only be a decimal mark.
    if column.values.dtype == pl.String:
        numbers = to_numbers(column.with_values(column.values.str.replace(",", ".", literal=True)))
    else:
        numbers = to_numbers(column)
    column.refuse(
        ~numbers.is_between(0, 1, closed="right"),
        "is not the chance of a shown item. Use a number above 0 and at most 1, or leave it empty.",
    )
    return numbers


def _with_one_context(frame: pl.DataFrame) -> pl.DataFrame:
    """Give all of a ranking's rows the context of its first row that has any."""
    first, contexts = frame["first"].to_numpy(), frame[CONTEXT]
    rows = np.where(contexts.is_null().to_numpy(), frame.height, np.arange(frame.height))
    chosen = np.minimum.reduceat(rows, np.flatnonzero(first))[first.cumsum() - 1]
    return frame.with_columns(contexts.extend_constant(None, 1).gather(chosen))


def _whole_rankings(frames: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Regroup sorted rows into frames of up to `rows` rows, without splitting a ranking."""
    rest = None
    for frame in frames:
        rest = frame if rest is None else pl.concat([rest.drop("first"), frame])
        ranking = pl.col("ranking_id")
        rest = rest.with_columns(
            first=ranking.ne_missing(ranking.shift()) if "ranking_id" in rest else pl.lit(True)
        )
        # The last ranking may go on in the next frame, so only a later start is a place to cut.
        starts = rest["first"].arg_true().cast(pl.Int64).to_numpy()
        done = 0
        while done < len(starts) - 1 and starts[done] + rows < rest.height:
            end = max(done + 1, int(starts.searchsorted(starts[done] + rows, "right")) - 1)
            yield rest[starts[done] : starts[end]]
            done = end
        rest = rest[starts[done] :]
    if rest is not None:
        yield rest
