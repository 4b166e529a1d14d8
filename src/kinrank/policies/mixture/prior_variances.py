"""Learning a prior's variances from the evidence, a batch of its children at a time."""

import math
from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, dot
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct

LONGEST_STEP = 0.7  # in the log of a variance
WIDEST_RANGE = 10.0  # of a log variance, either side of its guess


class PriorVariances(Struct):
    """Log variances, as departures from a guess: one for each coordinate, plus a common scale.

    Coordinate 0, the constant, does not take the scale. Each step is Newton's, on the evidence and
    a normal prior. Curvature is remembered for one pass over the children, so the batches of a
    large population count together much as one batch of all of it would.
    """

    scale_doubt: float  # the prior's deviation, for the scale and for coordinate 0
    shape_doubt: float  # the same for each other coordinate
    scale: float = 0.0
    own: Floats  # (d,)
    slopes: Floats  # (d,) of the log evidence, in this batch
    curvatures: Floats  # (d,) row sums of the Fisher information, in this batch
    remembered: Floats  # (d,) the curvatures of earlier batches
    children: int = 0  # in this batch

    @classmethod
    def empty(cls, dim: int, scale_doubt: float, shape_doubt: float = 1.0) -> Self:
        return cls(
            scale_doubt=scale_doubt,
            shape_doubt=shape_doubt,
            own=np.zeros(dim),
            slopes=np.zeros(dim),
            curvatures=np.zeros(dim),
            remembered=np.zeros(dim),
        )

    @inlined
    def ratio(self, i: int) -> float:
        """A variance over its guess."""
        departure = self.own[i] + (self.scale if i else 0.0)
        return math.exp(min(max(departure, -WIDEST_RANGE), WIDEST_RANGE))

    @inlined
    def note(self, i: int, found: float, expected: float, curvature: float) -> None:
        """A child's squared departure, and what was expected of it, relative to the variance."""
        self.slopes[i] += (found - expected) / 2
        self.curvatures[i] += curvature / 2

    @kernel
    def weigh(
        self, share: Floats, precision: Floats, parent: Floats, pooled: Floats, noise: float
    ) -> None:
        """Note a child, given its share, its parent's mean, and that mean's precisions."""
        self.children += 1
        for j in range(precision.size):
            row = share[j]
            gap = share[-1, j] - dot(row, parent)
            # The parent's mean has moved towards the child, and hides part of its departure.
            shown = max(0.0, 1 - row[j] / pooled[j]) / precision[j]
            overlap = 0.0
            for i in range(1 if j else 0, row.size if j else 1):
                overlap += row[i] ** 2 / precision[i]
            found = gap * gap / (noise * precision[j])
            self.note(j, found, shown * row[j], shown * shown * precision[j] * overlap)

    @kernel
    def step(self, population: int) -> None:
        """End a batch, which came from a population of this many children."""
        part = min(1.0, self.children / max(population, 1))
        slope, curvature, remembered = 0.0, 1e-12, 0.0
        for i in range(self.own.size):
            self.remembered[i] = (1 - part) * self.remembered[i] + self.curvatures[i]
            if i:
                slope, curvature = slope + self.slopes[i], curvature + self.curvatures[i]
                remembered += self.remembered[i]
        self.scale += _newton(self.scale, slope, remembered, part, self.scale_doubt)
        for i in range(self.own.size):
            # What all coordinates ask for alike is the scale's to give.
            rest = self.slopes[i] - (slope * self.curvatures[i] / curvature if i else 0.0)
            doubt = self.shape_doubt if i else self.scale_doubt
            self.own[i] += _newton(self.own[i], rest, self.remembered[i], part, doubt)
            self.slopes[i] = self.curvatures[i] = 0.0
        self.children = 0


@kernel
def _newton(value: float, slope: float, curvature: float, part: float, doubt: float) -> float:
    pull = 1 / doubt**2
    step = (slope - part * pull * value) / (curvature + pull)
    return min(max(step, -LONGEST_STEP), LONGEST_STEP)
