"""Thompson sampling from the mixture: drawing a taste and the offsets, and ordering the top."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, add_scaled, aligned_zeros, dot, fill, multiply_each
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.topk import top_k
from kinrank.policies.basis import Basis
from kinrank.policies.mixture.noise import Noise
from kinrank.policies.mixture.offsets import Offsets
from kinrank.policies.mixture.population import NO_CLUSTER, Population

# Each draw multiplies the posterior's deviation by one of these. Exact Thompson sampling would use
# 1, which explores more than a shelf's life repays.
CLUSTER_SCALE = 0.95
USER_SCALE = 0.8
OFFSET_SCALE = 0.95
# Exploring one user's own taste pays only if they come back, so its scale starts at 0, and reaches
# half its size after this many of their rounds.
USER_ROUNDS = 80.0
# Likewise, exploring an item's offset pays only if there is traffic enough to try every item. Its
# scale reaches half its size at this many exposures for each item.
EXPOSURES_PER_ITEM = 5.0
# Users who differ are shown different items anyway, which cuts that scale to as little as this.
LEAST_OFFSET_PART = 0.55
# Over a long life, even a slot that is seldom read is worth exploring in. A slot's chance of being
# read counts double after this many rounds, treble after twice as many, and so on.
LONG_LIFE_ROUNDS = 30_000
# How many of the best items are reordered. It is well above a usual list's length, and within what
# `top_k` finds by its quicker method.
SHORTLIST = 16


class Exploration(Struct):
    """Work space for one ranking."""

    taste: Floats  # (d,) the drawn taste
    weights: Floats  # (features,) the same, as weights on the items' own features
    constant: float = 0.0  # and its constant term
    estimated_weights: Floats  # (features,) the estimated taste, likewise
    count: int = 0  # of the items on the shortlist
    positions: Ints  # (SHORTLIST,) among the candidates, best first
    drawn: Floats  # (SHORTLIST,) their scores
    perturbations: Floats  # (SHORTLIST,) the part of each score that the taste's draw added
    estimates: Floats  # (SHORTLIST,) their estimated attractions
    unperturbed: Floats  # (SHORTLIST,) the scores without that part, or −∞ once an item is placed

    @classmethod
    def empty(cls, dim: int, features: int) -> Self:
        return cls(
            taste=aligned_zeros(dim),
            weights=aligned_zeros(features),
            estimated_weights=aligned_zeros(features),
            positions=np.zeros(SHORTLIST, np.int64),
            drawn=np.zeros(SHORTLIST),
            perturbations=np.zeros(SHORTLIST),
            estimates=np.zeros(SHORTLIST),
            unperturbed=np.zeros(SHORTLIST),
        )

    @kernel
    def draw_taste(
        self, population: Population, user: int, cluster: int, estimate: Floats, rng: Generator
    ) -> None:
        """Add to the loaded user's estimate a draw of their cluster's error, and of their own."""
        clusters, drawn = population.clusters, self.taste
        scale, deviation = CLUSTER_SCALE, math.sqrt(clusters.noise.variance)
        fill(drawn, 0.0)
        if cluster != NO_CLUSTER:
            # Moving the prior's mean by δ moves the posterior's by P⁻¹Λδ.
            cholesky.finish_draw(clusters.factors[cluster], drawn, scale * deviation, rng)
            multiply_each(drawn, population.prior.precision)
            rounds = population.members.rounds[user] if user >= 0 else 0.0
            scale = USER_SCALE * rounds**2 / (rounds**2 + USER_ROUNDS**2)
        cholesky.draw(population.factor, drawn, scale * deviation, rng)
        add_scaled(drawn, estimate, 1.0)

    @kernel
    def score(
        self,
        basis: Basis,
        offsets: Offsets,
        noise: Noise,
        candidates: CandidateSet,
        rng: Generator,
        scores: Floats,
    ) -> None:
        self.constant = basis.to_weights(self.taste, self.weights)
        candidates.score(self.weights, scores)
        traffic = noise.exposures / (noise.exposures + EXPOSURES_PER_ITEM * offsets.items)
        part = LEAST_OFFSET_PART + (1 - LEAST_OFFSET_PART) * offsets.agreement
        scale = OFFSET_SCALE * traffic * part * math.sqrt(noise.variance)
        offsets.add_draws(candidates, self.constant, scale, rng, scores)

    @kernel
    def shortlist(
        self,
        basis: Basis,
        offsets: Offsets,
        estimate: Floats,
        candidates: CandidateSet,
        rng: Generator,
        scores: Floats,
    ) -> None:
        """Find the best scores, and how much of each is due to the taste's draw."""
        salt = int(rng.random() * 2.0**53)
        self.count = top_k(scores[: candidates.count], SHORTLIST, salt, self.positions)
        constant = basis.to_weights(estimate, self.estimated_weights)
        for i in range(self.count):
            position = self.positions[i]
            vector = candidates.vectors[position]
            by_taste = constant + dot(vector, self.estimated_weights)
            self.perturbations[i] = self.constant + dot(vector, self.weights) - by_taste
            self.estimates[i] = by_taste + offsets.mean(candidates.rows[position])
            self.drawn[i] = scores[position]
            self.unperturbed[i] = self.drawn[i] - self.perturbations[i]

    @kernel
    def reorder(self, depth: int, rounds: float, scores: Floats) -> None:
        """Fill the top slots in turn, each with less of the taste's random part than the last.

        Exploring costs as much in any slot, but teaches only if the user reads that far. So a slot
        keeps that part in proportion to the square root of its chance of being read. The items
        swap scores as they move, so the shortlist stays above all the other items.
        """
        reach, depth, boost = 1.0, min(depth, self.count), 1 + rounds / LONG_LIFE_ROUNDS
        for slot in range(depth):
            kept, top, best = math.sqrt(min(1.0, boost * reach)), -math.inf, 0
            for i in range(self.count):
                value = self.unperturbed[i] + kept * self.perturbations[i]
                if value > top:
                    top, best = value, i
            scores[self.positions[best]] = self.drawn[slot]
            self.unperturbed[best] = -math.inf
            reach *= 1 - min(max(self.estimates[best], 0.0), 1.0)
        for i in range(self.count):
            if self.unperturbed[i] > -math.inf and depth < self.count:
                scores[self.positions[i]] = self.drawn[depth]
                depth += 1
