"""Features for items that have none, from the likes in ratings or in a click log."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import polars as pl
from scipy import sparse

from kinrank.inputs.cells.values import plain_ids
from kinrank.inputs.formats.header import renamed
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.tables.items import Items
from kinrank.inputs.tables.log import LOG_COLUMNS, Log, read_log
from kinrank.inputs.tables.ratings import RATING_COLUMNS, RatingsTable, read_ratings
from kinrank.inputs.tables.svd import check_dim, default_threshold, item_vectors


def svd_features(
    source: object,
    dim: int = 20,
    *,
    threshold: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> Items:
    """Give each item `dim` features, so that items liked by the same users are alike.

    `source` holds ratings or a click log, and `columns` maps our names to its own. A like is a
    click, or a rating above `threshold`: by default 3 for MovieLens, 5 for Jester, and otherwise
    the middle of the ratings' range. The features are V·Σ of a truncated SVD of the users × items
    likes, scaled so that the longest vector has length 1.
    """
    check_dim(dim)
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise ValueError(f"threshold must be a finite number, not {threshold!r}.")
    table = source if isinstance(source, Log | RatingsTable) else _read(source, threshold, columns)
    if isinstance(table, Log):
        if threshold is not None:
            raise ValueError("threshold is for ratings, and this is a click log. Leave it out.")
        items, likes = _clicks(table)
        if likes.is_empty():
            raise ValueError("The log has no clicks to compute features from. Use a longer one.")
    else:
        threshold = default_threshold(table) if threshold is None else threshold
        items, likes = table.frame["item"], table.frame.filter(pl.col("rating") > threshold)
        if likes.is_empty():
            raise ValueError(
                f"No rating is above {threshold}, so there are no likes. Lower threshold."
            )

    # Sorting both sides makes the result independent of the order of the rows.
    ids = tuple(sorted(plain_ids(items.unique())))
    rows = likes["user"].rank("dense").to_numpy() - 1
    places = likes["item"].cast(pl.Enum(list(map(str, ids)))).to_physical().to_numpy()
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, places)), (rows.max() + 1, len(ids)))
    return Items(ids, item_vectors(matrix, dim), tuple(f"svd[{i}]" for i in range(dim)))


def _read(
    source: object, threshold: float | None, columns: Mapping[str, str] | None
) -> Log | RatingsTable:
    wanted = renamed({**LOG_COLUMNS, **RATING_COLUMNS}, columns)
    table = open_source(source, wanted)
    if table.find(*wanted["clicked"]) is None:
        return read_ratings(source, columns=columns)
    if table.find(*wanted["rating"]) is None:
        return read_log(source, columns=columns, context=[])
    if threshold is None:
        raise ValueError(
            f"{table.name} has both ratings and clicks. Give a threshold to use the ratings, "
            "or pass read_log(source) to use the clicks."
        )
    return read_ratings(source, columns=columns)


def _clicks(log: Log) -> tuple[pl.Series, pl.DataFrame]:
    """Every item shown, and the distinct (user, item) pairs with a click."""
    items = pl.Series(dtype=pl.String)
    pairs = [pl.DataFrame(schema={"user": pl.String, "item": pl.String})]
    rankings = 0
    for batch in log.batches():
        # An anonymous ranking counts as a user of its own.
        user = pl.format("ranking {}", pl.col("first").cum_sum().cast(pl.Int64) + rankings)
        if "user" in log.columns:
            user = pl.coalesce("user " + pl.col("user"), user)
        pairs.append(batch.with_columns(user=user).filter("clicked").select("user", "item"))
        items = pl.concat([items, batch["item"]]).unique()
        rankings += int(batch["first"].sum())
    return items, pl.concat(pairs).unique()
