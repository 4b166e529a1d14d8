"""Who shares statistics: everyone or no one. `components.py` has the way between."""

from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.items import Observations
from kinrank.kernels.jit import kernel
from kinrank.kernels.struct import Struct
from kinrank.policies.base import NEWCOMER
from kinrank.policies.linear.ridges import Ridges

EVERYONE, NO_ONE = 0, 1


class Sharing(Struct):
    """Decides whose observations serve a user."""

    population: Ridges  # slot EVERYONE has all the observations, and slot NO_ONE none

    def reserve(self, users: int) -> None:
        pass

    def read(self, user: int, factor: Floats, response: Floats) -> None:
        """Kernel: copy out the factor of the V that serves a user, and its f."""
        raise NotImplementedError

    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        raise NotImplementedError

    def labels(self, users: int) -> Ints:
        return np.zeros(users, np.int64)


class Pooled(Sharing):
    """One model for all users."""

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(population=Ridges.empty(ridge, dim, 2))

    @kernel
    def read(self, user: int, factor: Floats, response: Floats) -> None:
        self.population.read(EVERYONE, factor, response)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.population.learn(EVERYONE, seen)


class Separate(Sharing):
    """One model for each user, from the prior. Only anonymous visitors get the pooled one."""

    users: Ridges

    @classmethod
    def empty(cls, ridge: float, dim: int) -> Self:
        return cls(population=Ridges.empty(ridge, dim, 2), users=Ridges.empty(ridge, dim))

    def reserve(self, users: int) -> None:
        self.users.reserve(users)

    def labels(self, users: int) -> Ints:
        return np.arange(users)

    @kernel
    def read(self, user: int, factor: Floats, response: Floats) -> None:
        if user >= 0:
            self.users.read(user, factor, response)
        else:
            self.population.read(NO_ONE if user == NEWCOMER else EVERYONE, factor, response)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.population.learn(EVERYONE, seen)
        if user >= 0:
            self.users.learn(user, seen)
