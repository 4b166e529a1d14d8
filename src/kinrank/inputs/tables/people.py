"""Who likes what, and what else is known of each person."""

import warnings
from collections.abc import Mapping
from typing import Any

import polars as pl

from kinrank.inputs.cells.contexts import context_of, to_contexts
from kinrank.inputs.cells.values import to_booleans, to_whole_ids
from kinrank.inputs.formats.header import match_columns, renamed
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.formats.source import listed
from kinrank.inputs.tables.items import UNNAMED
from kinrank.inputs.tables.log import LOG_COLUMNS
from kinrank.inputs.tables.ratings import MAX_RATINGS, RATING_COLUMNS, read_ratings
from kinrank.inputs.tables.svd import default_threshold

MAX_PEOPLE = 5_000_000

_PERSON = [*RATING_COLUMNS["user"], "id"]


def read_likes(
    source: object, threshold: float | None, columns: Mapping[str, str] | None
) -> pl.DataFrame:
    """Distinct rows of `user` and `item`, both as text, and `liked`.

    In ratings a like is a rating above the threshold, and in a click log it is a click. In any
    other table each row is one.
    """
    wanted = renamed({**RATING_COLUMNS, "clicked": LOG_COLUMNS["clicked"]}, columns)
    table = open_source(source, wanted)
    if not table.has_header and len(table.headers) == 2:
        table.require(*wanted["user"], fix="")
    if not table.has_header or "rating" in (columns or {}) or table.find("rating") is not None:
        ratings = read_ratings(source, columns=columns)
        threshold = default_threshold(ratings) if threshold is None else threshold
        pairs = ratings.frame.select("user", "item", liked=pl.col("rating") > threshold)
        lack = f"no rating above the threshold of {threshold:g}"
    else:
        if threshold is not None:
            raise ValueError(f"threshold is for ratings, and {table.name} has no column 'rating'.")
        numbers = match_columns(table, wanted, required=["user", "item"])
        user, item, *clicked = table.whole(list(numbers.values()), limit=MAX_RATINGS)
        ids = {"user": to_whole_ids(user), "item": to_whole_ids(item)}
        rows = pl.DataFrame(ids).cast(pl.String)
        rows = rows.with_columns(liked=to_booleans(clicked[0]) if clicked else True)
        pairs, lack = rows.group_by("user", "item").agg(pl.col("liked").any()), "no click"
    if not pairs["liked"].any():
        raise ValueError(f"{table.name} has {lack}, so no one likes anything.")
    return pairs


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
    contexts = to_contexts({column.header: column for column in attributes})
    wanted = ids.is_in(people.implode())
    if not wanted.any():
        raise ValueError(
            f"{table.name} has none of the people in the likes, such as "
            f"{listed(people[:3].to_list())}. Write their ids alike in both."
        )
    if missing := len(people) - int(wanted.sum()):
        message = f"{table.name} lacks {missing:,} of the {len(people):,} people in the likes"
        warnings.warn(f"{message}, whose attributes count as unknown.", stacklevel=3)
    rows = zip(ids.filter(wanted), contexts.filter(wanted), strict=True)
    return {id: context_of(text) or {} for id, text in rows}
