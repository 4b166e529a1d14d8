"""Weights with independent Gaussian posteriors, and the Kalman step that updates them.

A weight is stored as the natural parameters of its data alone: a precision λ and an information η.
With the prior N(0, v₀), its variance is 1 / (λ + 1/v₀), and its mean is η times that. So a prior
can change at any time, decay touches only the data, and zeroed memory means "no data".
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinrank.kernels.arrays import Floats, span
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import WIDTH, load, padded, total
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.state import Variables, array

PRECISION, INFORMATION = range(2)  # the two rows of a stored table of weights

# One observation moves its logit by at most this. The step rests on a linearisation, which fails
# for an item whose features lie far outside the catalogue's.
LONGEST_STEP = 8.0
LARGEST_SUM = 1e36  # that a stored table can hold in single precision, with room to add to it


class Kalman(Struct):
    """The decoupled extended Kalman filter of Puskorius and Feldkamp (1991)."""

    # Stored data count as divided by this. Decay raises it, and so need not visit any weight.
    inflation: float = 1.0
    # The step for the present observation, for each unit of a weight's variance × gradient.
    gain: float = 0.0
    narrowing: float = 0.0

    @inlined
    def observe(self, exposure: float, reward: float, chance: float, variance: float) -> None:
        """Work out the step, given the predicted chance of a click and the variance of its logit.

        A correction's exposure may be negative. It then widens the weights that it had narrowed.
        """
        curvature, error = chance * (1 - chance), reward - exposure * chance
        damping = 1 + (abs(exposure) or reward) * curvature * variance
        self.gain = error / max(damping, abs(error) * variance / LONGEST_STEP)
        self.narrowing = exposure * curvature / damping


class Weights(Struct):
    """The means and variances of the weights that take part in one round.

    Each of the first `count` rows is read from a stored table, stepped once for each observation,
    and written back. A column that no table fills has no variance, and so never moves.
    """

    kalman: Kalman
    count: int
    prior_variances: Floats  # (rows, columns)
    means: Floats
    variances: Floats
    gradients: Floats  # of the present observation's logit

    @classmethod
    def of(cls, kalman: Kalman, rows: int, columns: int, prior_variance: Any = 1.0) -> Self:
        shape = rows, padded(columns)
        weights = cls(
            kalman=kalman,
            count=rows,
            prior_variances=np.zeros(shape),
            means=np.zeros(shape),
            variances=np.zeros(shape),
            gradients=np.zeros(shape),
        )
        weights.prior_variances[:, :columns] = prior_variance
        return weights

    @inlined
    def read_one(self, row: int, column: int, precision: float, information: float) -> None:
        inflation, prior = self.kalman.inflation, self.prior_variances[row, column]
        share = prior / (inflation + prior * precision)
        self.means[row, column], self.variances[row, column] = (
            information * share,
            inflation * share,
        )

    @inlined
    def data(self, row: int, column: int) -> tuple[float, float]:
        """A weight's precision and information, as they are stored."""
        inflation, variance = self.kalman.inflation, self.variances[row, column]
        precision = inflation / variance - inflation / self.prior_variances[row, column]
        return max(0.0, precision), inflation * self.means[row, column] / variance

    @kernel
    def read(self, row: int, stored: Floats) -> None:
        for i in span(0, stored.shape[1]):
            self.read_one(row, i, stored[PRECISION, i], stored[INFORMATION, i])

    @kernel
    def write(self, row: int, stored: Floats) -> None:
        for i in span(0, stored.shape[1]):
            stored[PRECISION, i], stored[INFORMATION, i] = self.data(row, i)

    @inlined
    def slope(self, row: int, column: int) -> float:
        """How a weight's term changes with the logarithm of its prior variance."""
        reliance = self.variances[row, column] / self.prior_variances[row, column]
        return float(self.gradients[row, column] * self.means[row, column] * reliance)

    @kernel
    def linear_term(self) -> float:
        """The weights' part of the logit, if that is linear in them."""
        sums = 0.0 * load(self.means, 0)
        for i in range(0, self.count * self.means.shape[1], WIDTH):
            sums += load(self.means, i) * load(self.gradients, i)
        return float(total(sums))

    @kernel
    def logit_variance(self) -> float:
        sums = 0.0 * load(self.means, 0)
        for i in range(0, self.count * self.means.shape[1], WIDTH):
            gradients = load(self.gradients, i)
            sums += load(self.variances, i) * gradients * gradients
        return float(total(sums))

    @kernel
    def step(self) -> None:
        gain, narrowing = self.kalman.gain, self.kalman.narrowing
        for row in range(self.count):
            means, variances, gradients = self.means[row], self.variances[row], self.gradients[row]
            for i in span(0, means.size):
                leverage = variances[i] * gradients[i]
                means[i] += leverage * gain
                # Rounding must not leave a variance at 0, whose precision could not be stored.
                variances[i] = max(variances[i] - leverage**2 * narrowing, 1e-12 * variances[i])


def table_variables(tables: NDArray[Any]) -> Variables:
    """Declare a stored table of weights, or an array of such tables."""
    yield array("precisions", tables[..., PRECISION, :], 0, LARGEST_SUM)
    yield array("informations", tables[..., INFORMATION, :], -LARGEST_SUM, LARGEST_SUM)


@kernel
def scale_tables(tables: NDArray[Any], factor: float) -> None:
    """Multiply stored data. The tiniest become 0, before they turn subnormal and slow."""
    for i in span(0, tables.size):
        scaled = tables.flat[i] * factor
        tables.flat[i] = scaled if abs(scaled) > 1e-30 else 0.0
