"""Ridge regressions that keep plain sums: quicker to teach than `Ridges`, and slower to read."""

import math
from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, add_scaled, copy, fill, grown, multiply
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import prefetch
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import Observations
from kinrank.policies.linear.ridges import Ridges

EVERYONE = 0  # the slot of the whole population
LINE = 8  # numbers in a cache line


class Totals(Struct):
    ridge: float
    sums: Floats  # (slots) the matrix Σw·xxᵀ, with f for a last row
    clock: float = 0.0  # as in `Ridges`
    clocks: Floats  # (slots,)

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(ridge=ridge, sums=cholesky.matrices(1, dim=dim), clocks=np.zeros(1))

    def reserve(self, slots: int) -> None:
        self.sums, self.clocks = grown(self.sums, slots), grown(self.clocks, slots)

    @inlined
    def open(self, slot: int) -> None:
        if self.clocks[slot] != self.clock:
            multiply(self.sums[slot], math.exp(self.clocks[slot] - self.clock))
            self.clocks[slot] = self.clock

    @inlined
    def fetch(self, slot: int) -> None:
        """With many users, a slot's way from memory takes longer than teaching it."""
        for start in range(0, self.sums[slot].size, LINE):
            prefetch(self.sums[slot], start)

    @kernel
    def learn(self, slot: int, seen: Observations) -> None:
        self.open(slot)
        cholesky.add_outers(self.sums[slot], seen.vectors[: seen.count], seen.exposures)
        for i in range(seen.count):
            if seen.rewards[i]:
                add_scaled(self.sums[slot, -1], seen.vectors[i], seen.rewards[i])

    @kernel
    def read(self, slot: int, factor: Floats, response: Floats) -> None:
        copy(self.sums[slot], factor)
        if self.clocks[slot] != self.clock:
            multiply(factor, math.exp(self.clocks[slot] - self.clock))
        copy(factor[-1], response)
        cholesky.add_to_diagonal(factor, self.ridge)
        cholesky.factorise(factor, self.ridge)

    @kernel
    def fade(self, factor: float) -> None:
        self.clock -= math.log(factor)

    @kernel
    def erase(self, slot: int) -> None:
        """Empty a slot, and take its data out of everyone's."""
        self.open(EVERYONE)
        self.open(slot)
        add_scaled(self.sums[EVERYONE], self.sums[slot], -1.0)
        fill(self.sums[slot], 0.0)

    @kernel
    def subtract(self, source: Ridges, slot: int) -> None:
        """Take the data of another bank's slot out of everyone's."""
        self.open(EVERYONE)
        source.open(slot)
        cholesky.add_product(source.factors[slot], -1.0, self.sums[EVERYONE])
        cholesky.add_to_diagonal(self.sums[EVERYONE], source.ridge)
        add_scaled(self.sums[EVERYONE, -1], source.responses[slot], -1.0)
