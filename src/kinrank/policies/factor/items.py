"""Each item's own weights: its effect, and its vector."""

import math
from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, Singles, grown, span
from kinrank.kernels.candidates import UNLISTED, CandidateSet
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import load_8, total
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.hashing import uniform_noise
from kinrank.policies.factor.hints import Hints
from kinrank.policies.factor.profiles import VECTOR_LENGTH
from kinrank.policies.factor.weights import (
    INFORMATION,
    PRECISION,
    Kalman,
    Weights,
    scale_tables,
    table_variables,
)
from kinrank.policies.state import Sizes, Variables, within

# If all vectors started at 0, so would all their gradients. So each item's vector has a fixed
# pseudorandom information besides that of its data. Times the variance, this is a spread of 0.03.
STARTING_INFORMATION = 0.6
EFFECT_COLUMN = VECTOR_LENGTH  # of the loaded item's weights, after its vector


class Items(Struct):
    """The arrays' last row stays empty, so that it serves the row −1 of an unlisted candidate."""

    count: int = 0
    effects: Floats  # (rows, 2) a precision and an information
    vectors: Singles  # (rows, 2, VECTOR_LENGTH)
    starts: Singles  # (rows, VECTOR_LENGTH)
    weights: Weights  # one item's. Its effect is held as a departure from its prior mean.
    effect_variance: float = 1.0  # of the prior, for an item with no hint
    taste: Singles  # (VECTOR_LENGTH,) work space

    @classmethod
    def over(cls, kalman: Kalman) -> Self:
        return cls(
            effects=np.zeros((1, 2)),
            vectors=np.zeros((1, 2, VECTOR_LENGTH), np.float32),
            starts=np.zeros((1, VECTOR_LENGTH), np.float32),
            weights=Weights.of(kalman, 1, VECTOR_LENGTH + 1),
            taste=np.zeros(VECTOR_LENGTH, np.float32),
        )

    def reserve(self, items: int) -> None:
        if items > self.count:
            for name in ("effects", "vectors", "starts"):
                setattr(self, name, grown(getattr(self, name), items + 1))
            self._start(items)

    @kernel
    def _start(self, items: int) -> None:
        for row in range(self.count, items):
            for i in range(VECTOR_LENGTH):
                self.starts[row, i] = STARTING_INFORMATION * uniform_noise(i, row)
        self.count = items

    def variables(self, sizes: Sizes) -> Variables:
        yield from within("effects", table_variables(self.effects[: sizes.items, :, None]))
        yield from within("vectors", table_variables(self.vectors[: sizes.items]))

    def set_vectors(self, means: Floats, precisions: Floats, prior_variance: float) -> None:
        """Replace all that is known of the vectors. The first rows get these, and the rest none."""
        rows, inflation = len(means), self.weights.kalman.inflation
        self.vectors[:] = 0
        self.vectors[:rows, PRECISION] = inflation * precisions[:, None]
        self.vectors[:rows, INFORMATION] = (
            inflation * means * (precisions[:, None] + 1 / prior_variance)
        )

    @kernel
    def set_priors(self, vector_variance: float, effect_variance: float) -> None:
        for i in range(VECTOR_LENGTH):
            self.weights.prior_variances[0, i] = vector_variance
        self.effect_variance = effect_variance

    @kernel
    def add_terms(
        self,
        candidates: CandidateSet,
        taste: Floats,
        hints: Hints,
        prior_means: Floats,
        logits: Floats,
    ) -> None:
        """Add each item's effect, and its vector's product with the taste's.

        Each effect's variance takes the place of its prior mean.
        """
        inflation, priors = self.weights.kalman.inflation, self.weights.prior_variances[0]
        vector_precision, usual_precision = inflation / priors[0], inflation / self.effect_variance
        for i in range(VECTOR_LENGTH):
            self.taste[i] = taste[i]
        own = load_8(self.taste, 0)
        for j in span(0, candidates.count):
            row = candidates.rows[j]
            vector, effect = self.vectors[row], self.effects[row]
            informations = load_8(vector[INFORMATION], 0) + inflation * load_8(self.starts[row], 0)
            product = total(own * informations / (load_8(vector[PRECISION], 0) + vector_precision))
            effect_precision = usual_precision * hints.narrowing(row)
            share = 1 / (effect[PRECISION] + effect_precision)
            logits[j] += product + share * (effect[INFORMATION] + effect_precision * prior_means[j])
            prior_means[j] = inflation * share

    @kernel
    def load(self, row: int, prior_mean: float, narrowing: float) -> None:
        weights, vector, effect = self.weights, self.vectors[row], self.effects[row]
        weights.prior_variances[0, EFFECT_COLUMN] = self.effect_variance / narrowing
        for i in range(VECTOR_LENGTH):
            start = weights.kalman.inflation * self.starts[row, i]
            weights.read_one(0, i, vector[PRECISION, i], vector[INFORMATION, i] + start)
        departure = effect[INFORMATION] - effect[PRECISION] * prior_mean
        weights.read_one(0, EFFECT_COLUMN, effect[PRECISION], departure)

    @inlined
    def newest_share(self, row: int) -> float:
        """How much of the loaded effect's precision has come since it was loaded."""
        precision = self.weights.data(0, EFFECT_COLUMN)[0]
        return (
            min(max(1 - self.effects[row, PRECISION] / precision, 0.0), 1.0) if precision else 0.0
        )

    @inlined
    def relinearise(self, chance: float, change: float) -> None:
        """Rescale the precision of the loaded effect's data, now that its mean has changed.

        Data tell in proportion to p(1 − p), and the Kalman step fixes p at the time of each. That
        overstates what is known of an item whose estimate has fallen since, which then falls too
        slowly. The derivative of ln p(1 − p) in the logit is 1 − 2p.
        """
        variances = self.weights.variances[0]
        prior_precision = 1 / self.weights.prior_variances[0, EFFECT_COLUMN]
        precision = max(0.0, 1 / variances[EFFECT_COLUMN] - prior_precision)
        precision *= math.exp((1 - 2 * chance) * change)
        variances[EFFECT_COLUMN] = 1 / (prior_precision + precision)

    @kernel
    def store(self, row: int, prior_mean: float) -> None:
        if row == UNLISTED:
            return
        weights, vector, effect = self.weights, self.vectors[row], self.effects[row]
        for i in range(VECTOR_LENGTH):
            vector[PRECISION, i], information = weights.data(0, i)
            vector[INFORMATION, i] = information - weights.kalman.inflation * self.starts[row, i]
        effect[PRECISION], departure = weights.data(0, EFFECT_COLUMN)
        effect[INFORMATION] = departure + effect[PRECISION] * prior_mean

    @inlined
    def pull(self, row: int, change: Floats) -> None:
        """Add to the information of an item's vector."""
        for i in range(VECTOR_LENGTH):
            self.vectors[row, INFORMATION, i] += self.weights.kalman.inflation * change[i]

    @kernel
    def scale(self, factor: float) -> None:
        scale_tables(self.effects, factor)
        scale_tables(self.vectors, factor)
