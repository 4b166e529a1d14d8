"""Uniformly random lists."""

from dataclasses import dataclass

from numpy.random import Generator

from kinrank.kernels.arrays import Floats, fill
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.policies.base import Model, Policy, Visit
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class Random(Policy):
    """Scores every item 0, so that lists are uniformly random: the floor for a comparison.

    It still counts what it observes, and `predict` gives each item's mean reward. It comes
    from no paper.

    >>> import kinrank
    >>> kinrank.Ranker(["a", "b", "c"], kinrank.Random()).rank(k=2).scores
    (0.0, 0.0)
    """

    def _start(self, vectors: Floats) -> Model:
        return RandomModel.empty()


class RandomModel(Counts):
    @kernel
    def score(self, visit: Visit, candidates: CandidateSet, rng: Generator, scores: Floats) -> None:
        fill(scores[: candidates.count], 0.0)
