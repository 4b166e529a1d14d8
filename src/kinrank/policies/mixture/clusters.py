"""The clusters: their members' summed shares, and the posteriors of their tastes."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, add_scaled, copy, fill, multiply
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.mixture.gaussian_level import GaussianLevel
from kinrank.policies.mixture.noise import Noise

MOST_CLUSTERS = 32
LOG_FOUNDING_WEIGHT = -4.0  # against ln(size) for joining: a lone user needs evidence to leave
# Older halves choose their members more sharply, which parts groups that the users' prior spans.
SHARPEN_AT, SHARPNESS = 4, 4.0


class Clusters(Struct):
    """Cluster c is kept as the halves 2c and 2c + 1, which compete for its members.

    So a split is always ready to be judged, and neither it nor a merge has to visit any user.
    """

    prior: GaussianLevel
    noise: Noise
    used: int = 0  # slots from here on are empty
    halves: Floats  # (2·slots) messages
    half_sizes: Ints  # (2·slots,)
    surprises: Floats  # (2·slots,) the members', summed
    factors: Floats  # (slots)
    means: Floats  # (slots, d)
    ages: Ints  # (slots,) sweeps since the halves were dealt at random
    chances: Floats  # (slots,)
    message: Floats
    factor: Floats

    scratch = ("chances", "message", "factor")

    @classmethod
    def empty(cls, dim: int) -> Self:
        slots = MOST_CLUSTERS
        return cls(
            prior=GaussianLevel.empty(dim),
            noise=Noise(),
            halves=cholesky.matrices(2 * slots, dim=dim),
            half_sizes=np.zeros(2 * slots, np.int64),
            surprises=np.zeros(2 * slots),
            factors=cholesky.matrices(slots, dim=dim),
            means=np.zeros((slots, dim)),
            ages=np.zeros(slots, np.int64),
            chances=np.zeros(slots),
            message=cholesky.matrices(dim=dim),
            factor=cholesky.matrices(dim=dim),
        )

    @inlined
    def size(self, cluster: int) -> int:
        return int(self.half_sizes[2 * cluster] + self.half_sizes[2 * cluster + 1])

    @kernel
    def vacancy(self) -> int:
        """The first empty slot, or `MOST_CLUSTERS`."""
        slot = 0
        while slot < self.used and self.size(slot):
            slot += 1
        return slot

    @kernel
    def gather(self, cluster: int) -> None:
        """Put a cluster's whole message in `message`."""
        copy(self.halves[2 * cluster], self.message)
        add_scaled(self.message, self.halves[2 * cluster + 1], 1.0)

    @kernel
    def add(self, half: int, share: Floats, weight: float, members: int, surprise: float) -> None:
        """Add members' share to a half, or with negative numbers take it out."""
        self.half_sizes[half] += members
        self.surprises[half] += surprise
        add_scaled(self.halves[half], share, weight)
        if self.half_sizes[half] == 0:
            fill(self.halves[half], 0.0)
            self.surprises[half] = 0.0
        self.used = max(self.used, half // 2 + 1)
        self.refresh(half // 2)

    @kernel
    def refresh(self, cluster: int) -> None:
        """Work out a cluster's posterior afresh, and leave it gathered."""
        self.gather(cluster)
        self.prior.factorise(self.message, self.factors[cluster])
        self.settle(cluster)

    @kernel
    def settle(self, cluster: int) -> None:
        copy(self.halves[2 * cluster, -1], self.message[-1])
        add_scaled(self.message[-1], self.halves[2 * cluster + 1, -1], 1.0)
        self.prior.estimate(self.message, self.factors[cluster], self.means[cluster])

    @kernel
    def fade(self, factor: float) -> None:
        for cluster in range(self.used):
            multiply(self.halves[2 * cluster : 2 * cluster + 2], factor)
            self.refresh(cluster)

    @kernel
    def scatter(self) -> float:
        """The variance that clusters add to an attraction through the features, over σ²."""
        scatter = 0.0
        for j in range(1, self.means.shape[1]):
            members, sums, squares = 1e-12, 0.0, 0.0
            for cluster in range(self.used):
                members += self.size(cluster)
                sums += self.size(cluster) * self.means[cluster, j]
                squares += self.size(cluster) * self.means[cluster, j] ** 2
            scatter += squares / members - (sums / members) ** 2
        return max(scatter, 0.0) / self.noise.variance

    @kernel
    def evidence(self, cluster: int) -> float:
        """A cluster's log evidence. It is left gathered."""
        self.gather(cluster)
        return self.prior.evidence(self.message, self.factors[cluster], self.noise.variance)

    @kernel
    def evidence_of(self, message: Floats) -> float:
        """The log evidence that a cluster with this message would have."""
        self.prior.factorise(message, self.factor)
        return self.prior.evidence(message, self.factor, self.noise.variance)

    @kernel
    def draw(self, share: Floats, rng: Generator) -> int:
        """Draw a cluster for a user who is in none, and leave each one's chance in `chances`."""
        fill(self.chances, -math.inf)
        for cluster in range(self.used):
            if self.size(cluster):
                without = self.evidence(cluster)
                add_scaled(self.message, share, 1.0)
                gain = self.evidence_of(self.message) - without
                self.chances[cluster] = math.log(self.size(cluster)) + gain
        vacancy = self.vacancy()
        if vacancy < MOST_CLUSTERS:
            self.chances[vacancy] = LOG_FOUNDING_WEIGHT + self.evidence_of(share)
            self.ages[vacancy] = 0
        chances = self.chances[: self.used + 1]
        normalise(chances)
        left, chosen = rng.random(), 0
        for cluster in range(chances.size):
            if chances[cluster] > 0 and left >= 0:
                chosen, left = cluster, left - chances[cluster]
        return chosen

    @kernel
    def second_half_chance(self, cluster: int, share: Floats) -> float:
        if self.ages[cluster] == 0:
            return 0.5
        odds = 0.0
        for side in range(2):
            copy(self.halves[2 * cluster + side], self.message)
            without = self.evidence_of(self.message)
            add_scaled(self.message, share, 1.0)
            odds += (self.evidence_of(self.message) - without) * (1 if side else -1)
        if self.ages[cluster] >= SHARPEN_AT:
            odds *= SHARPNESS
        return 1 / (1 + math.exp(-min(max(odds, -30.0), 30.0)))


@kernel
def normalise(weights: Floats) -> None:
    """Turn log weights into chances."""
    top, whole = -math.inf, 0.0
    for weight in weights:
        top = max(top, weight)
    for i in range(weights.size):
        weights[i] = math.exp(weights[i] - top)
        whole += weights[i]
    for i in range(weights.size):
        weights[i] /= whole
