"""KL-UCB."""

import math
from dataclasses import dataclass

from numpy.random import Generator

from kinrank.kernels.arrays import Floats
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.policies.base import Model, Policy, Visit
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class KLUCB(Policy):
    """Scores an item by the largest q with n·kl(mean, q) ≤ ln t + 3 ln ln t.

    kl is the divergence between Bernoulli distributions, and the second term applies from t = 3.
    Items never observed come first.

    It is from Garivier and Cappé, "The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond"
    (2011). With lists it is CascadeKL-UCB, from Kveton, Szepesvári, Wen and Ashkan, "Cascading
    Bandits: Learning to Rank in the Cascade Model" (2015).

    >>> import kinrank
    >>> ranker = kinrank.Ranker(["a"], kinrank.KLUCB())
    >>> ranker.observe(None, {"a": 0})
    >>> ranker.observe(None, {"a": 0})
    >>> round(ranker.rank().scores[0], 3)  # 1 − 1/√2
    0.293
    """

    def _start(self, vectors: Floats) -> Model:
        return KLUCBModel.empty()


class KLUCBModel(Counts):
    @kernel
    def score(self, visit: Visit, candidates: CandidateSet, rng: Generator, scores: Floats) -> None:
        budget = math.log(max(self.rounds, 1.0))
        if self.rounds >= 3:
            budget += 3 * math.log(budget)
        for j in range(candidates.count):
            row = candidates.rows[j]
            trials = self.trials(row)
            scores[j] = upper_bound(self.mean(row), budget / trials) if trials > 0 else math.inf


@kernel
def upper_bound(mean: float, divergence: float) -> float:
    """The largest q with kl(mean, q) ≤ divergence."""
    if mean >= 1 or divergence <= 0:
        return mean
    if mean <= 0:
        return -math.expm1(-divergence)
    hit_term, miss = mean * math.log(mean), 1 - mean
    # Both starts lie above the root, from where Newton's steps on a convex function only descend.
    q = min(mean + math.sqrt(divergence / 2), 1 - miss * math.exp((hit_term - divergence) / miss))
    level = divergence - hit_term - miss * math.log(miss)
    step = 1.0
    while step > 1e-10 and mean < q < 1:
        excess = -mean * math.log(q) - miss * math.log(1 - q) - level
        step = excess * q * (1 - q) / (q - mean)
        q -= step
    return q
