"""Thompson sampling with Beta posteriors."""

from dataclasses import dataclass

from numpy.random import Generator

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.policies.base import LARGEST_SETTING, Model, Policy, Visit
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class Thompson(Policy):
    """Scores an item by a draw from Beta(a + hits, b + misses). The default without features.

    A reward r between 0 and 1 counts as a hit with chance r, as in Agrawal and Goyal, "Analysis of
    Thompson Sampling for the Multi-armed Bandit Problem" (2012). Under clustered feedback this is
    Algorithm 4 of Zhao, Jiang, Li and Tandon, "Regret Analysis of Stochastic Multi-armed Bandit
    Problem with Clustered Information Feedback".

    Args:
        prior: (a, b), the hits and misses with which every item starts.

    >>> import kinrank
    >>> ranker = kinrank.Ranker(["a", "b"], kinrank.Thompson(prior=(1, 3)))
    >>> ranker.observe("ann", {"a": 1})
    >>> ranker.predict()
    {'a': 0.4, 'b': 0.25}
    """

    prior: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        if not isinstance(self.prior, tuple | list) or len(self.prior) != 2:
            raise ValueError(f"prior must be a pair (hits, misses), not {checks.show(self.prior)}")
        prior = (checks.number("each part of prior", n, 1e-6, LARGEST_SETTING) for n in self.prior)
        self._store_checked(prior=tuple(prior))

    def _start(self, vectors: Floats) -> Model:
        return ThompsonModel.empty(hits=self.prior[0], misses=self.prior[1])


class ThompsonModel(Counts):
    hits: float
    misses: float

    @inlined
    def mean(self, row: int) -> float:
        return float(self.hits + self.rewards[row]) / (self.hits + self.misses + self.trials(row))

    @inlined
    def credit(self, reward: float, rng: Generator) -> float:
        if 0 < reward < 1:
            return 1.0 if rng.random() < reward else 0.0
        return reward

    @kernel
    def score(self, visit: Visit, candidates: CandidateSet, rng: Generator, scores: Floats) -> None:
        for j in range(candidates.count):
            hits = self.rewards[candidates.rows[j]]
            misses = self.trials(candidates.rows[j]) - hits
            scores[j] = rng.beta(self.hits + hits, self.misses + misses)
