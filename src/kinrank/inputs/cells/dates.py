"""Cells as instants in UTC. A time with no zone is taken as UTC."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property

import polars as pl
import pyarrow as pa

from kinrank.inputs.cells.numbers import are_integers_between
from kinrank.inputs.formats.source import Column

INSTANT = pl.Datetime("us", "UTC")

_FIX = "Write it as 2024-01-31 13:45:00, or as seconds since 1970."
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<day>.+?)"
    r"(?:(?:T|,? +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?\s*(?<half>[ap]m)?"
    r"\s*(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>[01][0-9]):?(?<minutes>[0-5][0-9])?)?)?$"
)
# 01/02/2024 and 01-02-2024 put the month first in some countries. 01.02.2024 does not.
_EITHER_ORDER = r"^([0-9]{1,2})[-/]([0-9]{1,2})[-/][0-9]{4}\b"
_DAY_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")

# The years 2000 to 2099 as a spreadsheet numbers its days, and the number of 1 January 1970.
_SERIALS, _SERIAL_OF_1970 = (36_526, 73_051), 25_569
# A date with no separators, as in 20240131, which may go on with minutes or with seconds.
_COMPACT = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-9]{4}|[0-9]{6})?(\.0+)?$"


class Habits:
    """How a column writes its dates. To tell may take all of its cells, so it is done on demand."""

    def __init__(
        self, batches: Callable[[], Iterable[Column]], usually_day_first: bool | None
    ) -> None:
        self._batches, self._usually_day_first = batches, usually_day_first

    @cached_property
    def day_first(self) -> bool | None:
        found = _day_comes_first(self._batches())
        return self._usually_day_first if found is None else found

    @cached_property
    def serials(self) -> bool:
        return all(_are_serials(column.values) for column in self._batches())

    @cached_property
    def compact(self) -> bool:
        return all(_are_compact(column.values) for column in self._batches())


def _are_compact(cells: pl.Series) -> bool:
    return all(part.cast(pl.String).str.contains(_COMPACT).all() for part in (cells[:1], cells))


def _are_serials(cells: pl.Series) -> bool:
    numbers = (part.drop_nulls().cast(pl.Float64, strict=False) for part in (cells[:1], cells))
    return all(part.is_between(*_SERIALS).fill_null(False).all() for part in numbers)


def _day_comes_first(batches: Iterable[Column]) -> bool | None:
    """Whether 01/02/2024 is in February, as the first unambiguous date shows. None if none does."""
    for column in batches:
        pairs = column.values.str.extract_groups(_EITHER_ORDER).struct.unnest().cast(pl.Int8)
        unambiguous = pairs.filter(pl.max_horizontal(pl.all()) > 12)
        if unambiguous.height:
            return bool(unambiguous.item(0, 0) > 12)
    return None


def to_instants(column: Column, habits: Habits) -> pl.Series:
    column.refuse_empty()
    values = column.values
    if isinstance(values.dtype, pl.Datetime) or values.dtype == pl.Date:
        return values.cast(INSTANT)
    if values.dtype.is_numeric():
        return _from_numbers(column, values, habits)
    text = column.text("dates and times")
    for number in (pl.Int64, pl.Float64):
        if not any(part.cast(number, strict=False).has_nulls() for part in (text[:1], text)):
            return _from_numbers(column, text.cast(number), habits)
    # Arrow parses a batch of plain ISO 8601 many times as fast as `_parse` does.
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            # Try one cell first, since a cast that fails on every cell is slow.
            text[:1].to_arrow().cast(pa.timestamp("us", zone))
            return pl.Series(text.to_arrow().cast(pa.timestamp("us", zone))).cast(INSTANT)
    return _parse(column, text, habits)


def _from_numbers(column: Column, numbers: pl.Series, habits: Habits) -> pl.Series:
    if _are_serials(numbers) and habits.serials:
        millis = (numbers.cast(pl.Float64) - _SERIAL_OF_1970) * 86_400_000
        return (millis.round().cast(pl.Int64) * 1_000).cast(INSTANT)
    if _are_compact(numbers) and habits.compact:
        digits = numbers.cast(pl.Int64).cast(pl.String).str.pad_end(14, "0")
        instants = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
        column.refuse(instants.is_null(), f"is not a date. {_FIX}")
        return instants.cast(INSTANT)
    if are_integers_between(numbers, 0, 10**11 - 1):  # All are seconds, as is usual.
        return (numbers.cast(pl.Int64) * 1_000_000).cast(INSTANT)
    size = numbers.cast(pl.Float64).abs()
    column.refuse(~(size < 9e18), f"is not a time. {_FIX}")
    whole = numbers.dtype.is_integer()
    count = pl.lit(numbers.cast(pl.Int64 if whole else pl.Float64))
    # For dates from 1973 to 5138, the magnitude shows whether the unit is s, ms, µs or ns.
    micros = (
        pl.when(size < 1e11).then(count * 1_000_000)
        .when(size < 1e14).then(count * 1_000)
        .when(size < 1e17).then(count)
        .otherwise(count // 1_000)
    )  # fmt: skip
    return pl.select(micros.round().cast(pl.Int64).cast(INSTANT)).to_series()


def _parse(column: Column, text: pl.Series, habits: Habits) -> pl.Series:
    parts = text.str.strip_chars().str.extract_groups(_PARTS).struct.unnest()
    days: dict[str, date | None] = {}
    for day in parts["day"].drop_nulls().unique(maintain_order=True):
        numeric = "%d %m %Y"
        if pair := re.match(_EITHER_ORDER, day):
            if habits.day_first is None and int(pair[1]) != int(pair[2]):
                column.refuse(
                    parts["day"] == day,
                    f"is ambiguous: no date in the column shows whether days or months come "
                    f"first. {_FIX}",
                )
            numeric = "%d %m %Y" if habits.day_first else "%m %d %Y"
        days[day] = _day(day, (numeric, *_DAY_FORMATS))
        if days[day] is None:
            break

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = pl.coalesce(number("hour") % 12 + 12 * afternoon.cast(pl.Int64), number("hour"))
    offset = (60 * number("hours") + number("minutes")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    midnight = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Date).cast(INSTANT)
    time = pl.duration(
        hours=hour, minutes=number("minute") - offset, seconds=number("second"), microseconds=micros
    )
    instants = parts.select(midnight + time).to_series()
    column.refuse(instants.is_null(), f"is not a date, or not in the others' order. {_FIX}")
    return instants


def _day(text: str, formats: Iterable[str]) -> date | None:
    words = " ".join(re.split(r"[-/., ]+", text))
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date()
    return None
