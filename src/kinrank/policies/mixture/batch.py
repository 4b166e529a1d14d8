"""A few of one visitor's observations, which are learned together."""

from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, add_scaled, copy
from kinrank.kernels.jit import kernel
from kinrank.kernels.struct import Struct

SIZE = 8


class Batch(Struct):
    count: int = 0
    points: Floats  # (SIZE, d) the items' coordinates x
    solved: Floats  # (SIZE, d) P⁻¹x
    exposures: Floats  # (SIZE,)
    rewards: Floats  # (SIZE,)

    @classmethod
    def empty(cls, dim: int) -> Self:
        (points, solved), (exposures, rewards) = np.zeros((2, SIZE, dim)), np.zeros((2, SIZE))
        return cls(points=points, solved=solved, exposures=exposures, rewards=rewards)

    @kernel
    def solve(self, factor: Floats) -> None:
        for i in range(self.count):
            copy(self.points[i], self.solved[i])
            cholesky.solve(factor, self.solved[i])

    @kernel
    def add_to(self, message: Floats, points: Floats) -> None:
        """Add the exposures and rewards to a message, as observed at these points."""
        cholesky.add_outers(message, points[: self.count], self.exposures)
        for i in range(self.count):
            add_scaled(message[-1], points[i], self.rewards[i])
