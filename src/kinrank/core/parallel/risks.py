"""Estimates two ways in which a merge of FactorTS's parts can fall short of one learner.

Overshoot. FactorTS keeps no covariances, so each weight corrects an error as if it were alone, by
the share of its evidence that is new. One learner sees the result at its next ranking, and stops in
time. Parts do not see each other's steps, so the shares of all the weights that occur together add
up. Each value of the context has a weight on each of an item's coordinates. The coordinates occur
together if features are correlated, or if a few items fill most lists.

New values. The prior of a field's weights widens as they prove useful, and that lets them learn
more. Each part gets only as far with this as its own rankings take it. So a value that suddenly
becomes common, such as a campaign, needs short intervals, as the start of a log does.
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

# Reading a context is slow, so only a sample of an interval's rankings is read.
SAMPLED_SHARE, FEWEST_SAMPLED, MOST_SAMPLED = 1 / 50, 200, 2000
# Beside the profiles of its context, every ranking has everyone's profile and the items' effects.
OTHER_PROFILES = 2
# A weight's prior is worth about this many rankings: a variance of 0.005, and a click in five.
PRIOR_RANKINGS = 1000
# An interval adds at most a quarter to the rankings of a value that comes steadily.
SUDDEN_GROWTH = 1 / 2


class Sample(NamedTuple):
    """Some rankings, with sums over all of them that are estimated from a sample."""

    rankings: int
    contexts: list[list[int]]  # the values of each sampled ranking
    counts: dict[int, float]  # of the rankings that have each value
    products: Floats  # (coordinates, coordinates) of an item in each ranking


class Risks:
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

    def sudden_rankings(self, new: Sample) -> float:
        """The most rankings with one value, among the values that have far more than is usual."""
        sudden = (n for v, n in new.counts.items() if n > SUDDEN_GROWTH * self._counts.get(v, 0.0))
        return max(sudden, default=0.0)

    def overshoot(self, new: Sample) -> float:
        """The largest correction, if these rankings came next and were divided into many parts."""
        usual = _share(new.rankings, self._rankings)
        shares = {value: _share(n, self._counts.get(value, 0.0)) for value, n in new.counts.items()}
        context = max(sum(shares.get(value, 0.0) for value in values) for values in new.contexts)
        # The shares of coordinates add up to this eigenvalue. It is `usual` if they are
        # uncorrelated, and the items are like those before.
        squares = self._squares[: len(new.products)] + new.products.diagonal()
        norms = np.sqrt(squares + PRIOR_RANKINGS)
        coordinates = np.linalg.eigvalsh(new.products / np.outer(norms, norms))[-1]
        return float((OTHER_PROFILES * usual + context) * max(1.0, coordinates / usual))

    def note(self, new: Sample) -> None:
        """Count these rankings as learned."""
        kept = 0.5 ** (new.rankings / self._half_life) if self._half_life else 1.0
        self._rankings = kept * (self._rankings + new.rankings)
        self._squares[: len(new.products)] += new.products.diagonal()
        self._squares *= kept
        self._counts = {
            value: kept * (self._counts.get(value, 0.0) + new.counts.get(value, 0.0))
            for value in self._counts | new.counts
        }

    def sample(self, frame: pl.DataFrame) -> Sample:
        rng, firsts = np.random.default_rng(0), frame["first"].arg_true().to_numpy()
        size = min(len(firsts), max(FEWEST_SAMPLED, int(SAMPLED_SHARE * len(firsts))), MOST_SAMPLED)
        tokens = [b""]
        if self._fields:
            chosen = rng.choice(firsts, size, replace=False)
            tokens = tokens_of(self._fields, frame[CONTEXT].gather(chosen))
        contexts = [[value for value, _, _ in TOKEN.iter_unpack(own)] for own in tokens]
        # A value that the sample has only once may be in no other ranking at all.
        found = Counter(chain(*contexts)).items()
        counts = {value: (n - 1) * len(firsts) / size for value, n in found if n > 1}
        items = frame["item"].gather(rng.integers(frame.height, size=MOST_SAMPLED))
        return Sample(len(firsts), contexts, counts, len(firsts) * self._mean_products(items))

    def _mean_products(self, items: pl.Series) -> Floats:
        distinct, codes = factorise(items)
        coordinates = list(map(self._coordinates_of, distinct))
        points = np.zeros((len(distinct), max(1, *map(len, coordinates))))
        for point, own in zip(points, coordinates, strict=True):
            point[: len(own)] = own
        # A matrix product would wake BLAS's threads, which then spin on the workers' cores.
        products: Floats = np.einsum("ij,ik->jk", np.bincount(codes)[:, None] * points, points)
        return products / len(items)


def _share(new: float, old: float) -> float:
    return new / (new + old + PRIOR_RANKINGS)
