"""Estimates how many times over a merge of FactorTS's parts could correct one error.

FactorTS keeps no covariances. So each weight corrects an error as if it were alone, by the share of
its evidence that is new. One learner sees the result at its next ranking, and stops in time. Parts
do not see each other's steps, so the shares of all the weights that occur together add up.

Each value of the context has a weight on each of an item's coordinates. The coordinates occur
together if features are correlated, or if a few items fill most lists.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from kinrank.inputs.cells.contexts import tokens_of
from kinrank.inputs.cells.values import factorise
from kinrank.inputs.context import TOKEN
from kinrank.inputs.ids import Id
from kinrank.inputs.tables.context_columns import CONTEXT
from kinrank.kernels.arrays import Floats
from kinrank.policies.factor.model import MOST_COORDINATES

SAMPLE_SIZE = 2000
# Beside the profiles of its context, every ranking has everyone's profile and the items' effects.
OTHER_PROFILES = 2
# A weight's prior is worth about this many rankings: a variance of 0.005, and a click in five.
PRIOR_RANKINGS = 1000


class _Sample(NamedTuple):
    """Some rankings, with sums over all of them that are estimated from a sample."""

    rankings: int
    contexts: list[list[int]]  # the values of each sampled ranking
    counts: dict[int, float]  # of the rankings that have each value
    products: Floats  # (coordinates, coordinates) of an item in each ranking


class Overshoot:
    """It knows only the rankings that it is told of, and so errs on the high side."""

    def __init__(
        self,
        fields: Sequence[str],
        coordinates_of: Callable[[Id], Floats],
        half_life: float | None,
    ) -> None:
        self._fields, self._coordinates_of, self._half_life = fields, coordinates_of, half_life
        self._rankings = 0.0
        self._counts: dict[int, float] = {}
        self._squares = np.zeros(MOST_COORDINATES)  # of each coordinate

    def of(self, frame: pl.DataFrame) -> float:
        """The largest correction, if these rankings came next and were divided into many parts."""
        new = self._sample(frame)
        usual = _share(new.rankings, self._rankings)
        shares = {value: _share(n, self._counts.get(value, 0.0)) for value, n in new.counts.items()}
        context = max(sum(shares.get(value, 0.0) for value in values) for values in new.contexts)
        # The shares of coordinates add up to this eigenvalue. It is `usual` if they are
        # uncorrelated, and the items are like those before.
        norms = np.sqrt(self._squares + new.products.diagonal() + PRIOR_RANKINGS)
        coordinates = np.linalg.eigvalsh(new.products / np.outer(norms, norms))[-1]
        return float((OTHER_PROFILES * usual + context) * max(1.0, coordinates / usual))

    def note(self, frame: pl.DataFrame) -> None:
        """Count these rankings as learned."""
        new = self._sample(frame)
        kept = 0.5 ** (new.rankings / self._half_life) if self._half_life else 1.0
        self._rankings = kept * (self._rankings + new.rankings)
        self._squares = kept * (self._squares + new.products.diagonal())
        self._counts = {
            value: kept * (self._counts.get(value, 0.0) + new.counts.get(value, 0.0))
            for value in self._counts | new.counts
        }

    def _sample(self, frame: pl.DataFrame) -> _Sample:
        rng, firsts = np.random.default_rng(0), frame["first"].arg_true().to_numpy()
        size = min(SAMPLE_SIZE, len(firsts))
        weight, tokens = len(firsts) / size, [b""]
        if self._fields:
            chosen = rng.choice(firsts, size, replace=False)
            tokens = tokens_of(self._fields, frame[CONTEXT].gather(chosen))
        contexts = [[value for value, _, _ in TOKEN.iter_unpack(own)] for own in tokens]
        # A value that the sample has only once may be in no other ranking at all.
        counts = {v: weight * (n - 1) for v, n in Counter(chain(*contexts)).items() if n > 1}
        items, codes = factorise(frame["item"].gather(rng.integers(frame.height, size=size)))
        points = np.zeros((len(items), MOST_COORDINATES))
        for point, coordinates in zip(points, map(self._coordinates_of, items), strict=True):
            point[: len(coordinates)] = coordinates
        products = weight * np.bincount(codes) * points.T @ points
        return _Sample(len(firsts), contexts, counts, products)


def _share(new: float, old: float) -> float:
    return new / (new + old + PRIOR_RANKINGS)
