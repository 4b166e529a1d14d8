"""What every policy provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import CandidateSet, Observations

# Users are numbered from 0 when they first give feedback. These two stand for the rest.
ANONYMOUS = -1
NEWCOMER = -2

LARGEST_SETTING = 1e12


class Model(Struct):
    """What a policy has learned. It scores items and absorbs observations, and knows no more."""

    depth: int = 0  # while it scores: how far down their order the list can reach

    scratch: ClassVar[tuple[str, ...]] = ("depth",)

    def reserve(self, users: int, items: int) -> None:
        """Make room for this many users and catalogue rows, since kernels cannot."""
        raise NotImplementedError

    def score(self, user: int, offer: CandidateSet, rng: Generator, scores: Floats) -> None:
        """Kernel: score each offered item, with exploration. Changes nothing learned."""
        raise NotImplementedError

    def estimate(self, user: int, offer: CandidateSet, scores: Floats) -> None:
        """Kernel: estimate each offered item's attraction."""
        raise NotImplementedError

    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        """Kernel: absorb one round. `user` is a number or `ANONYMOUS`."""
        raise NotImplementedError

    def fade(self, factor: float) -> None:
        """Kernel: multiply the weight of all that was learned so far, leaving the prior whole."""
        raise NotImplementedError

    def forget(self, user: int) -> None:
        """Take out whatever is kept of one user, whose number may then go to a newcomer."""

    def labels(self, users: int) -> Ints:
        """For each of the first users, a number that it shares with the rest of its cluster."""
        return np.zeros(users, np.int64)


@dataclass(frozen=True)
class Policy(ABC):
    """Frozen settings of an algorithm. One policy can serve many rankers and simulations."""

    _needs_features: ClassVar[bool] = False

    @abstractmethod
    def _start(self, vectors: Floats) -> Model:
        """A model that has learned nothing, for a catalogue with these padded features."""

    def _settle(self, **checked: object) -> None:
        """Store settings in the plain form that their checks return."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)
