"""The world of the clustered-feedback paper."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from kinrank.inputs import checks
from kinrank.inputs.tables.ratings import RatingsTable, read_ratings
from kinrank.kernels.arrays import Floats
from kinrank.worlds.base import Scene, World

MOST_ARMS = 4096
JESTER_ARMS = 81


class Arms(World):
    """One user, and arms that reveal the rewards of their whole cluster.

    In a list, each examined arm reveals its cluster. Linear policies see one-hot features.

    Args:
        means: The arms' Bernoulli means, or how many to draw uniformly from [0.1, 0.9] in each
            run. By default, 15 are drawn.
        clusters: Lists of arm numbers, or a cluster size. Given a size, each run splits the arms
            into clusters at random. A size of 1 is bandit feedback, and a size equal to the number
            of arms is full feedback.
        ratings: In place of Bernoulli rewards, one row of this table is drawn each round. It is
            a (users, arms) array in [0, 1], or a ratings file. With a file, the arms are Jester's
            first 81 jokes or else the most rated items, and `means` may give their number. Only
            the users who rated all of the arms are kept.
    """

    _k = 1

    def __init__(
        self,
        means: Sequence[float] | int | None = None,
        clusters: Sequence[Sequence[int]] | int = 1,
        *,
        ratings: Any = None,
    ) -> None:
        self._means: Floats | None = None
        self._rows: Floats | None = None
        self._rounds = 5_000 if ratings is None else 25_000
        if isinstance(means, Iterable):
            if ratings is not None:
                raise ValueError("give either the arms' means or ratings, not both")
            self._means = np.array([checks.number("each of means", m, 0, 1) for m in means])
        elif means is not None:
            checks.whole("means, as a number of arms,", means, 1, MOST_ARMS)
        if ratings is not None:
            if isinstance(ratings, str | os.PathLike):
                ratings = complete_rows(read_ratings(ratings), means)
            self._rows = _checked_rows(ratings)
            self._means = self._rows.mean(axis=0)
        count = (means or 15) if self._means is None else len(self._means)
        self._count = checks.whole("the number of arms", count, 1, MOST_ARMS)
        self._clusters = self._checked_clusters(clusters)

    def __repr__(self) -> str:
        return f"Arms({self._count} arms, clusters={checks.show(self._clusters)})"

    def _checked_clusters(self, clusters: Any) -> list[list[int]] | int:
        if isinstance(clusters, Integral):
            return checks.whole("clusters, as a size,", clusters, 1, self._count)
        return arm_clusters(clusters, self._count)

    def _draw(self, rng: Generator) -> Scene:
        means = rng.uniform(0.1, 0.9, self._count) if self._means is None else self._means
        clusters = self._clusters
        if isinstance(clusters, int):
            shuffled = rng.permutation(self._count).tolist()
            clusters = [shuffled[i : i + clusters] for i in range(0, self._count, clusters)]
        return Scene(
            np.eye(self._count),
            means[np.newaxis],
            np.zeros(1, np.int64),
            arm_clusters=clusters,
            reward_rows=self._rows,
        )


def arm_clusters(clusters: Any, arms: int) -> list[list[int]]:
    try:
        return [[checks.whole("an arm in clusters", a, 0, arms - 1) for a in c] for c in clusters]
    except TypeError:
        raise ValueError(
            f"clusters must be lists of arm numbers, not {checks.show(clusters)}"
        ) from None


def complete_rows(table: RatingsTable, arms: Any = None) -> Floats:
    """The ratings of the users who rated all the arms, scaled to [0, 1]."""
    frame, rating = table.frame, pl.col("rating")
    if table.layout == "jester":
        items = [str(joke + 1) for joke in range(arms or JESTER_ARMS)]
        scaled = (rating + 10) / 20
    else:
        counts = frame.group_by("item").len().sort("len", "item", descending=[True, False])
        items = counts["item"].head(arms or 15).to_list()
        scaled = ((rating - rating.min()) / (rating.max() - rating.min())).fill_nan(0.5)
    kept = frame.with_columns(scaled).filter(pl.col("item").is_in(items))
    kept = kept.filter(pl.len().over("user") == len(items))
    if kept.is_empty():
        raise ValueError(f"no user rated all {len(items)} arms; ask for fewer")
    wide = kept.pivot("item", index="user", values="rating")
    return np.ascontiguousarray(wide.select(items).to_numpy())


def _checked_rows(ratings: Any) -> Floats:
    try:
        rows = np.array(ratings, np.float64, order="C")
    except (TypeError, ValueError):
        rows = np.zeros(0)
    if rows.ndim != 2 or not rows.size or not ((rows >= 0) & (rows <= 1)).all():
        raise ValueError("ratings must be a file's path, or a 2-D array of numbers from 0 to 1")
    return rows
