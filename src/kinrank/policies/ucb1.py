"""UCB1."""

import math
from dataclasses import dataclass

from numpy.random import Generator

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.policies.base import LARGEST_SETTING, Model, Policy, Visit
from kinrank.policies.counts import Counts


@dataclass(frozen=True)
class UCB1(Policy):
    """Scores an item by mean + √(c·ln t / n), after t rounds and n observations of the item.

    Items never observed come first. It is from Auer, Cesa-Bianchi and Fischer, "Finite-time
    Analysis of the Multiarmed Bandit Problem" (2002). Under clustered feedback it is Algorithm 3 of
    Zhao, Jiang, Li and Tandon, "Regret Analysis of Stochastic Multi-armed Bandit Problem with
    Clustered Information Feedback". With lists and c=1.5 it is CascadeUCB1.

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
        self._store_checked(c=checks.number("c", self.c, 0, LARGEST_SETTING))

    def _start(self, vectors: Floats) -> Model:
        return UCB1Model.empty(c=self.c)


class UCB1Model(Counts):
    c: float

    @kernel
    def score(self, visit: Visit, candidates: CandidateSet, rng: Generator, scores: Floats) -> None:
        budget = self.c * math.log(max(self.rounds, 1.0))
        for j in range(candidates.count):
            row = candidates.rows[j]
            trials = self.trials(row)
            scores[j] = self.mean(row) + math.sqrt(budget / trials) if trials > 0 else math.inf
