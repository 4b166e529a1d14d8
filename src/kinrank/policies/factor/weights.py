"""Weights with independent Gaussian posteriors, and the Kalman step that updates them.

A weight is stored as the natural parameters of its data alone: a precision λ and an information η.
With the prior N(0, v₀), its variance is 1 / (λ + 1/v₀), and its mean is η times that. So a prior
can change at any time, and decay touches only the data.
"""

from kinrank.kernels.arrays import Floats, span
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct

PRECISION, INFORMATION = range(2)  # the rows of a table of weights


class Kalman(Struct):
    """The decoupled extended Kalman filter of Puskorius and Feldkamp (1991)."""

    # Stored data count as divided by this. Decay raises it, and so need not visit any weight.
    inflation: float = 1.0
    # The step for the present observation, for each unit of a weight's variance × gradient.
    gain: float = 0.0
    narrowing: float = 0.0

    @inlined
    def variance(self, precision: float, prior_variance: float) -> float:
        return self.inflation * prior_variance / (self.inflation + prior_variance * precision)

    @inlined
    def mean(self, information: float, variance: float) -> float:
        return information * variance / self.inflation

    @inlined
    def precision(self, variance: float, prior_variance: float) -> float:
        return self.inflation * max(0.0, 1 / variance - 1 / prior_variance)

    @inlined
    def information(self, mean: float, variance: float) -> float:
        return self.inflation * mean / variance

    @kernel
    def read(self, stored: Floats, priors: Floats, means: Floats, variances: Floats) -> None:
        """The means and variances of a table of weights, given their prior variances."""
        for i in span(0, stored.shape[1]):
            variances[i] = self.variance(stored[PRECISION, i], priors[i])
            means[i] = self.mean(stored[INFORMATION, i], variances[i])

    @kernel
    def write(self, stored: Floats, priors: Floats, means: Floats, variances: Floats) -> None:
        for i in span(0, stored.shape[1]):
            stored[PRECISION, i] = self.precision(variances[i], priors[i])
            stored[INFORMATION, i] = self.information(means[i], variances[i])

    @inlined
    def observe(self, exposure: float, reward: float, chance: float, variance: float) -> None:
        """Work out the step, given the predicted chance of a click and the variance of its logit.

        A correction's exposure may be negative. It then widens the weights that it had narrowed.
        """
        curvature = chance * (1 - chance)
        damping = 1 + (abs(exposure) or reward) * curvature * variance
        self.gain = (reward - exposure * chance) / damping
        self.narrowing = exposure * curvature / damping

    @inlined
    def step(self, mean: float, variance: float, gradient: float) -> tuple[float, float]:
        """A weight's new mean and variance."""
        leverage = variance * gradient
        narrowed = variance - leverage * leverage * self.narrowing
        return mean + leverage * self.gain, max(narrowed, 1e-12 * variance)

    @inlined
    def step_all(self, means: Floats, variances: Floats, gradients: Floats, scale: float) -> None:
        for i in span(0, gradients.size):
            means[i], variances[i] = self.step(means[i], variances[i], scale * gradients[i])
