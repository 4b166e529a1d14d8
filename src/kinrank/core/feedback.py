"""What a user did with a list, and the record that lets it be corrected later."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.earnings import LARGEST_AMOUNT
from kinrank.core.merges import AFTER_ALL_MERGES
from kinrank.inputs import checks
from kinrank.inputs.context import NO_CONTEXT, Context, parse_context
from kinrank.inputs.ids import Id, as_id, key_of, one_or_many
from kinrank.kernels.candidates import UNLISTED
from kinrank.ranking import Ranking


class Feedback(NamedTuple):
    id: str  # the ranking's
    user: Id | None
    items: Sequence[Id]
    clicks: Sequence[int]  # slots from 0, in order
    displayed: int  # how many slots from the top
    vectors: bytes = b""  # the features that were shown; if empty, the catalogue's
    unlisted: bool = False  # whether items with such vectors may be outside the catalogue
    context: Context = NO_CONTEXT
    base_ranks: Sequence[float] = ()  # for each item, if the request had base scores
    earned: Mapping[str, float] = MappingProxyType({})  # by clicked item, as text
    merges: int = AFTER_ALL_MERGES  # how many merges of users came before the ranking

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        """For a ranking that was displayed whole, and not clicked."""
        keys = _distinct("the ranking", ranking.items)
        user = None if ranking.user is None else as_id("the ranking's user", ranking.user)
        shown = ranking._vectors, ranking._unlisted, parse_context(ranking.context)
        return cls(
            ranking.id, user, keys, (), len(keys), *shown, ranking._base_ranks, {}, ranking._merges
        )

    def reported(self, clicked: object, seen: object, earned: object) -> Self:
        """With the arguments of `Ranker.feedback`, which are checked against the items."""
        keys = list(map(str, self.items))
        displayed = len(keys) if seen is None else checks.whole("seen", seen, 0, len(keys))
        clicks = set()
        amounts = {} if earned is None else _amounts(earned)
        for item in [*(() if clicked is None else one_or_many("clicked", clicked)), *amounts]:
            if (key := key_of("clicked", item)) not in keys:
                raise ValueError(f"clicked item {checks.show(item)} is not in the ranking")
            clicks.add(keys.index(key))
        return self._replace(clicks=sorted(clicks), displayed=displayed, earned=amounts)

    def rearranged(self, shown: object, catalog: Catalog, dim: int, field: str = "shown") -> Self:
        """For a page that displayed these items instead, with no clicks yet.

        An item that was not in the ranking has the catalogue's features, and no base rank.
        """
        keys = _distinct(field, one_or_many(field, shown))
        slots = {str(item): slot for slot, item in enumerate(self.items)}
        added = catalog.rows(field, [key for key in keys if key not in slots])
        further = itertools.count(len(slots))
        order = [slots[key] if key in slots else next(further) for key in keys]
        vectors = self.vectors
        if vectors and dim:
            both = self.rows_and_vectors(catalog, dim)[1] + catalog.vector_bytes(added)
            vectors = np.frombuffer(both).reshape(-1, dim)[order].tobytes()
        ranks = [*self.base_ranks, *[0.0] * len(added)] if self.base_ranks else ()
        return self._replace(
            items=keys,
            clicks=(),
            displayed=len(keys),
            vectors=vectors,
            base_ranks=[ranks[slot] for slot in order] if ranks else (),
            earned={},
        )

    def learnable(self, catalog: Catalog, dim: int) -> Self:
        """For a list whose items the catalogue may lack by now.

        Those are learned by the features that they were shown with, or else left out.
        """
        if self.vectors and dim:
            return self._replace(unlisted=True)
        return self.only([s for s, id in enumerate(self.items) if str(id) in catalog.index.rows])

    def only(self, slots: list[int]) -> Self:
        """As if the list had had no other slots."""
        size, displayed = len(self.vectors) // max(1, len(self.items)), self.displayed
        if self.clicks and self.clicks[-1] not in slots:
            displayed = self.clicks[-1]  # the user may have stopped reading there
        return self._replace(
            items=[self.items[slot] for slot in slots],
            clicks=[place for place, slot in enumerate(slots) if slot in self.clicks],
            displayed=sum(slot < displayed for slot in slots),
            vectors=b"".join(self.vectors[size * slot : size * (slot + 1)] for slot in slots),
            base_ranks=[self.base_ranks[slot] for slot in slots] if self.base_ranks else (),
        )

    def joined(self, later: "Feedback", catalog: Catalog, dim: int) -> "Feedback":
        """A later report's items, followed by those of this one that it has dropped."""
        keys = list(map(str, later.items))
        dropped = [key for key in map(str, self.items) if key not in keys]
        if not dropped:
            return later._replace(items=keys)
        rest = self.rearranged(dropped, catalog, dim)
        vectors = b"".join(part.rows_and_vectors(catalog, dim)[1] for part in (later, rest))
        ranks = [*later.base_ranks, *rest.base_ranks]
        return later._replace(items=keys + dropped, vectors=vectors, base_ranks=ranks)

    def amounts(self, rows: Sequence[int]) -> dict[int, float]:
        """What each clicked item has earned, by row."""
        return {rows[slot]: self.earned.get(str(self.items[slot]), 0.0) for slot in self.clicks}

    def rewards(self) -> list[float]:
        rewards = [0.0] * len(self.items)
        for slot in self.clicks:
            rewards[slot] = 1.0
        return rewards

    def first_click(self) -> tuple[str, int, Id] | None:
        """The ranking's id, and the slot and item of its highest click."""
        return (self.id, self.clicks[0], self.items[self.clicks[0]]) if self.clicks else None

    def rows_and_vectors(self, catalog: Catalog, dim: int) -> tuple[list[int], bytes]:
        """The items' rows, and `dim` features of each as they were shown."""
        vectors, listed = self.vectors if dim else b"", catalog.index.rows
        rows = [listed.get(str(item), UNLISTED) for item in self.items]
        if UNLISTED in rows and not (vectors and self.unlisted):
            catalog.row("ranking", self.items[rows.index(UNLISTED)])
        if dim and not vectors:
            vectors = catalog.vector_bytes(rows)
        if (
            catalog.reading
            and catalog.reading.categories
            and 0 < len(vectors) < 8 * len(rows) * dim
        ):  # it has gained features
            narrow = np.frombuffer(vectors).reshape(len(rows), -1)
            vectors = np.pad(narrow, ((0, 0), (0, dim - narrow.shape[1]))).tobytes()
        if len(vectors) != 8 * len(rows) * dim:
            raise ValueError(f"wrong dimension: the ranking is not of {dim} features")
        return rows, vectors


def _distinct(field: str, items: Iterable[object]) -> list[str]:
    keys = [key_of(f"an item of {field}", item) for item in items]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{field} has an item twice: {checks.show(items)}")
    return keys


def _amounts(earned: object) -> dict[str, float]:
    return {
        key_of("an item of earned", item): checks.number(
            f"earned[{checks.show(item)}]", amount, 0, LARGEST_AMOUNT
        )
        for item, amount in checks.pairs("earned", earned, "clicked ids to amounts")
    }


class Receipt(NamedTuple):
    """How a feedback was learned. `RankerCore.correct` needs it to amend that feedback."""

    log_decay: float  # the engine's at the time, from which the feedback's present weight follows
    forecasts: bytes  # what the policy wrote into `Observations.forecasts`, if anything


def request_vectors(ranking: Ranking) -> bytes:
    """The features that a ranking's request gave its items. Empty if they were the catalogue's."""
    return ranking._vectors if ranking._unlisted else b""


def request_base_ranks(ranking: Ranking) -> Sequence[float]:
    """Each item's rank among its request's base scores, from 1. Empty if the request had none."""
    return ranking._base_ranks


def rewards_by_row(catalog: Catalog, rewards: Any) -> dict[int, float]:
    """Check the argument of `Ranker.observe`."""
    if not isinstance(rewards, (dict, Mapping)):
        raise ValueError(f"rewards must map ids to numbers, not {checks.show(rewards)}")
    values: dict[int, float] = {}
    for item, reward in rewards.items():
        if catalog.has_dropped and catalog.index.find("rewards", item) is None:
            continue
        row = catalog.row("rewards", item)
        if row in values:
            raise ValueError(f"rewards has the item {checks.show(item)} twice")
        if isinstance(reward, (float, int, np.bool_)) and 0 <= reward <= 1:
            values[row] = float(reward)
        else:
            values[row] = checks.number(f"the reward of item {checks.show(item)}", reward, 0, 1)
    return values
