"""Each item's own appeal: what its features leave unexplained, for all users alike."""

from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, decay, grown, local, span, tail
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import TILE, CandidateSet
from kinrank.policies.mixture.noise import Noise
from kinrank.policies.mixture.prior_variances import PriorVariances

GUESS = 0.15  # of the variance, in units of σ²·p(1 − p)
DOUBT = 1.2
FOCUS = 4.0
BATCH = 1024  # items weighed at each refit

# A fresh draw for every item would cost far more than scoring it. So each tile of items reads its
# noise from a random place in a shuffled ring of normal quantiles.
RING = 4096
_QUANTILES = [NormalDist().inv_cdf((i + 0.5) / RING) for i in range(RING)]
_NOISE = np.resize(np.random.default_rng(0).permutation(_QUANTILES), RING + TILE).astype(np.float32)


class Offsets(Struct):
    """An offset is N(0, σ²/precision) before any data, and learns from the tastes' errors.

    The arrays end in a row that stays empty, for the row −1 of an item outside the catalogue.
    """

    exposures: Floats  # (items + 1,)
    errors: Floats  # (items + 1,) Σ of the reward less exposure × the taste's estimate
    items: int = 0
    precision: float = 1.0
    accord: float = 1.0  # falls from 1 as users come to differ by more than offsets do
    spread: PriorVariances
    cursor: int = 0

    @classmethod
    def empty(cls) -> Self:
        return cls(exposures=np.zeros(1), errors=np.zeros(1), spread=PriorVariances.empty(1, DOUBT))

    def reserve(self, items: int) -> None:
        self.exposures = grown(self.exposures, items + 1)
        self.errors = grown(self.errors, items + 1)
        self.items = max(self.items, items)

    @inlined
    def mean(self, row: int) -> float:
        return float(self.errors[row] / (self.exposures[row] + self.precision))

    @inlined
    def learn(self, row: int, exposure: float, error: float) -> None:
        if row >= 0:
            self.exposures[row] += exposure
            self.errors[row] += error

    @kernel
    def add_draws(
        self, offer: CandidateSet, constant: float, scale: float, rng: Generator, scores: Floats
    ) -> None:
        weights, errors = local(TILE, np.float32), local(TILE, np.float32)
        precision, spread, one = self.precision, np.float32(scale), np.float32(1)
        for j in span(0, TILE):
            weights[j] = errors[j] = one
        for start in range(0, offer.count, TILE):
            rows, out = tail(offer.rows, start), tail(scores, start)
            for j in span(0, min(TILE, offer.count - start)):
                weights[j], errors[j] = self.exposures[rows[j]] + precision, self.errors[rows[j]]
            noise = tail(_NOISE, int(rng.random() * RING))
            for j in span(0, TILE):
                deviation = one / np.sqrt(weights[j])
                out[j] += constant + deviation * (errors[j] * deviation + spread * noise[j])

    @kernel
    def refit(self, noise: Noise, diversity: float) -> None:
        """Weigh the next batch of items, and move the precision.

        Appeal has a long upper tail, which only the most shown items reveal, so they count most.
        But their errors also reflect who was shown them, so that preference fades with `accord`.
        `diversity` is the variance between users, over σ².
        """
        self.accord = 1 / (1 + 4 * diversity * self.precision)
        for _ in range(min(BATCH, self.items)):
            self.cursor = (self.cursor + 1) % self.items
            known = 1 - self.precision / (self.exposures[self.cursor] + self.precision)
            found = self.mean(self.cursor) ** 2 * self.precision / noise.variance
            weight = known ** (FOCUS * self.accord)
            self.spread.note(0, weight * found, weight * known, weight * known * known)
            self.spread.children += 1
        self.spread.step(self.items)
        self.precision = 1 / (GUESS * noise.unit() * self.spread.ratio(0))

    @kernel
    def fade(self, factor: float) -> None:
        decay(self.exposures, factor)
        decay(self.errors, factor)
