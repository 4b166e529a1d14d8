"""Users in clusters: reading one user's posterior, and moving their share."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import (
    Floats,
    Ints,
    add_scaled,
    copy,
    dot,
    fill,
    multiply,
    multiply_each,
)
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.mixture.batch import Batch
from kinrank.policies.mixture.clusters import MOST_CLUSTERS, Clusters, normalise
from kinrank.policies.mixture.gaussian_level import GaussianLevel
from kinrank.policies.mixture.members import ABSENT, Members

REVISIT = 1.3  # a user's cluster is drawn again when their rounds have grown by this factor


class Population(Struct):
    """One user at a time is *open*, in `prior`, `message` and `factor`."""

    members: Members
    clusters: Clusters
    precision: Floats  # (d,) of users about their clusters
    count: int = 0  # of members
    end: int = 0  # no member has this number or a higher one
    clock: float = 0.0  # −ln of how far the first data have faded
    generation: int = 0
    moved: Ints  # (halves,) where the last generation's halves are now
    prior: GaussianLevel
    message: Floats
    factor: Floats
    share: Floats
    work: Floats  # (d,)

    scratch = ("prior", "message", "factor", "share", "work")

    @classmethod
    def empty(cls, dim: int) -> Self:
        return cls(
            members=Members.empty(dim),
            clusters=Clusters.empty(dim),
            precision=np.ones(dim),
            moved=np.arange(2 * MOST_CLUSTERS),
            prior=GaussianLevel.empty(dim),
            message=cholesky.matrices(dim=dim),
            factor=cholesky.matrices(dim=dim),
            share=cholesky.matrices(dim=dim),
            work=np.zeros(dim),
        )

    def labels(self, users: int) -> Ints:
        halves = self.members.halves[:users]
        current = self.members.generations[:users] == self.generation
        return np.where(current, halves, self.moved[halves]) // 2

    @inlined
    def has(self, user: int) -> bool:
        return bool(user >= 0 and self.members.halves[user] != ABSENT)

    @inlined
    def half(self, user: int) -> int:
        half = self.members.halves[user]
        return int(half if self.members.generations[user] == self.generation else self.moved[half])

    @inlined
    def fading(self, user: int) -> float:
        return math.exp(self.members.clocks[user] - self.clock)

    @kernel
    def open(self, user: int) -> None:
        if self.has(user):
            self.members.read(user, self.message)
            copy(self.members.precisions[user], self.prior.precision)
            if self.members.clocks[user] != self.clock:
                multiply(self.message, self.fading(user))
        else:
            fill(self.message, 0.0)
            copy(self.precision, self.prior.precision)
        self.prior.factorise(self.message, self.factor)

    @kernel
    def blend(self) -> int:
        """Centre the open user's prior on the clusters, each by its chance of being theirs.

        Returns the likeliest. The chances take each cluster's estimated taste as exact.
        """
        clusters, weights, likeliest = self.clusters, self.clusters.chances[: self.clusters.used], 0
        for cluster in range(clusters.used):
            weights[cluster] = -math.inf
            if clusters.size(cluster):
                copy(clusters.means[cluster], self.prior.mean)
                fit = self.prior.fit(self.message, self.factor) / clusters.noise.variance
                weights[cluster] = fit + math.log(clusters.size(cluster))
            if weights[cluster] > weights[likeliest]:
                likeliest = cluster
        normalise(weights)
        fill(self.prior.mean, 0.0)
        for cluster in range(clusters.used):
            add_scaled(self.prior.mean, clusters.means[cluster], weights[cluster])
        return likeliest

    @inlined
    def settled(self, user: int) -> bool:
        """Whether a user's next round may go straight into their cluster, by `observe`."""
        members = self.members
        fresh = self.has(user) and members.clocks[user] == self.clock
        return bool(fresh and members.rounds[user] + 1 < members.due[user])

    @kernel
    def observe(self, user: int, batch: Batch) -> None:
        """Teach the open user and their cluster, using up the batch. Both factors go stale.

        Each observation changes the cluster's share by rank one: it observes ΛP⁻¹x, with less
        weight. P⁻¹ takes in the batch's earlier observations by Sherman and Morrison's formula.
        """
        solved, response = batch.solved, self.work
        copy(self.message[-1], response)
        batch.add_to(self.message, batch.points)
        for i in range(batch.count):
            point, exposure, reward = batch.points[i], batch.exposures[i], batch.rewards[i]
            for j in range(i):
                add_scaled(solved[i], solved[j], -batch.exposures[j] * dot(solved[j], point))
            weight = 1 / (1 + exposure * dot(point, solved[i]))
            batch.exposures[i] = weight * exposure
            batch.rewards[i] = weight * (reward - exposure * dot(solved[i], response))
            add_scaled(response, point, reward)
        for i in range(batch.count):
            multiply_each(solved[i], self.prior.precision)
        batch.add_to(self.clusters.halves[self.half(user)], solved)

    @kernel
    def withdraw(self, user: int) -> None:
        """Take out exactly the share that was put in. The user's faded data stay in `message`."""
        members, fading = self.members, self.fading(user)
        members.read(user, self.message)
        copy(members.precisions[user], self.prior.precision)
        self.prior.factorise(self.message, self.factor)
        self.prior.lift(self.message, self.factor, self.share)
        self.clusters.add(self.half(user), self.share, -fading, -1, -members.surprises[user])
        multiply(self.message, fading)
        members.halves[user] = ABSENT
        self.count -= 1

    @kernel
    def place(self, user: int, rng: Generator) -> int:
        """Draw a cluster for a user whose data are in `message`, and put their share there."""
        members, clusters = self.members, self.clusters
        members.write(user, self.message)
        copy(self.precision, members.precisions[user])
        copy(self.precision, self.prior.precision)
        self.prior.factorise(self.message, self.factor)
        self.prior.lift(self.message, self.factor, self.share)
        cluster = clusters.draw(self.share, rng)
        chance = clusters.second_half_chance(cluster, self.share)
        side = rng.random() < chance
        members.surprises[user] = -math.log(chance if side else 1 - chance)
        members.halves[user], members.generations[user] = 2 * cluster + side, self.generation
        members.clocks[user] = self.clock
        members.due[user] = REVISIT * members.rounds[user]
        clusters.add(2 * cluster + side, self.share, 1.0, 1, members.surprises[user])
        self.count += 1
        self.end = max(self.end, user + 1)
        return cluster
