"""The front for one choice at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

from kinrank.inputs import checks
from kinrank.inputs.ids import Id
from kinrank.policies import Policy
from kinrank.policies.base import ANONYMOUS
from kinrank.ranker import Ranker


class Bandit:
    """Chooses one arm a round, and learns from every reward that the choice revealed.

    Args:
        arms: Anything that `Ranker` takes as items.
        policy: As in `Ranker`.
        clusters: Lists of arms whose rewards are revealed together. They may differ in size and
            overlap. An arm in none of them reveals only itself.
        seed: Makes every choice repeatable.

    >>> bandit = Bandit(["a", "b", "c"], clusters=[["a", "b"]], seed=0)
    >>> bandit.reveals("b"), bandit.reveals("c")
    (('a', 'b'), ('c',))
    >>> bandit.update({arm: 0.5 for arm in bandit.reveals(bandit.select())})
    """

    def __init__(
        self,
        arms: Any,
        policy: Policy | None = None,
        *,
        clusters: Iterable[Iterable[Id]] | None = None,
        seed: int | None = None,
    ) -> None:
        self._ranker = Ranker(arms, policy, seed=seed)
        catalog = self._ranker._catalog
        self._revealed: dict[int, tuple[Id, ...]] = {}
        for cluster in () if clusters is None else _collection(clusters):
            rows = catalog.rows("clusters", _collection(cluster)).tolist()
            members = tuple(catalog.index.ids[row] for row in rows)
            for row in rows:
                earlier = self._revealed.get(row)
                self._revealed[row] = (
                    tuple(dict.fromkeys(earlier + members)) if earlier else members
                )

    def select(self) -> Id:
        """The arm to play."""
        ranker = self._ranker
        with ranker._lock:
            return ranker._catalog.index.ids[ranker._desk.best(ANONYMOUS, ranker._catalog.offer)]

    def reveals(self, arm: Id) -> tuple[Id, ...]:
        """The arms whose rewards are seen when this one is played, itself included."""
        catalog = self._ranker._catalog
        row = catalog.row("arm", arm)
        return self._revealed.get(row) or (catalog.index.ids[row],)

    def update(self, rewards: Mapping[Id, float]) -> None:
        """Learn one round's observed rewards, each in [0, 1]."""
        self._ranker.observe(None, rewards)


def _collection(value: object) -> Iterable[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"clusters must be a list of lists of arms; found {checks.show(value)}")
    return value
