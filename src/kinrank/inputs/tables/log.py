"""Click logs: one row for each item shown."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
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
from kinrank.inputs.tables.shelf_columns import (
    OPEN,
    RULES,
    SHELF_SCHEMA,
    VARIANT,
    ShelfCells,
    guessed_columns,
)
from kinrank.inputs.warning import warn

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
    | SHELF_SCHEMA
)
LOG_COLUMNS: Wanted = {name: [name] for name in _SCHEMA} | {
    "user": ["user", "user_id"],
    "item": ["item", "item_id"],
    "clicked": ["clicked", "click"],
}


class Log:
    """A click log, as `read_log` opens it. Its rows are read each time that they are asked for.

    `columns` lists the columns that were found, by kinrank's names, with `context.NAME` for each
    field of the context. `ignored` lists the headers of the source's other columns. A column that
    reading leaves out with a warning moves from the first to the second.
    """

    def __init__(
        self,
        source: Source,
        numbers: Mapping[str, int],
        context: Mapping[str, int] | None = None,
        guessed: Collection[str] = (),
    ) -> None:
        self._source = source
        self._numbers = numbers
        self._context = dict(context or {})  # each field's column
        self._guessed = [name for name in guessed if name in numbers]  # these may be left out
        self._used = list(dict.fromkeys([*numbers.values(), *self._context.values()]))
        self._list_columns(())

    def _list_columns(self, faulty: Collection[str]) -> None:
        names = [name for name in self._numbers if name not in faulty]
        self.columns = (*names, *map(header_of, self._context))
        used = {*(self._numbers[name] for name in names), *self._context.values()}
        self.ignored = tuple(
            header or f"column {number + 1}"
            for number, header in enumerate(self._source.headers)
            if number not in used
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
            frame = frame.hstack(unpacked(list(map(header_of, self._context)), frame[CONTEXT]))
        return frame.select(
            (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in self._schema().items()
        )

    def _schema(self) -> dict[str, pl.DataType]:
        schema = {name: _SCHEMA.get(name, pl.String()) for name in self.columns}
        return schema | {"first": pl.Boolean()}

    def _for_learning(self, with_context: bool) -> "Log":
        """The log without the columns that learning has no use for."""
        unused = RULES, VARIANT, OPEN
        numbers = {name: n for name, n in self._numbers.items() if name not in unused}
        return Log(self._source, numbers, self._context if with_context else None, self._guessed)

    def _batches(
        self, rows: int = 100_000, *, tell: Callable[[str], None] = warn
    ) -> Iterator[pl.DataFrame]:
        """Like `batches`, except that integer ids are not cast to text, and warnings go to `tell`.

        Any context is packed in the one column `CONTEXT`. The frames lack `earned`, `base_rank`,
        `rules`, `variant` or `open` if that column is empty in the whole log.
        """
        float_ids = set(ID_COLUMNS) & set(self.columns)
        shelf = ShelfCells(self._numbers, self._guessed, tell)
        ordered = in_order(self._checked(float_ids, shelf), float_ids, shelf.unused, self._refuse)
        return map(_with_one_request, _whole_rankings(ordered, rows))

    def to_polars(self) -> pl.DataFrame:
        """All of `batches` as one frame."""
        frames = list(self.batches())
        return pl.concat(frames) if frames else pl.DataFrame(schema=self._schema())

    def _checked(self, float_ids: set[str], shelf: ShelfCells) -> Iterator[pl.DataFrame]:
        """Yield validated and converted rows, in the source's order.

        It removes from `float_ids` each column that has an id not written like 7.0.
        """
        day_first = cache(
            lambda: day_comes_first(
                c for (c,) in self._source.batches([self._numbers["timestamp"]])
            )
        )
        for batch in _read_ahead(self._source.batches(self._used)):
            read = self._without_footers(dict(zip(self._used, batch, strict=True)))
            columns = {name: read[number] for name, number in self._numbers.items()}
            if columns["item"].values.is_empty():
                continue
            float_ids -= {name for name in float_ids if not written_as_floats(columns[name])}
            cells = {
                name: _convert(name, column, day_first)
                for name, column in columns.items()
                if name not in SHELF_SCHEMA
            }
            cells |= shelf.convert(columns, cells["clicked"])
            if self._context:
                fields = [read[number] for number in self._context.values()]
                cells[CONTEXT] = to_contexts(list(self._context), fields)
            yield pl.DataFrame(cells)
        self._list_columns(shelf.faulty)

    def _without_footers(self, read: dict[int, Column]) -> dict[int, Column]:
        """Skip the rows that only a guessed column fills, such as a total below `earned`."""
        if not (self._guessed and read[self._numbers["item"]].values.has_nulls()):
            return read
        guessed = {self._numbers[name] for name in self._guessed}
        filled = [column.values.is_not_null() for n, column in read.items() if n not in guessed]
        kept = np.any(filled, axis=0)
        return {
            n: replace(
                column, values=column.values.filter(kept), records=column.records.filter(kept)
            )
            for n, column in read.items()
        }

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

    Five more columns are optional: `earned`, what a clicked row brought in; `base_rank`, the
    item's rank among the request's base scores; `rules`, the request's `where`, `max_per`, `pin`
    and `value` as a JSON object; `variant`, the arm of an A/B test that served the ranking; and
    `open`, whether the ranking could still get feedback. If one of these holds something else, it
    is left out with a warning, or refused if `columns` names it.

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
    optional = {name: wanted[name] for name in SHELF_SCHEMA if name not in mapped}
    certain = {name: headers for name, headers in wanted.items() if name not in optional}
    numbers = match_columns(table, certain, ["position", "item", "clicked", *mapped])
    fields = context_columns(table, named) if has_context else {}
    guessed = guessed_columns(table, optional, {*numbers.values(), *fields.values()})
    numbers |= guessed
    return Log(table, {name: numbers[name] for name in wanted if name in numbers}, fields, guessed)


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


def _with_one_request(frame: pl.DataFrame) -> pl.DataFrame:
    """Give all of a ranking's rows the context, rules and variant of its first row that has any."""
    for cells in [frame[name] for name in (CONTEXT, RULES, VARIANT) if name in frame.columns]:
        first = frame["first"].to_numpy()
        rows = np.where(cells.is_null().to_numpy(), frame.height, np.arange(frame.height))
        chosen = np.minimum.reduceat(rows, np.flatnonzero(first))[first.cumsum() - 1]
        frame = frame.with_columns(cells.extend_constant(None, 1).gather(chosen))
    return frame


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
