"""All that the mixture knows, and how a round changes it."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, copy, dot, fill, multiply
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import Observations
from kinrank.policies.base import ANONYMOUS
from kinrank.policies.mixture.basis import Basis
from kinrank.policies.mixture.batch import SIZE, Batch
from kinrank.policies.mixture.offsets import Offsets
from kinrank.policies.mixture.population import Population
from kinrank.policies.mixture.priors import Priors
from kinrank.policies.mixture.split_merge import reshape
from kinrank.policies.mixture.split_statistics import SplitStatistics

GROWTH = 0.03  # of the rounds, between the starts of two sweeps
BATCH = 128  # users visited between two refits, at most
CROWD_TRUST = 10.0  # how much nearer the crowd is to the users' mean than a cluster is, at most
# Features are strong once they explain this many times the offsets' variance. Offsets would then
# mostly keep the taste's early errors, so they wait some rounds, and the taste half ignores them.
STRONG, WAIT, IGNORED = 6.0, 1000.0, 0.5
CROWD = -1  # in place of a cluster
NO_ONE = -3  # in place of a visitor


class Tree(Struct):
    """Refitting is spread over rounds: a *sweep* visits one user in each, and places them anew."""

    basis: Basis
    population: Population
    crowd: Floats  # the message of all anonymous visitors
    offsets: Offsets
    priors: Priors
    survey: SplitStatistics
    rounds: float = 0.0
    waited: int = 0  # rounds since the last sweep began
    cursor: int = 0  # the next user to visit
    stop: int = 0  # where this sweep ends
    opened: int = NO_ONE  # a visitor stays open until something is learned
    likeliest: int = CROWD  # their cluster
    taste: Floats  # (d,) their estimate
    batch: Batch

    scratch = ("opened", "likeliest", "taste", "batch")

    @classmethod
    def over(cls, basis: Basis) -> Self:
        tree = cls(
            basis=basis,
            population=Population.empty(basis.dim),
            crowd=cholesky.matrices(dim=basis.dim),
            offsets=Offsets.empty(),
            priors=Priors.empty(basis.dim, basis.varying),
            survey=SplitStatistics.empty(basis.dim),
            taste=np.zeros(basis.dim),
            batch=Batch.empty(basis.dim),
        )
        tree.refit()
        return tree

    @kernel
    def open(self, user: int) -> int:
        """Open any visitor and estimate their taste. Returns their likeliest cluster, or `CROWD`.

        The crowd is centred on the users' mean, and serves newcomers too while there are none.
        """
        if user == self.opened:
            return self.likeliest
        population, prior = self.population, self.population.prior
        population.open(user)
        cluster = CROWD
        if population.count:
            cluster = population.blend()
        else:
            copy(population.clusters.prior.mean, prior.mean)
        if user == ANONYMOUS or cluster == CROWD:
            cluster = CROWD
            copy(self.crowd, population.message)
            copy(population.clusters.prior.precision, prior.precision)
            multiply(prior.precision, min(1.0 + population.count, CROWD_TRUST))
            prior.factorise(population.message, population.factor)
        prior.estimate(population.message, population.factor, self.taste)
        self.opened, self.likeliest = user, cluster
        return cluster

    @kernel
    def close(self) -> None:
        self.opened = NO_ONE

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        population, batch = self.population, self.batch
        self.open(user)
        self.close()
        settled = population.settled(user) and not seen.amending
        if not population.has(user):
            fill(population.message, 0.0)
        elif not settled:
            population.withdraw(user)
        for start in range(0, seen.count, SIZE):
            if start and settled:
                population.prior.factorise(population.message, population.factor)
            self._fill_batch(seen, start)
            if settled:
                population.observe(user, batch)
            else:
                batch.add_to(self.crowd if user == ANONYMOUS else population.message, batch.points)
        if user != ANONYMOUS:
            population.members.rounds[user] += not seen.amending
            if settled:
                population.members.write(user, population.message)
                population.clusters.refresh(population.half(user) // 2)
            else:
                population.place(user, rng)
        if not seen.amending:
            self._advance(rng)

    @kernel
    def _fill_batch(self, seen: Observations, start: int) -> None:
        batch = self.batch
        batch.count = min(SIZE, seen.count - start)
        for i in range(batch.count):
            self.basis.locate(seen.vectors[start + i], batch.points[i])
        batch.solve(self.population.factor)
        strength = self._strength()
        for i in range(batch.count):
            batch.exposures[i], batch.rewards[i] = self._divide(seen, start + i, i, strength)

    @kernel
    def _strength(self) -> float:
        """From 0 to 1, as the open taste explains more than the offsets do."""
        explained = dot(self.taste, self.taste) - self.taste[0] ** 2
        ratio = explained * self.offsets.precision / self.population.clusters.noise.variance
        return float(ratio**2 / (ratio**2 + STRONG**2))

    @kernel
    def _divide(
        self, seen: Observations, slot: int, place: int, strength: float
    ) -> tuple[float, float]:
        """Teach the noise and the offset. Returns what is left for the taste to learn.

        The offset and the taste each learn from the reward less the other's estimate.
        """
        noise, row, notes = self.population.clusters.noise, seen.rows[slot], seen.notes[slot]
        exposure, reward = seen.exposures[slot], seen.rewards[slot]
        # An amendment is judged by the forecast of its own round, which it then corrects exactly.
        if not (seen.amending and notes[0]):
            point = self.batch.points[place]
            by_taste, offset = dot(point, self.taste), self.offsets.mean(row)
            notes[0] = noise.weight(by_taste + offset)
            notes[1] = notes[0] * (1 - strength * WAIT / (self.rounds + WAIT))
            notes[2], notes[3] = by_taste, offset * (1 - IGNORED * strength)
            notes[4], notes[5] = by_taste + offset, dot(point, self.batch.solved[place])
        weight, trust, by_taste, by_offset, estimate, doubt = notes
        if seen.amending:
            noise.amend(exposure, reward, estimate, doubt, weight)
        else:
            noise.learn(exposure, reward, estimate, doubt, weight)
        self.offsets.learn(row, trust * exposure, trust * (reward - exposure * by_taste))
        return weight * exposure, weight * (reward - exposure * by_offset)

    @kernel
    def _advance(self, rng: Generator) -> None:
        population = self.population
        self.rounds += 1
        self.waited += 1
        if self.cursor == self.stop:
            if self.waited < GROWTH * self.rounds:
                return
            self.waited, self.cursor, self.stop = 0, 0, population.end
        if self.cursor < self.stop:
            if population.has(self.cursor):
                population.withdraw(self.cursor)
                cluster = population.place(self.cursor, rng)
                self.survey.note(population, population.half(self.cursor))
                self.priors.weigh_user(population, cluster)
            self.cursor += 1
        if self.cursor == self.stop:
            reshape(population.clusters, self.survey, population.moved)
            self.priors.users.scale += math.log(max(self.survey.narrowing, 1e-3))
            self.survey.clear()
            population.generation += 1
        if self.cursor == self.stop or self.priors.users.children >= BATCH:
            self.refit()

    @kernel
    def refit(self) -> None:
        noise = self.population.clusters.noise
        noise.refit()
        self.priors.refit(self.population, self.crowd)
        diversity = self.population.clusters.scatter()
        if self.population.count > 1:
            for j in range(self.basis.varying):
                diversity += 1 / self.population.precision[1 + j]
        self.offsets.refit(noise, diversity)

    @kernel
    def fade(self, factor: float) -> None:
        """A user's own data catch up, and their share is made anew, when they are next placed."""
        self.close()
        self.rounds *= factor
        self.population.clock -= math.log(factor)
        self.population.clusters.fade(factor)
        self.population.clusters.noise.fade(factor)
        self.offsets.fade(factor)
        multiply(self.crowd, factor)
