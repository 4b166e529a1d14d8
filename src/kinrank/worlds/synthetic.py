"""Worlds in which attraction is exactly linear in the features."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kinrank.inputs import checks
from kinrank.inputs.items import MOST_FEATURES
from kinrank.kernels.arrays import Floats
from kinrank.worlds.base import MOST_ITEMS, MOST_USERS, Scene, World, check_size


@dataclass(frozen=True)
class Synthetic(World):
    items: int = 200
    dim: int = 20
    users: int = 20

    def _check(self, least: int) -> None:
        checks.whole("items", self.items, 1, MOST_ITEMS)
        checks.whole("dim", self.dim, least, MOST_FEATURES)
        checks.whole("users", self.users, least, MOST_USERS)
        check_size("items × dim", self.items * self.dim)

    def _scene(self, vectors: Floats, tastes: Floats) -> Scene:
        # Clusters are contiguous blocks of users, so that one random stream of arrivals gives the
        # same sequence of clusters whatever `users` is.
        taste_of = np.arange(self.users) * len(tastes) // self.users
        return Scene(vectors, np.clip(tastes @ vectors.T, 0, 1), taste_of, clustered=True)


@dataclass(frozen=True)
class ClusteredUsers(Synthetic):
    """The world of the C4-TS paper: equal groups of users with orthogonal tastes.

    The tastes are the first vectors of a random orthonormal basis. Items are uniform on the unit
    sphere, with their coordinates along the tastes made non-negative, so x·θ is a probability.
    """

    clusters: int = 2

    def __post_init__(self) -> None:
        self._check(1)
        checks.whole(
            "clusters (at most dim and users)", self.clusters, 1, min(self.dim, self.users)
        )

    def _draw(self, rng: Generator) -> Scene:
        basis = np.linalg.qr(rng.standard_normal((self.dim, self.dim)))[0]
        coordinates = _unit_vectors(rng, self.items, self.dim)
        coordinates[:, : self.clusters] = np.abs(coordinates[:, : self.clusters])
        return self._scene(coordinates @ basis, basis[: self.clusters])


@dataclass(frozen=True)
class LowClick(Synthetic):
    """A world with realistic click rates: attractions are around 10%, and differ by user group.

    There are two groups. Items are (v, 1)/√2 and tastes 0.2·(±w, 1)/√2, for random unit
    vectors v and w.
    """

    def __post_init__(self) -> None:
        self._check(2)

    def _draw(self, rng: Generator) -> Scene:
        directions = _unit_vectors(rng, self.items + 1, self.dim - 1)
        vectors = np.column_stack([directions[1:], np.ones(self.items)]) / math.sqrt(2)
        tastes = np.array([[*sign * directions[0], 1] for sign in (1, -1)]) * 0.2 / math.sqrt(2)
        return self._scene(vectors, tastes)


def _unit_vectors(rng: Generator, count: int, dim: int) -> Floats:
    vectors = rng.standard_normal((count, dim))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
