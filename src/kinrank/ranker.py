"""The front for lists: it checks input, maps ids to rows and holds the lock."""

import dataclasses
import io
import os
import threading
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from kinrank.core.call_buffer import ALL_OBSERVED, Desk
from kinrank.core.catalog import Catalog
from kinrank.core.click_models import Cascade, ClickModel
from kinrank.core.engine import NONE_EXCLUDED, Engine, streams
from kinrank.core.fingerprints import Fingerprints
from kinrank.core.request import Limits, narrow
from kinrank.core.settings import Settings
from kinrank.core.users import Users
from kinrank.inputs import checks
from kinrank.inputs.ids import Id, as_id, key_of, one_or_many
from kinrank.inputs.items import parse_items
from kinrank.kernels.items import UNLISTED, CandidateSet
from kinrank.persistence import model_file
from kinrank.policies import MixtureTS, Policy, Thompson
from kinrank.ranking import Ranking, new_id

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
        self._adopt(model_file.State(settings, catalog, Users(engine), engine, Fingerprints()))

    def _adopt(self, state: model_file.State) -> None:
        self._state = state
        self._settings, self._catalog, self._users, self._engine, self._fingerprints = state
        self._by_features = self._settings.policy._needs_features
        self._slots = len(self._settings.weights)
        self._part = CandidateSet.empty(self._catalog.dim)
        self._desk = Desk(self._engine, self._catalog.dim * self._by_features)
        self._lock, self._mark = threading.Lock(), object()

    def __deepcopy__(self, _: object) -> "Ranker":
        return from_bytes(self._to_bytes(), "the copy")

    def _to_bytes(self) -> bytes:
        with io.BytesIO() as file, self._lock:
            model_file.write(self._state, file)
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
        if type(k) is not int or k < 1:
            k = checks.whole("k", k, 1)
        if k > self._slots > 0:
            raise self._too_long("k is", k)
        user = None if user is None else as_id("user", user)
        limits = None if candidates is None and exclude is None else Limits.of(candidates, exclude)
        with self._lock:
            catalog = self._catalog
            offer, excluded, own_ids = catalog.offer, NONE_EXCLUDED, None
            if limits:
                offer, excluded, own_ids = narrow(catalog, limits, self._part, self._by_features)
                if own_ids:
                    self._engine.reserve_offer(len(own_ids))
            own, ids = bool(own_ids), own_ids or catalog.index.ids
            places, scores, chances, vectors = self._desk.rank(
                self._users.find(user), offer, k, excluded, own
            )
            items = itemgetter(*places)(ids) if len(places) > 1 else tuple(ids[p] for p in places)
            explored = chances if self._settings.explore else None
        ranking = Ranking(new_id(), user, items, scores, explored, vectors, own)
        if items and not own:
            ranking.__dict__["_origin"] = self._mark, places
        return ranking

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
        (mark, rows), items = ranking._origin, ranking.items
        plain = clicked is None or (type(clicked) in (int, str) and clicked in items)
        if mark is not self._mark or seen is not None or not plain:
            return self._check_and_learn(ranking, clicked, seen)
        # A list of our own making needs no checks, which would cost more than learning it.
        slot = -1 if clicked is None else items.index(clicked)
        with self._lock:
            self._desk.learn_list(self._users.admit(ranking.user), rows, ranking._vectors, slot)
            if slot >= 0:
                self._fingerprints.note(ranking.id, slot, clicked)
        return None

    def _check_and_learn(self, ranking: Ranking, clicked: object, seen: int | None) -> None:
        keys = [key_of("an item of the ranking", item) for item in ranking.items]
        count, rewards = len(keys), [0.0] * len(keys)
        if count > self._slots > 0:
            raise self._too_long("the ranking's length is", count)
        displayed = count if seen is None else checks.whole("seen", seen, 0, count)
        for item in () if clicked is None else one_or_many("clicked", clicked):
            if (key := key_of("clicked", item)) not in keys:
                raise ValueError(f"clicked item {checks.show(item)} is not in the ranking")
            rewards[keys.index(key)] = 1.0
        user = None if ranking.user is None else as_id("the ranking's user", ranking.user)
        with self._lock:
            self._recall(ranking, keys, rewards)
            if displayed or any(rewards):
                self._desk.learn(self._users.admit(user), count, displayed)
                if 1.0 in rewards:
                    slot = rewards.index(1.0)
                    self._fingerprints.note(ranking.id, slot, keys[slot])

    def observe(self, user: Id | None, rewards: Mapping[Id, float]) -> None:
        """Learn one round of rewards in [0, 1]: ratings, or side observations of unshown items."""
        if not isinstance(rewards, (dict, Mapping)):
            raise ValueError(f"rewards must map ids to numbers, not {checks.show(rewards)}")
        user = None if user is None else as_id("user", user)
        with self._lock:
            desk, catalog = self._desk, self._catalog
            values: dict[int, float] = {}
            for item, reward in rewards.items():
                row = catalog.row("rewards", item)
                if row in values:
                    raise ValueError(f"rewards has the item {checks.show(item)} twice")
                values[row] = _reward(item, reward)
            if values:
                vectors = catalog.vector_bytes(list(values)) if desk.dim else b""
                desk.write(values, values.values(), vectors)
                desk.learn(self._users.admit(user), len(values), ALL_OBSERVED)

    def learn(self, log: Any) -> dict[str, int]:
        """Add a click log to what is known: a table, a file's path, or what `read_log` returned.

        Rankings are learned by timestamp and then id, whatever the order of the rows, and the log
        need not fit in memory. Every value is checked before anything is learned.

        Returns:
            The `rankings`, `rows`, `examined` rows and `clicks` that were used, and the rows set
            aside: `unknown_items`, `repeated_rows`, `repeated_items`, `clashing_rows` and
            `beyond_weights`.
        """
        from kinrank.core.replay import replay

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
            self._engine.reserve(0, len(self._catalog.index) + self._catalog.count_new(listing))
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
        with model_file.replacing(path) as file, self._lock:
            model_file.write(self._state, file)

    def _too_long(self, name: str, length: int) -> ValueError:
        return ValueError(f"{name} {length}, but there are {self._slots} position weights")

    def _recall(self, ranking: Ranking, keys: list[str], rewards: list[float]) -> None:
        """Put a ranking's items on the desk, with the features that they had."""
        catalog, dim, count = self._catalog, self._desk.dim, len(keys)
        vectors, listed = ranking._vectors if dim else b"", catalog.index.rows
        rows = [listed.get(key, UNLISTED) for key in keys]
        if UNLISTED in rows and not (vectors and ranking._unlisted):
            catalog.row("ranking", keys[rows.index(UNLISTED)])
        if len(set(keys)) < count:
            raise ValueError(f"the ranking has an item twice: {checks.show(ranking.items)}")
        if dim and not vectors:
            vectors = catalog.vector_bytes(rows)
        if len(vectors) != 8 * count * dim:
            raise ValueError(f"wrong dimension: the ranking is not of {dim} features")
        self._desk.write(rows, rewards, vectors)


def load(path: Path, *, seed: int | None = None) -> Ranker:
    """The ranker that `Ranker.save` wrote. It goes on exactly as that one would have.

    Args:
        seed: Starts new ranking draws, so that workers which load one file do not repeat each
            other's. What they learn from the same feedback stays the same.
    """
    draws = None if seed is None else streams(seed)[0]
    ranker = _ranker_of(model_file.read_path(path))
    if draws is not None:
        ranker._engine.draws = draws
    return ranker


def from_bytes(data: bytes, name: str) -> Ranker:
    return _ranker_of(model_file.read(io.BytesIO(data), name))


def _ranker_of(state: model_file.State) -> Ranker:
    ranker = object.__new__(Ranker)
    ranker._adopt(state)
    return ranker


def _reward(item: object, reward: Any) -> float:
    if isinstance(reward, (float, int, np.bool_)) and 0 <= reward <= 1:
        return float(reward)
    return checks.number(f"the reward of item {checks.show(item)}", reward, 0, 1)
