"""Serving from the mixture."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, add_scaled, dot, fill, multiply_each
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.items import CandidateSet, Observations
from kinrank.kernels.topk import top_k
from kinrank.policies.base import Model
from kinrank.policies.mixture.basis import Basis
from kinrank.policies.mixture.shortlist import LENGTH, Shortlist
from kinrank.policies.mixture.tree import CROWD, Tree

# What each posterior deviation is multiplied by in a draw. Exploring one user's quirks, or one
# item's, pays only with traffic, so those two scales reach half their size at the counts given.
CLUSTER_SCALE = 0.95
USER_SCALE, USER_ROUNDS = 0.8, 80.0
OFFSET_SCALE, EXPOSURES_PER_ITEM = 0.95, 5.0
LEAST_NEED = 0.55
PATIENT_ROUNDS = 30_000  # by then, a slot that is reached half the time gambles in full

EDGE = 1e-6  # estimates nearer than this to 0 or 1 are squeezed, and keep their order


class Mixture(Model):
    tree: Tree
    shortlist: Shortlist
    drawn: Floats  # (d,) a taste
    weights: Floats  # (features,) the drawn taste, on the items' own features
    estimated: Floats  # (features,) the same for the estimate

    scratch = ("shortlist", "drawn", "weights", "estimated")

    @classmethod
    def over(cls, vectors: Floats) -> Self:
        basis = Basis.of(vectors)
        return cls(
            tree=Tree.over(basis),
            shortlist=Shortlist.empty(),
            drawn=np.zeros(basis.dim),
            weights=np.zeros(vectors.shape[1]),
            estimated=np.zeros(vectors.shape[1]),
        )

    def reserve(self, users: int, items: int) -> None:
        self.tree.population.members.reserve(users)
        self.tree.offsets.reserve(items)

    def labels(self, users: int) -> Ints:
        return self.tree.population.labels(users)

    def forget(self, user: int) -> None:
        self.tree.close()
        self.tree.population.withdraw(user)
        self.tree.population.members.clear(user)

    @kernel
    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        tree, noise, best = self.tree, self.tree.population.clusters.noise, self.shortlist
        self._draw_taste(user, rng)
        constant = tree.basis.translate(self.drawn, self.weights)
        offer.score(self.weights, scores)
        traffic = noise.exposures / (noise.exposures + EXPOSURES_PER_ITEM * tree.offsets.items)
        # Users who differ are shown different items anyway.
        need = LEAST_NEED + (1 - LEAST_NEED) * tree.offsets.accord
        scale = OFFSET_SCALE * traffic * need * math.sqrt(noise.variance)
        tree.offsets.add_draws(offer, constant, scale, rng, scores)

        count = top_k(scores[: offer.count], LENGTH, int(rng.random() * 2.0**53), best.positions)
        estimated_constant = tree.basis.translate(tree.taste, self.estimated)
        for i in range(count):
            vector, row = offer.vectors[best.positions[i]], offer.rows[best.positions[i]]
            by_taste = estimated_constant + dot(vector, self.estimated)
            best.gambles[i] = constant + dot(vector, self.weights) - by_taste
            best.estimates[i] = by_taste + tree.offsets.mean(row)
        best.reorder(count, self.depth, 1 + tree.rounds / PATIENT_ROUNDS, scores)

    @kernel
    def _draw_taste(self, user: int, rng: Generator) -> None:
        population, clusters = self.tree.population, self.tree.population.clusters
        cluster, deviation = self.tree.open(user), math.sqrt(clusters.noise.variance)
        scale, drawn = CLUSTER_SCALE, self.drawn
        fill(drawn, 0.0)
        if cluster != CROWD:
            # Moving the prior's mean by δ moves the posterior's by P⁻¹Λδ.
            cholesky.finish_draw(clusters.factors[cluster], drawn, scale * deviation, rng)
            multiply_each(drawn, population.prior.precision)
            rounds = population.members.rounds[user] if user >= 0 else 0.0
            scale = USER_SCALE * rounds**2 / (rounds**2 + USER_ROUNDS**2)
        cholesky.draw(population.factor, drawn, scale * deviation, rng)
        add_scaled(drawn, self.tree.taste, 1.0)

    @kernel
    def estimate(self, user: int, offer: CandidateSet, scores: Floats) -> None:
        self.tree.open(user)
        constant = self.tree.basis.translate(self.tree.taste, self.estimated)
        offer.score_exactly(self.estimated, scores)
        for j in range(offer.count):
            scores[j] = _as_chance(scores[j] + constant + self.tree.offsets.mean(offer.rows[j]))

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.tree.learn(user, seen, rng)

    @kernel
    def fade(self, factor: float) -> None:
        self.tree.fade(factor)


@inlined
def _as_chance(estimate: float) -> float:
    if estimate < EDGE:
        return EDGE / (1 + EDGE - estimate)
    if estimate > 1 - EDGE:
        return 1 - EDGE / (estimate + EDGE)
    return estimate
