"""UCB1."""

import math
from dataclasses import dataclass

from numpy.random import Generator

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.items import CandidateSet
from kinrank.policies.base import LARGEST_SETTING, Model, Policy
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class UCB1(Policy):
    """Scores an item by mean + √(c·ln t / n), after t rounds and n observations of the item.

    Items never observed come first. Under clustered feedback this is Algorithm 3 of Zhao, Jiang,
    Li and Tandon; with lists and c=1.5 it is CascadeUCB1.

    Args:
        c: The size of the bonus, under the root. 0 is greedy.

    >>> import kinrank
    >>> bandit = kinrank.Bandit(["a", "b"], kinrank.UCB1(), seed=0)
    >>> bandit.update({"a": 1.0})
    >>> bandit.select()
    'b'
    """

    c: float = 2.0

    def __post_init__(self) -> None:
        self._settle(c=checks.number("c", self.c, 0, LARGEST_SETTING))

    def _start(self, vectors: Floats) -> Model:
        return UCB1Model.empty(c=self.c)


class UCB1Model(Counts):
    c: float

    @kernel
    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        budget = self.c * math.log(max(self.rounds, 1.0))
        for j in range(offer.count):
            row = offer.rows[j]
            trials = self.trials(row)
            scores[j] = self.mean(row) + math.sqrt(budget / trials) if trials > 0 else math.inf
