"""Who shares statistics: everyone or no one. `components.py` has the way between."""

from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, fill
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import Observations
from kinrank.policies.base import NEWCOMER
from kinrank.policies.linear.ridges import Ridges
from kinrank.policies.linear.totals import EVERYONE, Totals


class Sharing(Struct):
    """Decides whose observations serve a user."""

    def reserve(self, users: int) -> None:
        pass

    def read(self, user: int, factor: Floats, response: Floats) -> None:
        """Kernel: copy out the factor of the V that serves a user, and its f."""
        raise NotImplementedError

    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        raise NotImplementedError

    def fade(self, factor: float) -> None:
        raise NotImplementedError

    def forget(self, user: int) -> None:
        pass

    def labels(self, users: int) -> Ints:
        return np.zeros(users, np.int64)


class Pooled(Sharing):
    """One model for all users."""

    everyone: Ridges

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(everyone=Ridges.empty(ridge, dim, 1))

    @kernel
    def read(self, user: int, factor: Floats, response: Floats) -> None:
        self.everyone.read(0, factor, response)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.everyone.learn(0, seen)

    @kernel
    def fade(self, factor: float) -> None:
        self.everyone.fade(factor)


class Separate(Sharing):
    """One model for each user, from the prior. Only anonymous visitors get the pooled one."""

    totals: Totals  # everyone's, and then each user's

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(totals=Totals.empty(ridge, dim))

    def reserve(self, users: int) -> None:
        self.totals.reserve(users + 1)

    def labels(self, users: int) -> Ints:
        return np.arange(users)

    @kernel
    def read(self, user: int, factor: Floats, response: Floats) -> None:
        if user == NEWCOMER:
            cholesky.set_diagonal(factor, self.totals.ridge)
            fill(response, 0.0)
        else:
            self.totals.read(user + 1 if user >= 0 else EVERYONE, factor, response)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.totals.fetch(max(user + 1, EVERYONE))
        self.totals.learn(EVERYONE, seen)
        if user >= 0:
            self.totals.learn(user + 1, seen)

    @kernel
    def fade(self, factor: float) -> None:
        self.totals.fade(factor)

    def forget(self, user: int) -> None:
        self.totals.erase(user + 1)
