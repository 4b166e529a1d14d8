"""What an estimator returns, and its 95% intervals."""

import dataclasses
import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from kinrank.kernels.arrays import Floats

Z = 1.959963984540054
LARGEST_GAP = 0.25  # with a larger `Support.gap`, an interval would be too wide to be useful
# With a smaller effective size, the estimate is the luck of a few lists, and is not printed.
LEAST_SIZE = 10


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Support(NamedTuple):
    """How well the log covers what the target would show."""

    coverage: float  # the estimated share of the target that the log covers
    gap: float  # the share of lists that the log does not cover, beyond sampling error
    excess: float = 0.0  # how far the mean weight is above 1, beyond sampling error

    @classmethod
    def of(cls, weights: Floats, expected: float) -> Self:
        """Estimate the support from inverse propensity weights.

        With full support they add up to `expected` on average. A shortfall is the part of the
        target that the logging policy could never show.
        """
        mean = float(weights.sum()) / expected
        error = math.sqrt(float(np.square(weights - weights.mean()).sum())) / expected
        margin = 3 * error + 3 * float(weights.max()) / expected
        return cls(min(1.0, mean), max(0.0, 1 - mean - margin), max(0.0, mean - margin - 1))


@dataclasses.dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats  # (lists,) the influence function: the estimate's error is about its mean
    effective_size: float  # how many lists served by the target itself would be as precise
    clicks: int  # how many logged clicks the estimate uses
    support: Support
    model_only: bool = False  # whether it relies on a click model alone, without randomisation

    @property
    def status(self) -> str:
        if self.support.gap > LARGEST_GAP and not self.model_only:
            return "no support"
        return "model only" if self.model_only else "ok"

    @property
    def too_few(self) -> bool:
        return round(self.effective_size) < LEAST_SIZE

    def clipped(self) -> Self:
        """The estimate clipped to [0, 1], since an unbiased one can fall outside that range."""
        return dataclasses.replace(self, value=min(max(self.value, 0.0), 1.0))

    @cached_property
    def interval(self) -> Interval:
        """The wider of a normal interval and an exact binomial one on the effective size.

        The normal interval alone is too narrow when the lists with the largest weights happen to
        have no click. The result is widened for the lists that the log does not cover, since any
        share of them might have been clicked.
        """
        value, size, gap = self.value, self.effective_size, self.support.gap
        half = Z * math.sqrt(float(self.influence @ self.influence)) / len(self.influence)
        hits = min(max(value, 0.0), 1.0) * size
        low = float(betaincinv(hits, size - hits + 1, 0.025)) if hits > 0 else 0.0
        high = float(betaincinv(hits + 1, size - hits, 0.975)) if hits < size else 1.0
        low = max(0.0, min(low, value - half)) * (1 - gap)
        high = min(1.0, max(high, value + half) + gap)
        return Interval(value, min(low, value), max(high, value))

    def minus(self, other: Self) -> Interval:
        """The difference from another estimate on the same lists.

        The lower end combines this interval's lower half-width with the other's upper half-width,
        and the upper end does the reverse, which preserves their skew. Missing support is not
        sampling error, so if either estimate has a gap, a positive correlation between the two is
        not allowed to narrow the interval.
        """
        ours, theirs = self.interval, other.interval
        spread = math.sqrt(float(self.influence @ self.influence))
        spread *= math.sqrt(float(other.influence @ other.influence))
        correlation = float(self.influence @ other.influence) / spread if spread else 0.0
        correlation = (
            min(correlation, 0.0) if self.support.gap or other.support.gap else correlation
        )

        def combined(a: float, b: float) -> float:
            return math.sqrt(max(0.0, a * a + b * b - 2 * correlation * a * b))

        value = ours.value - theirs.value
        return Interval(
            value,
            value - combined(ours.value - ours.low, theirs.high - theirs.value),
            value + combined(ours.high - ours.value, theirs.value - theirs.low),
        )


def mean_of(terms: Floats, effective_size: float, clicks: int, support: Support) -> Estimate:
    value = float(terms.mean())
    return Estimate(value, terms - value, effective_size, clicks, support)


def effective_size(weights: Floats) -> float:
    """How many equal weights would be as precise: (Σw)² / Σw²."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0
