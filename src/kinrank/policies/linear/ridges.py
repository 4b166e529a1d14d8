"""Ridge regressions of reward on features, learned one observation at a time."""

import math
from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, add_scaled, copy, decay, fill, grown, multiply
from kinrank.kernels.items import Observations
from kinrank.kernels.jit import kernel
from kinrank.kernels.struct import Struct


class Ridges(Struct):
    """A bank of regressions, each in a numbered slot: V = λI + Σw·xxᵀ and f = Σr·x.

    Data fade only when their slot is used, so an idle slot costs nothing.
    """

    ridge: float  # λ
    factors: Floats  # V's Cholesky factors; all zero in a slot that was never opened
    responses: Floats  # (slots, d) f
    exposures: Floats  # (slots,) Σw
    clock: float = 0.0  # −ln of how far the first data have faded
    clocks: Floats  # (slots,) how far each slot has caught up with that
    work: Floats  # a matrix

    scratch = ("work",)

    @classmethod
    def empty(cls, ridge: float, dim: int, slots: int = 0) -> Self:
        return cls(
            ridge=ridge,
            factors=cholesky.matrices(slots, dim=dim),
            responses=np.zeros((slots, dim)),
            exposures=np.zeros(slots),
            clocks=np.zeros(slots),
            work=cholesky.matrices(dim=dim),
        )

    def reserve(self, slots: int) -> None:
        for name in ("factors", "responses", "exposures", "clocks"):
            setattr(self, name, grown(getattr(self, name), slots))

    @kernel
    def open(self, slot: int) -> None:
        """Bring a slot up to date, or set a new one to the prior."""
        if self.factors[slot, 0, 0] == 0 or self.clocks[slot] != self.clock:
            self.read(slot, self.factors[slot], self.responses[slot])
            self.exposures[slot] *= math.exp(self.clocks[slot] - self.clock)
            self.clocks[slot] = self.clock

    @kernel
    def fade(self, factor: float) -> None:
        self.clock -= math.log(factor)

    def clear(self, slot: int) -> None:
        self.factors[slot] = self.responses[slot] = self.exposures[slot] = self.clocks[slot] = 0

    @kernel
    def learn(self, slot: int, seen: Observations) -> None:
        self.open(slot)
        vector = self.work[0]
        for i in range(seen.count):
            copy(seen.vectors[i], vector)
            if seen.rewards[i]:
                add_scaled(self.responses[slot], vector, seen.rewards[i])
            cholesky.update(self.factors[slot], vector, seen.exposures[i])
            self.exposures[slot] += seen.exposures[i]

    @kernel
    def read(self, slot: int, factor: Floats, response: Floats) -> None:
        """Copy out the factor of a slot's V, and its f."""
        copy(self.factors[slot], factor)
        copy(self.responses[slot], response)
        if factor[0, 0] == 0:
            cholesky.set_diagonal(factor, self.ridge)
        elif self.clocks[slot] != self.clock:
            kept = math.exp(self.clocks[slot] - self.clock)
            fill(self.work, 0.0)
            cholesky.add_product(factor, kept, self.work)
            cholesky.add_to_diagonal(self.work, (1 - kept) * self.ridge)
            cholesky.factorise(self.work, self.ridge)
            copy(self.work, factor)
            decay(response, kept)

    @kernel
    def absorb(self, slot: int, source: "Ridges", other: int, sign: float) -> None:
        """Add the data of another bank's slot to one of ours, or with sign −1 take it out."""
        self.open(slot)
        source.open(other)
        fill(self.work, 0.0)
        cholesky.add_product(self.factors[slot], 1.0, self.work)
        cholesky.add_product(source.factors[other], sign, self.work)
        cholesky.add_to_diagonal(self.work, -sign * self.ridge)
        cholesky.factorise(self.work, self.ridge)
        copy(self.work, self.factors[slot])
        add_scaled(self.responses[slot], source.responses[other], sign)
        self.exposures[slot] += sign * source.exposures[other]


class Totals(Struct):
    """A regression that is seldom read, so it keeps plain sums and factorises when asked."""

    ridge: float
    gram: Floats  # Σw·xxᵀ
    response: Floats  # (d,) f

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(ridge=ridge, gram=cholesky.matrices(dim=dim), response=np.zeros(dim))

    @kernel
    def learn(self, seen: Observations) -> None:
        for i in range(seen.count):
            cholesky.add_outer(self.gram, seen.vectors[i], seen.exposures[i])
            if seen.rewards[i]:
                add_scaled(self.response, seen.vectors[i], seen.rewards[i])

    @kernel
    def read(self, factor: Floats, response: Floats) -> None:
        copy(self.gram, factor)
        cholesky.add_to_diagonal(factor, self.ridge)
        cholesky.factorise(factor, self.ridge)
        copy(self.response, response)

    @kernel
    def fade(self, factor: float) -> None:
        multiply(self.gram, factor)
        decay(self.response, factor)

    @kernel
    def subtract(self, source: Ridges, slot: int) -> None:
        source.open(slot)
        cholesky.add_product(source.factors[slot], -1.0, self.gram)
        cholesky.add_to_diagonal(self.gram, source.ridge)
        add_scaled(self.response, source.responses[slot], -1.0)
