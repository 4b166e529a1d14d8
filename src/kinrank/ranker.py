"""The front for lists: it checks input, maps ids to rows and holds the lock."""

import dataclasses
import io
import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kinrank import checks, snapshot
from kinrank.catalog import Catalog
from kinrank.clicks import Cascade, ClickModel
from kinrank.engine import Engine, streams
from kinrank.features import parse_items
from kinrank.fingerprints import Fingerprints
from kinrank.ids import Id, as_id, key_of, one_or_many
from kinrank.kernels.items import UNLISTED, Offer
from kinrank.policies import MixtureTS, Policy, Thompson
from kinrank.ranking import Ranking
from kinrank.requests import NONE_EXCLUDED, Limits, narrow
from kinrank.settings import Settings
from kinrank.users import Users

Path = str | os.PathLike[str]


class Ranker:
    """Learns from clicks which few items to show each user. Any thread may call it.

    A bad argument raises `ValueError` and changes nothing.

    Args:
        items: A list of ids, a mapping of id to vector, a 2-D array whose ids are row numbers, a
            table, a file's path, or what `read_items` returned.
        policy: By default `MixtureTS()` where items have features, and `Thompson()` where not.
        seed: Makes every choice repeatable.
        click_model: How users read a list: `Cascade()` or `PositionBased(weights)`.
        explore: The chance that a slot is filled at random, which gives rankings `propensities`.
        half_life: After this many rounds of anyone's feedback, what was learned counts half.

    >>> ranker = Ranker(["tea", "coffee", "cocoa"], seed=0)
    >>> ranking = ranker.rank("ann", k=2)
    >>> ranker.feedback(ranking, clicked=ranking.items[1])
    >>> [round(ranker.predict("ann")[item], 2) for item in ranking.items]
    [0.33, 0.67]
    """

    def __init__(
        self,
        items: Any,
        policy: Policy | None = None,
        *,
        seed: int | None = None,
        click_model: ClickModel = Cascade(),  # noqa: B008 (it is frozen)
        explore: float = 0.0,
        half_life: float | None = None,
    ) -> None:
        listing = parse_items("items", items)
        if not listing.ids:
            raise ValueError("items is empty; a ranker needs at least one item")
        if policy is None:
            policy = MixtureTS() if listing.vectors.shape[1] else Thompson()
        settings = Settings(policy, click_model, explore, half_life)
        engine = Engine.start(settings, listing.vectors, seed)
        catalog = Catalog.of(listing)
        self._adopt(snapshot.State(settings, catalog, Users(engine), engine, Fingerprints()))

    def _adopt(self, state: snapshot.State) -> None:
        self._state = state
        self._settings, self._catalog, self._users, self._engine, self._fingerprints = state
        self._by_features = self._settings.policy._needs_features
        self._slots = len(self._settings.weights)
        self._part = Offer.empty(self._catalog.dim)
        self._lock = threading.Lock()

    def __deepcopy__(self, _: object) -> "Ranker":
        return from_bytes(self._to_bytes(), "the copy")

    def _to_bytes(self) -> bytes:
        with io.BytesIO() as file, self._lock:
            snapshot.write(self._state, file)
            return file.getvalue()

    def _adjust(self, explore: float, half_life: float | None) -> None:
        settings = dataclasses.replace(self._settings, explore=explore, half_life=half_life)
        with self._lock:
            self._engine.adjust(settings)
            self._settings, self._state = settings, self._state._replace(settings=settings)

    def __reduce__(self) -> Any:
        raise TypeError("a Ranker is not pickled; use its save, and kinrank.load")

    def __repr__(self) -> str:
        sizes = f"items={self._catalog.offer.count}, users={len(self._users.numbers)}"
        return f"Ranker({self._settings.policy!r}, {sizes})"

    def rank(
        self,
        user: Id | None = None,
        k: int = 5,
        *,
        candidates: Iterable[Id] | Mapping[Id, Any] | None = None,
        exclude: Iterable[Id] | Id | None = None,
    ) -> Ranking:
        """The k items to show a user, best first; fewer only when too few remain.

        Args:
            user: Any id, known or not, or None for an anonymous visitor.
            candidates: Choose only among these items. A mapping gives each its own vector for this
                request, and a policy that uses features then takes ids outside the catalogue too.
            exclude: Never choose these items.
        """
        k = checks.whole("k", k, 1)
        self._check_length("k is", k)
        user = None if user is None else as_id("user", user)
        limits = None if candidates is None and exclude is None else Limits.of(candidates, exclude)
        with self._lock:
            engine, catalog = self._engine, self._catalog
            offer, excluded, own_ids = catalog.offer, NONE_EXCLUDED, None
            if limits:
                offer, excluded, own_ids = narrow(catalog, limits, self._part, self._by_features)
                if own_ids:
                    engine.reserve_offer(len(own_ids))
            k = min(k, offer.count)
            seen = engine.seen
            seen.reserve(k)
            count = engine.rank(self._users.find(user), offer, k, excluded) if k else 0
            ids, places = (own_ids, engine.chosen) if own_ids else (catalog.roster.ids, seen.rows)
            return Ranking(
                os.urandom(16).hex(),
                user,
                tuple([ids[place] for place in places[:count].tolist()]),
                tuple(engine.chosen_scores[:count].tolist()),
                tuple(engine.propensities[:count].tolist()) if self._settings.explore else None,
                seen.vectors[:count, : catalog.dim].tobytes() if self._by_features else b"",
                bool(own_ids),
            )

    def feedback(
        self,
        ranking: Ranking,
        clicked: Iterable[Id] | Id | None = None,
        *,
        seen: int | None = None,
    ) -> None:
        """Learn from a list that was shown. Each call counts.

        Under `Cascade`, everything down to the last click was examined, or with no click all that
        was displayed. Under `PositionBased`, every displayed slot counts by its weight.

        Args:
            clicked: An item of the list, several, or None.
            seen: How many slots from the top were displayed; by default all.
        """
        if not isinstance(ranking, Ranking):
            raise ValueError(
                f"ranking must be from rank or Ranking.from_json, not {checks.show(ranking)}"
            )
        keys = [key_of("an item of the ranking", item) for item in ranking.items]
        count, rewards = len(keys), [0.0] * len(keys)
        self._check_length("the ranking's length is", count)
        displayed = count if seen is None else checks.whole("seen", seen, 0, count)
        for item in () if clicked is None else one_or_many("clicked", clicked):
            if (key := key_of("clicked", item)) not in keys:
                raise ValueError(f"clicked item {checks.show(item)} is not in the ranking")
            rewards[keys.index(key)] = 1.0
        user = None if ranking.user is None else as_id("the ranking's user", ranking.user)
        with self._lock:
            self._recall(ranking, keys)
            if displayed or any(rewards):
                self._engine.seen.rewards[:count] = rewards
                self._engine.learn_clicks(self._users.admit(user), count, displayed)
                if 1.0 in rewards:
                    slot = rewards.index(1.0)
                    self._fingerprints.note(ranking.id, slot, keys[slot])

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
                engine.seen.reserve(len(values))
                for slot, (row, reward) in enumerate(values.items()):
                    engine.chosen[slot], engine.seen.rewards[slot] = catalog.positions[row], reward
                engine.learn_rewards(self._users.admit(user), catalog.offer, len(values))

    def learn(self, log: Any) -> dict[str, int]:
        """Add a click log to what is known: a table, a file's path, or what `read_log` returned.

        Rankings are learned by timestamp and then id, whatever the order of the rows, and the log
        need not fit in memory. Every value is checked before anything is learned.

        Returns:
            The `rankings`, `rows`, `examined` rows and `clicks` that were used, and the rows set
            aside: `unknown_items`, `repeated_rows`, `repeated_items`, `clashing_rows` and
            `beyond_weights`.
        """
        from kinrank.replay import replay

        return replay(log, self._state, self._lock)

    def predict(self, user: Id | None = None) -> dict[Id, float]:
        """Every item's estimated attraction for a user, without exploration.

        The papers' linear policies do not clip their estimates, which may stray outside [0, 1].
        """
        user = None if user is None else as_id("user", user)
        with self._lock:
            offer = self._catalog.offer
            self._engine.estimate(self._users.find(user), offer)
            estimates = self._engine.scores[: offer.count].tolist()
            return dict(zip(self._catalog.live_ids(), estimates, strict=True))

    def clusters(self) -> dict[Id, int]:
        """The cluster of each user that has given feedback, numbered from 0."""
        with self._lock:
            return self._users.clusters()

    def add_items(self, items: Any) -> None:
        """Add items, in any form that the constructor takes, or replace their features.

        An item that is known, even if removed, keeps what was learned about it. A table is read
        with the same columns as the first one.
        """
        listing = self._catalog.parse(items)
        with self._lock:
            self._engine.reserve(0, len(self._catalog.roster) + self._catalog.count_new(listing))
            self._catalog.add(listing)

    def remove_items(self, ids: Iterable[Id] | Id) -> None:
        """Stop offering items. Feedback on lists that had them still counts."""
        listed = one_or_many("ids", ids)
        with self._lock:
            self._catalog.remove(self._catalog.rows("ids", listed))

    def forget_user(self, user: Id) -> None:
        """Erase a user, and take their share out of their cluster. An unknown one needs nothing.

        Totals that are kept for all users together stay. Later feedback makes them a newcomer.
        """
        with self._lock:
            self._users.forget(user)

    def save(self, path: Path) -> None:
        """Write the whole state, random streams included. The file is replaced all at once."""
        with snapshot.replacing(path) as file, self._lock:
            snapshot.write(self._state, file)

    def _check_length(self, name: str, length: int) -> None:
        if length > self._slots > 0:
            raise ValueError(f"{name} {length}, but there are {self._slots} position weights")

    def _recall(self, ranking: Ranking, keys: list[str]) -> None:
        """Put a ranking's items in the engine's `seen`, with the features that they had."""
        catalog, seen, count = self._catalog, self._engine.seen, len(keys)
        own = self._by_features and ranking._vectors
        rows = [catalog.roster.rows.get(key, UNLISTED) for key in keys]
        if UNLISTED in rows and not (own and ranking._unlisted):
            catalog.row("ranking", keys[rows.index(UNLISTED)])
        if len(set(keys)) < count:
            raise ValueError(f"the ranking has an item twice: {checks.show(ranking.items)}")
        seen.reserve(count)
        seen.rows[:count] = rows
        if own:
            vectors = np.frombuffer(ranking._vectors)
            if vectors.size != count * catalog.dim:
                raise ValueError(f"wrong dimension: the ranking is not of {catalog.dim} features")
            seen.vectors[:count, : catalog.dim] = vectors.reshape(count, catalog.dim)
        elif self._by_features:
            seen.vectors[:count] = catalog.offer.vectors[catalog.positions[rows]]


def load(path: Path, *, seed: int | None = None) -> Ranker:
    """The ranker that `Ranker.save` wrote. It goes on exactly as that one would have.

    Args:
        seed: Starts new ranking draws, so that workers which load one file do not repeat each
            other's. What they learn from the same feedback stays the same.
    """
    draws = None if seed is None else streams(seed)[0]
    ranker = _ranker_of(snapshot.read_path(path))
    if draws is not None:
        ranker._engine.draws = draws
    return ranker


def from_bytes(data: bytes, name: str) -> Ranker:
    return _ranker_of(snapshot.read(io.BytesIO(data), name))


def _ranker_of(state: snapshot.State) -> Ranker:
    ranker = object.__new__(Ranker)
    ranker._adopt(state)
    return ranker


def _reward(item: object, reward: Any) -> float:
    if isinstance(reward, float | int | np.bool_) and 0 <= reward <= 1:
        return float(reward)
    return checks.number(f"the reward of item {checks.show(item)}", reward, 0, 1)
