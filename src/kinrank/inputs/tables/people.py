"""Who likes what, and what else is known of each person."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from kinrank.inputs.cells.contexts import to_contexts, unpacked, value_of
from kinrank.inputs.cells.values import to_booleans, to_whole_ids
from kinrank.inputs.formats.header import match_columns, renamed
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.formats.source import Source, listed, shown
from kinrank.inputs.tables.items import UNNAMED
from kinrank.inputs.tables.log import LOG_COLUMNS
from kinrank.inputs.tables.ratings import MAX_RATINGS, RATING_COLUMNS, read_ratings
from kinrank.inputs.tables.svd import default_threshold
from kinrank.inputs.warning import warn

MAX_PEOPLE = 5_000_000
MOST_GRADES = 21  # on a scale of ratings
_VERDICT = r"(?i)^(-?[0-9]{1,2}([.,][0-9])?|true|false|yes|no)$"

_PERSON = [*RATING_COLUMNS["user"], "id"]
_LIKE_COLUMNS = {**RATING_COLUMNS, "clicked": [*LOG_COLUMNS["clicked"], "liked"]}


def read_likes(
    source: object, threshold: float | None, columns: Mapping[str, Any] | None
) -> pl.DataFrame:
    """Distinct rows of `user` and `item`, both as text, and `liked`.

    In ratings a like is a rating above the threshold, and in a click log it is a click. In any
    other table each row is one.
    """
    wanted = renamed(_LIKE_COLUMNS, columns)
    mapped = [ours for ours, theirs in (columns or {}).items() if theirs is not None]
    table = open_source(source, wanted)
    if not table.has_header and len(table.headers) == 2:
        table.require(*wanted["user"], fix="")
    has_ratings = "rating" in mapped or table.find(*wanted["rating"]) is not None
    if not table.has_header or (has_ratings and "clicked" not in mapped):
        ratings = read_ratings(source, columns=columns)
        threshold = default_threshold(ratings) if threshold is None else threshold
        pairs = ratings.frame.select("user", "item", liked=pl.col("rating") > threshold)
        lack = f"no rating above the threshold of {threshold:g}"
    else:
        if threshold is not None:
            raise ValueError(f"threshold is for ratings, and {table.name} is not read as ratings.")
        numbers = match_columns(table, {**wanted, "rating": []}, ["user", "item", *mapped])
        read = table.whole(list(numbers.values()), limit=MAX_RATINGS)
        if "clicked" not in numbers and not {"rating", "clicked"} & set(columns or ()):
            _warn_of_unread_verdicts(table, set(numbers.values()))
        named = read[0].values.is_not_null()  # Guests are not people with known tastes.
        read = [
            replace(c, values=c.values.filter(named), records=c.records.filter(named)) for c in read
        ]
        user, item, *clicked = read
        ids = {"user": to_whole_ids(user), "item": to_whole_ids(item)}
        rows = pl.DataFrame(ids).cast(pl.String)
        rows = rows.with_columns(liked=to_booleans(clicked[0]) if clicked else True)
        pairs, lack = (
            rows.group_by("user", "item").agg(pl.col("liked").any()),
            f"no {'click' if clicked else 'row'} by a known user",
        )
    if not pairs["liked"].any():
        raise ValueError(f"{table.name} has {lack}, so no one likes anything.")
    return pairs


def _warn_of_unread_verdicts(table: Source, used: set[int]) -> None:
    """Point out a column of a few small numbers or truth values, which may be ratings or clicks."""
    others = [number for number in range(len(table.headers)) if number not in used]
    for column in next(table.batches(others), []) if others else ():
        kind = column.values.dtype
        if not (kind.is_numeric() or kind in (pl.String, pl.Boolean)):
            continue
        cells = column.values.cast(pl.String).drop_nulls().unique()
        if 1 < len(cells) <= MOST_GRADES and cells.str.contains(_VERDICT).all():
            warn(
                f"Every row of {table.name} counts as a like, whatever its {shown(column.header)}. "
                "If that column tells likes from others, name it in columns or --columns, as "
                "`rating` or `clicked`. If not, say so with columns={'rating': None}, "
                "or --columns rating=."
            )
            return


def read_attributes(source: object, people: pl.Series) -> dict[str, dict[str, Any]]:
    """Each of these people's row of a table, as a context. One who has no row is left out."""
    table = open_source(source, {"user": _PERSON})
    key = table.require(*_PERSON, fix="Call the column of people's ids 'user'.")
    others = [n for n, name in enumerate(table.headers) if n != key and not UNNAMED.fullmatch(name)]
    for number in others:
        table.find(table.headers[number])  # Refuses two columns of one name.
    if not others:
        raise ValueError(f"{table.name} has no column of attributes beside the people's ids.")
    user, *attributes = table.whole([key, *others], limit=MAX_PEOPLE)
    ids = to_whole_ids(user).cast(pl.String)
    user.refuse(~ids.is_first_distinct(), "is in the table twice. Keep one of the rows.")
    names = [column.header for column in attributes]
    contexts = to_contexts(names, attributes)
    wanted = ids.is_in(people.implode())
    if not wanted.any():
        raise ValueError(
            f"{table.name} has none of the people in the likes, such as "
            f"{listed(people[:3].to_list())}. Write their ids alike in both."
        )
    if missing := len(people) - int(wanted.sum()):
        message = f"{table.name} lacks {missing:,} of the {len(people):,} people in the likes"
        warn(f"{message}, whose attributes count as unknown.")
    rows = zip(ids.filter(wanted), unpacked(names, contexts.filter(wanted)).to_dicts(), strict=True)
    return {id: {name: value_of(cell) for name, cell in row.items() if cell} for id, row in rows}
