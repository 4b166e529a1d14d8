"""The statistics of the policies that ignore features: each item's exposures and rewards."""

from typing import Any, Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, decay, grown
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.items import CandidateSet, Observations
from kinrank.policies.base import Model


class Counts(Model):
    """All users share these counts. A subclass adds the rule that turns them into scores."""

    exposures: Floats  # (items,)
    rewards: Floats  # (items,)
    rounds: float = 0.0

    @classmethod
    def empty(cls, **settings: Any) -> Self:
        return cls(exposures=np.zeros(0), rewards=np.zeros(0), **settings)

    def reserve(self, users: int, items: int) -> None:
        self.exposures = grown(self.exposures, items)
        self.rewards = grown(self.rewards, items)

    @inlined
    def trials(self, row: int) -> float:
        # Position weights can leave an item with more clicks than exposures.
        return float(max(self.exposures[row], self.rewards[row]))

    @inlined
    def mean(self, row: int) -> float:
        return self.rewards[row] / self.trials(row) if self.rewards[row] > 0 else 0.0

    @inlined
    def credit(self, reward: float, rng: Generator) -> float:
        """What a reward adds to its item's total."""
        return reward

    @kernel
    def estimate(self, user: int, offer: CandidateSet, scores: Floats) -> None:
        for j in range(offer.count):
            scores[j] = self.mean(offer.rows[j])

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.rounds += not seen.amending
        for slot in range(seen.count):
            row, reward = seen.rows[slot], seen.rewards[slot]
            exposures = self.exposures[row] + seen.exposures[slot]
            # An item whose only exposure is taken back is unobserved again, whatever the rounding.
            self.exposures[row] = exposures if exposures > 1e-9 * self.exposures[row] else 0.0
            self.rewards[row] += reward if seen.amending else self.credit(reward, rng)

    @kernel
    def fade(self, factor: float) -> None:
        self.rounds *= factor
        decay(self.exposures, factor)
        decay(self.rewards, factor)
