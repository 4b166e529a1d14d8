"""Sorts a click log of any size, on disk.

Only our own column names go into the SQL, and DuckDB reads only the files written here.
"""

import glob
import tempfile
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Protocol

import duckdb
import polars as pl
import pyarrow as pa

from kinrank.inputs.cells.values import INTEGER, as_integers
from kinrank.inputs.tables.held_frames import HeldFrames
from kinrank.inputs.tables.log_cells import ID_COLUMNS
from kinrank.inputs.tables.screening import MAX_RANKING_ROWS, Screen

_FETCH_ROWS = 100_000
_MEMORY_BYTES = 160_000_000
# DuckDB cannot spill the rows that it is merging, so very long ids need more than that.
_ROWS_IN_MEMORY = 1_000_000
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 2,  # Each thread needs its own share of the memory.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}

# Raises an error about one ranking, given its id and the rest of the sentence.
Refuse = Callable[[str, str], None]


class Rows(Protocol):
    """The rows of a log, and what is left to do to them once all are known."""

    joins: bool  # Whether `finished` may join them with other rows.
    may_be_ordered: bool  # Whether to look for an order that makes sorting needless.

    def frames(self, folder: Path) -> Iterable[pl.DataFrame]: ...

    def unused_if_finished(self) -> set[str] | None: ...

    def finished(self, database: duckdb.DuckDBPyConnection, folder: Path) -> str: ...

    def refuse(self, ranking_id: str, problem: str) -> None: ...


def in_order(rows: Rows) -> Generator[pl.DataFrame, None, None]:
    """Sort the rows. Nothing is yielded until all are read and each ranking checked.

    Ids come out as Int64 if the whole column is integers, else as String.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="kinrank-") as name:
            folder = Path(name)
            held, screen = HeldFrames(folder), Screen(folder)
            row_bytes, ordered = _stage(rows, folder, held, screen)
            if not row_bytes:
                return
            if ordered and (unused := rows.unused_if_finished()) is not None:
                yield from (frame.drop(unused) for frame in held.take())
                return
            for number, frame in enumerate(held.take()):
                _write_parquet(frame, folder, number)
            memory = max(_MEMORY_BYTES, row_bytes * _ROWS_IN_MEMORY)
            settings = _SETTINGS | {"temp_directory": name, "memory_limit": f"{memory}B"}
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                staged = staged_files(database, folder, "*.parquet")
                staged.create_view("staged")
                uneven = not ordered and not screen.passes()
                if uneven:
                    _check_rankings(database, staged.columns, rows.refuse)
                log = database.sql(rows.finished(database, folder))
                if rows.joins:
                    # The sort needs all of the memory, so a join must end before it.
                    log.write_parquet(str(folder / "finished"), compression="lz4")
                    log = staged_files(database, folder, "finished")
                log.create_view("log")
                result = log if ordered else database.sql(_sorting(log, uneven))
                for batch in result.to_arrow_reader(_FETCH_ROWS):
                    yield pl.DataFrame(batch)
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise ValueError(
            f"The log could not be sorted in {tempfile.gettempdir()} "
            f"({str(error).splitlines()[0]}). Point TMPDIR at a disk with more room, or split it."
        ) from None


def _stage(rows: Rows, folder: Path, held: HeldFrames, screen: Screen) -> tuple[int, bool]:
    """Put the frames in `held` while they are in order, and otherwise in files for DuckDB.

    Returns the largest mean row size of any frame in bytes (0 if there are no frames), and whether
    the rows were already in order. Frames are given to `screen` only after one is found to be out
    of order, and then the earlier ones are too.
    """
    row_bytes, ordered, last = 0, rows.may_be_ordered, None
    for number, frame in enumerate(rows.frames(folder)):
        row_bytes = max(row_bytes, int(frame.estimated_size() / frame.height))
        # Integers sort several times as fast as text.
        ids = [as_integers(frame[name]) for name in ID_COLUMNS if name in frame.columns]
        compact = frame.with_columns(column for column in ids if column is not None)
        ordered, last = ordered and _continues_in_order(last, compact), compact[-1:]
        if ordered:
            held.add(compact)
            continue
        for earlier_number, earlier in enumerate(held.take()):
            screen.add(earlier.cast(frame.schema))
            _write_parquet(earlier, folder, earlier_number)
        screen.add(frame)
        _write_parquet(compact, folder, number)
    pa.default_memory_pool().release_unused()
    return row_bytes, ordered


def _write_parquet(frame: pl.DataFrame, folder: Path, number: int) -> None:
    frame.write_parquet(folder / f"{number:09}.parquet", compression="lz4", statistics=False)


def _continues_in_order(last: pl.DataFrame | None, frame: pl.DataFrame) -> bool:
    """Whether `frame`, which follows the row `last`, is already sorted.

    It is if its integer ranking ids rise with time, and each ranking has one user and rising
    positions.
    """
    alike = last is None or last.schema == frame.schema
    if not alike or frame.schema.get("ranking_id") != pl.Int64:
        return False
    ranking, position = pl.col("ranking_id"), pl.col("position")
    within = (ranking == ranking.shift()) & (position > position.shift())
    if "user" in frame.columns:
        within &= pl.col("user").eq_missing(pl.col("user").shift())
    follows = within | (ranking > ranking.shift())
    if "timestamp" in frame.columns:
        follows &= pl.col("timestamp") >= pl.col("timestamp").shift()
    rows = frame if last is None else pl.concat([last, frame])
    return bool(rows.select(follows.fill_null(False).slice(1).all()).item())


def staged_files(
    database: duckdb.DuckDBPyConnection, folder: Path, pattern: str
) -> duckdb.DuckDBPyRelation:
    # A column that is text in any of the files becomes text in all.
    files = str(Path(glob.escape(str(folder)), pattern))
    return database.read_parquet(files, hive_partitioning=False, union_by_name=True)


def _sorting(log: duckdb.DuckDBPyRelation, uneven: bool) -> str:
    """The SQL that sorts the rows. `uneven` says whether `_check_rankings` made that table."""
    names = log.columns
    tables, keys = "log", ["timestamp"] if "timestamp" in names else []
    if uneven and keys:
        tables, keys = "log LEFT JOIN uneven USING (ranking_id)", ["coalesce(start, timestamp)"]
    if "ranking_id" in names:
        if log.types[names.index("ranking_id")] == "VARCHAR":
            keys.append(
                f"CASE WHEN regexp_matches(ranking_id, '{INTEGER}') "
                "THEN TRY_CAST(ranking_id AS HUGEINT) END"
            )
        keys.append("ranking_id")
    keys += [f'"{name}"' for name in dict.fromkeys(["position", *names]) if name not in keys]
    return f"SELECT log.* FROM {tables} ORDER BY {', '.join(keys)}"


def _check_rankings(database: duckdb.DuckDBPyConnection, names: list[str], refuse: Refuse) -> None:
    """Refuse a ranking that has too many rows or more than one user.

    The rankings whose rows have different timestamps are left in the table `uneven`, each with its
    earliest one.
    """
    user = 'hash("user")' if "user" in names else "0"  # Unlike min and max, hash counts a null.
    time = "timestamp" if "timestamp" in names else "0"
    database.execute(
        f"""CREATE TABLE uneven AS
        SELECT ranking_id, min({time}) AS start,
            count(*) > {MAX_RANKING_ROWS} AS too_long, min({user}) < max({user}) AS shared
        FROM staged GROUP BY ranking_id HAVING too_long OR shared OR start < max({time})"""
    )
    faulty = "SELECT ranking_id, too_long FROM uneven WHERE too_long OR shared ORDER BY 1 LIMIT 1"
    for ranking_id, too_long in database.sql(faulty).fetchall():
        fault = f"more than {MAX_RANKING_ROWS:,} rows" if too_long else "more than one user"
        refuse(str(ranking_id), f"is a ranking with {fault}. Give each list shown its own id.")
