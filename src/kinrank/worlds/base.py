"""What every world provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.random import Generator

from kinrank.inputs.context import Context
from kinrank.kernels.arrays import Flags, Floats, Ints

MOST_ITEMS = 1_000_000
MOST_USERS = 10_000_000
MOST_CELLS = 200_000_000  # of any one of a world's tables


@dataclass(frozen=True, eq=False)
class Scene:
    """One draw of a world that has a fixed set of users, who arrive uniformly at random."""

    vectors: Floats  # (items, d)
    attractions: Floats  # (tastes, items) the chance of a click, or the mean reward
    taste_of: Ints  # (users,) each user's row of `attractions`
    clustered: bool = False  # whether `taste_of` is a clustering for policies to recover
    arm_clusters: Sequence[Sequence[int]] = ()  # items whose rewards are revealed together
    reward_rows: Floats | None = None  # (rows, items) one is drawn each round, in place of clicks
    no_repeats: bool = False  # a user is never offered an item that they have examined


@dataclass(frozen=True, eq=False)
class Traffic:
    """A world in which visitors come, see a few lists, and leave for good."""

    vectors: Floats  # (items, d)
    likes: Flags  # (people, items)
    contexts: Sequence[Context]  # (people,) each one's attributes
    present: int  # visitors at any one time
    lists: float  # that a visitor sees, on average
    chance: float  # that a liked item attracts a click


class World(ABC):
    # What `simulate` uses unless it is told otherwise.
    _rounds = 20_000
    _k = 4
    _runs = 20

    @abstractmethod
    def _draw(self, rng: Generator) -> Scene | Traffic: ...


def check_size(table: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"{table} is {cells:,}; the limit for a world is {MOST_CELLS:,}")
