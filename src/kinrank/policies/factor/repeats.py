"""How a user's earlier meetings with an item change its logit. All users share these weights."""

from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, span
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.factor.priors import Priors
from kinrank.policies.factor.weights import Kalman, Weights
from kinrank.policies.history import CLICKED, History

# Each of the first passes adds a weight of its own, so the curve of fatigue may have any shape.
STEPS = 12
# One more weight multiplies the number of passes, which carries the curve on to this many.
COUNTED_PASSES = 30
SLOPE_COLUMN, CLICKED_COLUMN, COLUMNS = STEPS, STEPS + 1, STEPS + 2


class Repeats(Struct):
    table: Floats  # (2, COLUMNS)
    weights: Weights
    fatigue: Floats  # (COUNTED_PASSES + 1,) work space: the term for each number of passes

    @classmethod
    def over(cls, kalman: Kalman, priors: Priors) -> Self:
        variances = [priors.user.items] * STEPS + [priors.later_passes, priors.clicked_before]
        return cls(
            table=np.zeros((2, COLUMNS)),
            weights=Weights.of(kalman, 1, COLUMNS, variances),
            fatigue=np.zeros(COUNTED_PASSES + 1),
        )

    @kernel
    def load(self, step_variance: float) -> None:
        for step in range(STEPS):
            self.weights.prior_variances[0, step] = step_variance
        self.weights.read(0, self.table)

    @kernel
    def add_terms(self, history: History, candidates: CandidateSet, logits: Floats) -> None:
        if not history.count:
            return
        means, fatigue = self.weights.means[0], self.fatigue
        for passes in range(COUNTED_PASSES):
            step = means[passes] if passes < STEPS else 0.0
            fatigue[passes + 1] = fatigue[passes] + step + means[SLOPE_COLUMN]
        for j in span(0, candidates.count):
            mark = history.mark(candidates.rows[j])
            clicked = means[CLICKED_COLUMN] if mark >= CLICKED else 0.0
            logits[j] += fatigue[min(mark % CLICKED, COUNTED_PASSES)] + clicked

    @kernel
    def set_gradients(self, mark: int) -> float:
        """For an item with this mark. Returns the gradient of the steps' prior's scale."""
        gradients, passes, slope = self.weights.gradients[0], mark % CLICKED, 0.0
        gradients[SLOPE_COLUMN] = min(passes, COUNTED_PASSES)
        gradients[CLICKED_COLUMN] = mark >= CLICKED
        for step in range(STEPS):
            gradients[step] = step < passes
            slope += self.weights.slope(0, step)
        return slope
