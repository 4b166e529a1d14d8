"""How to explore: by a draw from the posterior, or by an upper confidence bound."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.items import TILE, CandidateSet, Observations
from kinrank.policies.base import Model
from kinrank.policies.linear.sharing import Sharing


class Linear(Model):
    sharing: Sharing
    exploration: float
    factor: Floats
    taste: Floats  # (d,)
    work: Floats  # (d, TILE)

    scratch = ("factor", "taste", "work")

    @classmethod
    def over(cls, sharing: Sharing, dim: int, exploration: float) -> Self:
        return cls(
            sharing=sharing,
            exploration=exploration,
            factor=cholesky.matrices(dim=dim),
            taste=np.zeros(dim),
            work=np.zeros((dim, TILE)),
        )

    def reserve(self, users: int, items: int) -> None:
        self.sharing.reserve(users)

    def labels(self, users: int) -> Ints:
        return self.sharing.labels(users)

    @kernel
    def estimate(self, user: int, offer: CandidateSet, scores: Floats) -> None:
        self.sharing.read(user, self.factor, self.taste)
        cholesky.solve(self.factor, self.taste)
        offer.score_exactly(self.taste, scores)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.sharing.learn(user, seen, rng)

    @kernel
    def fade(self, factor: float) -> None:
        self.sharing.fade(factor)

    def forget(self, user: int) -> None:
        self.sharing.forget(user)


class Sampled(Linear):
    """Scores x·θ, for one θ drawn from N(V⁻¹f, exploration·V⁻¹)."""

    @kernel
    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        self.sharing.read(user, self.factor, self.taste)
        cholesky.draw(self.factor, self.taste, math.sqrt(self.exploration), rng)
        offer.score(self.taste, scores)


class Optimistic(Linear):
    """Scores x·V⁻¹f + exploration·√(xᵀV⁻¹x)."""

    @kernel
    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        self.sharing.read(user, self.factor, self.taste)
        cholesky.solve(self.factor, self.taste)
        offer.score(self.taste, scores)
        offer.add_widths(self.factor, self.exploration, self.work, scores)
