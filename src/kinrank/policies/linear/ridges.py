"""Ridge regressions of reward on features, learned one observation at a time."""

import math
from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, add_scaled, copy, decay, fill, grown
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import Observations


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
            if seen.exposures[i] >= 0:
                cholesky.update(self.factors[slot], vector, seen.exposures[i])
            else:
                # A rank-one downdate could round to an indefinite matrix.
                fill(self.work, 0.0)
                cholesky.add_product(self.factors[slot], 1.0, self.work)
                cholesky.add_outer(self.work, seen.vectors[i], seen.exposures[i])
                cholesky.factorise(self.work, self.ridge)
                copy(self.work, self.factors[slot])
            self.exposures[slot] = max(self.exposures[slot] + seen.exposures[i], 0.0)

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
