"""How a user's earlier meetings with an item change its logit. All users share these weights."""

from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import inlined, kernel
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

    @classmethod
    def over(cls, kalman: Kalman, priors: Priors) -> Self:
        variances = [priors.user.items] * STEPS + [priors.later_passes, priors.clicked_before]
        return cls(table=np.zeros((2, COLUMNS)), weights=Weights.of(kalman, 1, COLUMNS, variances))

    @kernel
    def load(self, step_variance: float) -> None:
        for step in range(STEPS):
            self.weights.prior_precisions[0, step] = 1 / step_variance
        self.weights.read(0, self.table)

    @kernel
    def add_terms(self, history: History, candidates: CandidateSet, logits: Floats) -> None:
        means = self.weights.means[0]
        for position in history.positions[: history.locate(candidates)]:
            mark = history.mark(candidates.rows[position])
            term = means[SLOPE_COLUMN] * min(mark % CLICKED, COUNTED_PASSES)
            for step in range(min(mark % CLICKED, STEPS)):
                term += means[step]
            logits[position] += term + (means[CLICKED_COLUMN] if mark >= CLICKED else 0.0)

    @inlined
    def set_gradients(self, mark: int) -> float:
        """For an item with this mark. Returns the gradient of the steps' prior's scale."""
        self.weights.size = COLUMNS if mark else 0
        if not mark:
            return 0.0
        gradients, passes, slope = self.weights.gradients[0], mark % CLICKED, 0.0
        gradients[SLOPE_COLUMN] = min(passes, COUNTED_PASSES)
        gradients[CLICKED_COLUMN] = mark >= CLICKED
        for step in range(STEPS):
            gradients[step] = step < passes
        for step in range(min(passes, STEPS)):
            slope += self.weights.slope(step)
        return slope
