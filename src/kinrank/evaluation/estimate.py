"""What an estimator returns, and its 95% intervals."""

import dataclasses
import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from kinrank.kernels.arrays import Floats

Z = 1.959963984540054
LARGEST_GAP = 0.25  # beyond this, an interval would say next to nothing


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Support(NamedTuple):
    """How much of the target the log speaks for."""

    coverage: float  # the share of the target that it is estimated to cover
    gap: float  # the share of lists that it lacks, beyond what chance explains
    excess: float = 0.0  # how far the mean weight is above 1, likewise

    @classmethod
    def of(cls, weights: Floats, expected: float) -> Self:
        """Inverse propensities add up to `expected`, less what the logger could never show."""
        mean = float(weights.sum()) / expected
        error = math.sqrt(float(np.square(weights - weights.mean()).sum())) / expected
        margin = 3 * error + 3 * float(weights.max()) / expected
        return cls(min(1.0, mean), max(0.0, 1 - mean - margin), max(0.0, mean - margin - 1))


@dataclasses.dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats  # (lists,) each list's pull: the error is about their mean
    effective_size: float  # in lists of the target's own
    clicks: int  # that it rests on
    support: Support
    model_only: bool = False  # no randomisation backs it

    @property
    def status(self) -> str:
        if self.support.gap > LARGEST_GAP and not self.model_only:
            return "no support"
        return "model only" if self.model_only else "ok"

    def clipped(self) -> Self:
        """An unbiased estimate may stray outside [0, 1], which no click rate does."""
        return dataclasses.replace(self, value=min(max(self.value, 0.0), 1.0))

    @cached_property
    def interval(self) -> Interval:
        """The wider of a normal interval and an exact binomial one on the effective size.

        The first alone is too narrow when the heaviest lists happen to have no click. Lists that
        the log lacks may all have been clicked, or none.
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

        Each end combines the two intervals' facing arms, which keeps their skew. What the log
        lacks is no sampling error, so it cancels against nothing.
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
