"""What a user did with a list, and the record that lets it be corrected later."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from kinrank.core.catalog import Catalog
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

    @classmethod
    def checked(cls, ranking: Ranking, clicked: object, seen: object) -> Self:
        """From the arguments of `Ranker.feedback`. It checks all that needs no catalogue."""
        keys = [key_of("an item of the ranking", item) for item in ranking.items]
        if len(set(keys)) < len(keys):
            raise ValueError(f"the ranking has an item twice: {checks.show(ranking.items)}")
        displayed = len(keys) if seen is None else checks.whole("seen", seen, 0, len(keys))
        clicks = set()
        for item in () if clicked is None else one_or_many("clicked", clicked):
            if (key := key_of("clicked", item)) not in keys:
                raise ValueError(f"clicked item {checks.show(item)} is not in the ranking")
            clicks.add(keys.index(key))
        user = None if ranking.user is None else as_id("the ranking's user", ranking.user)
        shown = ranking._vectors, ranking._unlisted, parse_context(ranking.context)
        return cls(ranking.id, user, keys, sorted(clicks), displayed, *shown)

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
        if len(vectors) != 8 * len(rows) * dim:
            raise ValueError(f"wrong dimension: the ranking is not of {dim} features")
        return rows, vectors


class Receipt(NamedTuple):
    """How a feedback was learned. `RankerCore.correct` needs it to amend that feedback."""

    log_decay: float  # the engine's at the time, from which the feedback's present weight follows
    forecasts: bytes  # what the policy wrote into `Observations.forecasts`, if anything


def request_vectors(ranking: Ranking) -> bytes:
    """The features that a ranking's request gave its items. Empty if they were the catalogue's."""
    return ranking._vectors if ranking._unlisted else b""


def rewards_by_row(catalog: Catalog, rewards: Any) -> dict[int, float]:
    """Check the argument of `Ranker.observe`."""
    if not isinstance(rewards, (dict, Mapping)):
        raise ValueError(f"rewards must map ids to numbers, not {checks.show(rewards)}")
    values: dict[int, float] = {}
    for item, reward in rewards.items():
        row = catalog.row("rewards", item)
        if row in values:
            raise ValueError(f"rewards has the item {checks.show(item)} twice")
        if isinstance(reward, (float, int, np.bool_)) and 0 <= reward <= 1:
            values[row] = float(reward)
        else:
            values[row] = checks.number(f"the reward of item {checks.show(item)}", reward, 0, 1)
    return values
