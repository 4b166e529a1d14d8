"""The front for lists: it checks input, maps ids to rows and holds the lock."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kinrank import checks
from kinrank.catalog import Catalog
from kinrank.engine import Engine
from kinrank.features import parse_items
from kinrank.ids import Id, Roster, as_id, key_of, one_or_many
from kinrank.kernels.items import Offer
from kinrank.policies import C4TS, Policy, Thompson
from kinrank.policies.base import ANONYMOUS, NEWCOMER
from kinrank.ranking import Ranking

NONE_EXCLUDED = np.zeros(0, np.int64)


class Ranker:
    """Learns from clicks which few items to show each user.

    Args:
        items: A list of ids, a mapping of id to vector, or a 2-D array whose ids are row numbers.
        policy: By default `C4TS()` where items have features, and `Thompson()` where not.
        seed: Makes every choice repeatable.

    >>> ranker = Ranker(["tea", "coffee", "cocoa"], seed=0)
    >>> ranking = ranker.rank("ann", k=2)
    >>> ranker.feedback(ranking, clicked=ranking.items[1])
    >>> [round(ranker.predict("ann")[item], 2) for item in ranking.items]
    [0.33, 0.67]
    """

    def __init__(
        self, items: Any, policy: Policy | None = None, *, seed: int | None = None
    ) -> None:
        ids, vectors = parse_items("items", items)
        if not ids:
            raise ValueError("items is empty; a ranker needs at least one item")
        if policy is None:
            policy = C4TS() if vectors.shape[1] else Thompson()
        if not isinstance(policy, Policy):
            raise ValueError(
                f"policy must be one such as kinrank.Thompson(), not {checks.show(policy)}"
            )
        self._engine = Engine.start(policy, vectors, seed)
        self._catalog = Catalog(ids, vectors)
        self._users = Roster()
        self._user_room = 0
        self._lock = threading.Lock()

    def rank(
        self,
        user: Id | None = None,
        k: int = 5,
        *,
        candidates: Iterable[Id] | None = None,
        exclude: Iterable[Id] | Id | None = None,
    ) -> Ranking:
        """The k items to show a user, best first; fewer only when too few remain.

        Args:
            user: Any id, known or not, or None for an anonymous visitor.
            candidates: Choose only among these items.
            exclude: Never choose these items.
        """
        k = checks.whole("k", k, 1)
        user = None if user is None else as_id("user", user)
        with self._lock:
            engine, catalog = self._engine, self._catalog
            offer, excluded = catalog.offer, NONE_EXCLUDED
            if exclude is not None:
                excluded = catalog.rows("exclude", one_or_many("exclude", exclude))
            if candidates is not None:
                rows = catalog.rows("candidates", one_or_many("candidates", candidates))
                rows = rows[~np.isin(rows, excluded)]
                offer, excluded = Offer.of(rows, offer.vectors[rows]), NONE_EXCLUDED
            k = min(k, len(offer.rows))
            engine.seen.reserve(k)
            count = engine.rank(self._find(user), offer, k, excluded) if k else 0
            ids = catalog.roster.ids
            items = tuple([ids[row] for row in engine.seen.rows[:count].tolist()])
            scores = tuple(engine.chosen_scores[:count].tolist())
        return Ranking(os.urandom(16).hex(), user, items, scores)

    def feedback(self, ranking: Ranking, clicked: Iterable[Id] | Id | None = None) -> None:
        """Learn from a list that was shown. Each call counts.

        Everything down to the last click was examined, or with no click the whole list.

        Args:
            clicked: An item of the list, several, or None.
        """
        if not isinstance(ranking, Ranking):
            raise ValueError(f"ranking must be what rank returned, not {checks.show(ranking)}")
        keys = [key_of("an item of the ranking", item) for item in ranking.items]
        rewards = [0.0] * len(keys)
        for item in () if clicked is None else one_or_many("clicked", clicked):
            if (key := key_of("clicked", item)) not in keys:
                raise ValueError(f"clicked item {checks.show(item)} is not in the ranking")
            rewards[keys.index(key)] = 1.0
        with self._lock:
            rows = [self._catalog.row("ranking", key) for key in keys]
            if not rows:
                return
            seen = self._engine.seen
            seen.reserve(len(rows))
            seen.take(self._catalog.offer, np.array(rows), len(rows))
            seen.rewards[: len(rows)] = rewards
            self._engine.learn_clicks(self._admit(ranking.user), len(rows))

    def observe(self, user: Id | None, rewards: Mapping[Id, float]) -> None:
        """Learn one round of rewards in [0, 1]: ratings, or side observations of unshown items."""
        if not isinstance(rewards, Mapping):
            raise ValueError(f"rewards must map ids to numbers, not {checks.show(rewards)}")
        user = None if user is None else as_id("user", user)
        with self._lock:
            engine, catalog = self._engine, self._catalog
            values: dict[int, float] = {}
            for item, reward in rewards.items():
                row = catalog.row("rewards", item)
                if row in values:
                    raise ValueError(f"rewards has the item {checks.show(item)} twice")
                values[row] = _reward(item, reward)
            if values:
                row = self._admit(user)
                engine.seen.reserve(len(values))
                for slot, (position, reward) in enumerate(values.items()):
                    engine.chosen[slot], engine.seen.rewards[slot] = position, reward
                engine.learn_rewards(row, catalog.offer, len(values))

    def predict(self, user: Id | None = None) -> dict[Id, float]:
        """Every item's estimated attraction for a user, without exploration.

        Linear policies do not clip their estimates, which may stray outside [0, 1].
        """
        with self._lock:
            offer, ids = self._catalog.offer, self._catalog.roster.ids
            self._engine.estimate(self._find(user), offer)
            items = (ids[row] for row in offer.rows[: offer.count].tolist())
            return dict(zip(items, self._engine.scores[: offer.count].tolist(), strict=True))

    def clusters(self) -> dict[Id, int]:
        """The cluster of each user that has given feedback, numbered from 0."""
        with self._lock:
            labels = self._engine.model.labels(len(self._users)).tolist()
            numbers: dict[int, int] = {}
            return {
                user: numbers.setdefault(label, len(numbers))
                for user, label in zip(self._users.ids, labels, strict=True)
            }

    def _find(self, user: Id | None) -> int:
        if user is None:
            return ANONYMOUS
        row = self._users.find("user", user)
        return NEWCOMER if row is None else row

    def _admit(self, user: Id | None) -> int:
        """The user's number, which a newcomer gets now."""
        row = self._find(user)
        if row != NEWCOMER:
            return row
        if len(self._users) == self._user_room:
            room = max(16, self._user_room * 3 // 2)
            self._engine.reserve(room, len(self._catalog.roster))
            self._user_room = room
        return self._users.add(as_id("user", user))


def _reward(item: object, reward: Any) -> float:
    if isinstance(reward, float | int | np.bool_) and 0 <= reward <= 1:
        return float(reward)
    return checks.number(f"the reward of item {checks.show(item)}", reward, 0, 1)
