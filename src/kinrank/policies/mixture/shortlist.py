"""Spending exploration where it will be seen."""

import math
from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct

LENGTH = 16


class Shortlist(Struct):
    """The items that a draw scored highest.

    A gamble costs as much in any slot, but teaches only if the user reads that far. So each slot
    keeps the taste's random part only in proportion to the root of its chance of being reached.
    That chance counts `patience` times, since over a long life even rare lessons pay.
    """

    positions: Ints  # (LENGTH,) in the offer, best first
    drawn: Floats  # their scores
    gambles: Floats  # the part of each score that the taste's draw added
    estimates: Floats  # their estimated attractions
    steady: Floats  # their scores less the gambles, or −∞ once placed

    @classmethod
    def empty(cls) -> Self:
        drawn, gambles, estimates, steady = np.zeros((4, LENGTH))
        positions = np.zeros(LENGTH, np.int64)
        return cls(
            positions=positions, drawn=drawn, gambles=gambles, estimates=estimates, steady=steady
        )

    @kernel
    def reorder(self, count: int, depth: int, patience: float, scores: Floats) -> None:
        """Deal the same scores out again, so that they stay above all the rest."""
        for i in range(count):
            self.drawn[i] = scores[self.positions[i]]
            self.steady[i] = self.drawn[i] - self.gambles[i]
        reach, depth = 1.0, min(depth, count)
        for slot in range(depth):
            kept, top, best = math.sqrt(min(1.0, patience * reach)), -math.inf, 0
            for i in range(count):
                value = self.steady[i] + kept * self.gambles[i]
                if value > top:
                    top, best = value, i
            scores[self.positions[best]] = self.drawn[slot]
            self.steady[best] = -math.inf
            reach *= 1 - min(max(self.estimates[best], 0.0), 1.0)
        for i in range(count):
            if self.steady[i] > -math.inf:
                scores[self.positions[i]] = self.drawn[depth]
                depth += 1
