"""Uniformly random lists."""

from dataclasses import dataclass

from numpy.random import Generator

from kinrank.kernels.arrays import Floats, fill
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.items import CandidateSet
from kinrank.policies.base import Model, Policy
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class Random(Policy):
    """Scores every item 0, so that lists are uniformly random: the floor for a comparison.

    It still counts what it observes, and `predict` gives each item's mean reward.

    >>> import kinrank
    >>> kinrank.Ranker(["a", "b", "c"], kinrank.Random()).rank(k=2).scores
    (0.0, 0.0)
    """

    def _start(self, vectors: Floats) -> Model:
        return RandomModel.empty()


class RandomModel(Counts):
    @kernel
    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        fill(scores[: offer.count], 0.0)
