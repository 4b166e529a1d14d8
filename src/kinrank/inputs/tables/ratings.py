"""Ratings: a plain table, or the layouts of MovieLens and Jester."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from kinrank.inputs.cells.numbers import decimal_mark, to_numbers
from kinrank.inputs.cells.values import to_whole_ids
from kinrank.inputs.formats.header import match_columns, renamed
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.formats.source import Source, Wanted
from kinrank.inputs.labels import fold

MAX_RATINGS = 50_000_000
RATING_COLUMNS: Wanted = {
    "user": ["user", "user_id"],
    "item": ["item", "item_id", "movie_id"],
    "rating": ["rating"],
}

_JOKES = 100
_UNRATED = 99
# Where user, item and rating stand in MovieLens's headerless files, by separator and width.
_MOVIELENS = {("\t", 4): [0, 1, 2], ("::", 4): [0, 1, 2]}


@dataclass(frozen=True, eq=False)
class RatingsTable:
    """`frame` has `user` and `item` (String) and `rating` (Float64), in the file's order."""

    frame: pl.DataFrame
    layout: Literal["jester", "movielens", "plain"]


def read_ratings(source: object, *, columns: Mapping[str, str] | None = None) -> RatingsTable:
    """Read ratings from a path or a table. `columns` maps our names to the table's."""
    wanted = renamed(RATING_COLUMNS, columns)
    return _by_layout(open_source(source, wanted), wanted)


def _by_layout(source: Source, wanted: Wanted) -> RatingsTable:
    width = len(source.headers)
    if not source.has_header and width == _JOKES + 1:
        return RatingsTable(_jester(source), "jester")
    if not source.has_header and (numbers := _MOVIELENS.get((source.separator or "", width))):
        names = dict(zip(numbers, RATING_COLUMNS, strict=True))
        headers = tuple(names.get(number, "") for number in range(width))
        return RatingsTable(_triples(replace(source, headers=headers), numbers), "movielens")
    numbers = list(match_columns(source, wanted, required=wanted).values())
    movielens = [fold(source.headers[n]) for n in numbers] == ["userid", "movieid", "rating"]
    return RatingsTable(_triples(source, numbers), "movielens" if movielens else "plain")


def _triples(source: Source, numbers: list[int]) -> pl.DataFrame:
    user, item, rating = source.whole(numbers, limit=MAX_RATINGS)
    rating.refuse_empty()
    frame = pl.DataFrame(
        {
            "user": to_whole_ids(user).cast(pl.String),
            "item": to_whole_ids(item).cast(pl.String),
            "rating": to_numbers(rating),
        }
    )
    latest = frame.unique(["user", "item"], keep="last", maintain_order=True)
    if repeats := frame.height - latest.height:
        warnings.warn(
            f"{source.name}: dropped {repeats:,} of {frame.height:,} ratings, because the same "
            "user rates the same item again further down.",
            stacklevel=4,
        )
    return latest


def _jester(source: Source) -> pl.DataFrame:
    # The first column counts the user's ratings; it is not an id.
    jokes = source.whole(range(1, _JOKES + 1), limit=MAX_RATINGS // _JOKES)
    mark = decimal_mark(jokes)
    matrix = np.empty((len(jokes[0].values), _JOKES))
    for number, joke in enumerate(jokes):
        joke.refuse_empty(f"Write {_UNRATED} where a joke is unrated.")
        ratings = to_numbers(joke, mark=mark)
        joke.refuse(
            (ratings.abs() > 10) & (ratings != _UNRATED),
            f"is not a Jester rating, which is from -10 to 10, or {_UNRATED}. "
            "Other ratings need a header: user, item, rating.",
        )
        matrix[:, number] = ratings.to_numpy()
    users, items = np.nonzero(matrix != _UNRATED)
    frame = pl.DataFrame({"user": users, "item": items + 1, "rating": matrix[users, items]})
    return frame.cast({"user": pl.String, "item": pl.String})
