"""How much rewards scatter about the model's estimates."""

from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct

EVEN_PART = 0.4  # of an observation's assumed variance; the rest follows its estimate
PRETENDED = 4.0  # observations, one of them a click, with which the estimates start


class Noise(Struct):
    """An observation with estimate q has variance σ²/weight(q), which rises with q(1 − q)."""

    exposures: float = 0.0
    rewards: float = 0.0
    squares: float = 0.0  # Σ of squared errors, each scaled to have variance σ²
    counted: float = 0.0  # the exposures behind `squares`, in which early rounds count less
    rate: float = 0.25  # p, the mean reward at the last refit
    variance: float = 0.1875  # σ², at the last refit

    @inlined
    def unit(self) -> float:
        return self.rate * (1 - self.rate)

    @inlined
    def weight(self, estimate: float) -> float:
        chance = min(max(estimate, 0.0), 1.0)
        return 1 / (EVEN_PART + (1 - EVEN_PART) * chance * (1 - chance) / self.unit())

    @kernel
    def learn(
        self, exposure: float, reward: float, estimate: float, doubt: float, weight: float
    ) -> None:
        """Take in an observation, whose estimate had the variance σ²·doubt."""
        self.exposures += exposure
        self.rewards += reward
        keep = 1 - exposure / (self.exposures + 10)
        square = weight * (reward - exposure * estimate) ** 2 / (1 + weight * exposure * doubt)
        self.squares = keep * self.squares + square
        self.counted = keep * self.counted + exposure

    @kernel
    def amend(
        self, exposure: float, click: float, estimate: float, doubt: float, weight: float
    ) -> None:
        """Correct what `learn` took in. A click's squared error is linear in these differences."""
        self.exposures = max(self.exposures + exposure, 0.0)
        self.rewards += click
        square = (click * (1 - 2 * estimate) + exposure * estimate**2) * weight
        self.squares = max(self.squares + square / (1 + weight * doubt), 0.0)
        self.counted = max(self.counted + exposure, 0.0)

    @kernel
    def refit(self) -> None:
        # Position weights can leave more clicks than exposures.
        self.rate = (self.rewards + 1) / (max(self.exposures, self.rewards) + PRETENDED)
        variance = (self.squares + PRETENDED * self.unit()) / (self.counted + PRETENDED)
        self.variance = max(variance, 1e-3 * self.unit())

    @kernel
    def fade(self, factor: float) -> None:
        self.exposures *= factor
        self.rewards *= factor
        self.squares *= factor
        self.counted *= factor
