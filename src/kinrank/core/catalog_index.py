"""Keeps FactorTS's index of a large catalogue in step with the catalogue and the model."""

from typing import Self

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.engine import Engine
from kinrank.kernels.arrays import Floats, Ints, grown
from kinrank.kernels.candidates import TILE, CandidateSet
from kinrank.kernels.cells import CELL
from kinrank.policies.factor.index import ItemIndex
from kinrank.policies.factor.model import Factor
from kinrank.policies.history import MOST_ITEMS
from kinrank.policies.visit import ANONYMOUS

LEAST_ITEMS = 50_000  # on offer, for the index to be used
PROBES = 256  # cells that a request reads, each with about 190 items
FAVOURITES = 256
PROPOSED, PROPOSED_PER_SLOT = 40, 4  # of the items that were read, so many are scored in full
SWEPT = 4  # entries that may have drifted are renewed with each round
CATCH_UP = 512  # rows are entered with each request, once a catalogue grows past `LEAST_ITEMS`

_NO_ROWS = np.zeros(0, np.int64)


class CatalogIndex:
    """It follows from the catalogue and the model, and so is not saved."""

    def __init__(self, catalog: Catalog, engine: Engine, model: Factor) -> None:
        self._catalog, self._engine = catalog, engine
        self._index = ItemIndex.over(model, catalog.candidates, PROBES, FAVOURITES)
        self._waiting = _shuffled(np.arange(len(catalog.index)))
        self._salt = 0  # which breaks the present search's ties

    @classmethod
    def if_needed(cls, catalog: Catalog, engine: Engine, at_once: bool) -> Self | None:
        """None if an index would not help. Unless `at_once`, it fills over the next requests."""
        if catalog.candidates.count < LEAST_ITEMS or not isinstance(engine.model, Factor):
            return None
        index = cls(catalog, engine, engine.model)
        _leave_room(catalog, engine, engine.model)
        if at_once:
            index._catch_up(len(catalog.index))
        return index

    @classmethod
    def compile(cls, catalog: Catalog, engine: Engine) -> None:
        """Call each kernel once, whatever the catalogue's size."""
        if isinstance(engine.model, Factor):
            index = cls(catalog, engine, engine.model)
            index._catch_up(1)
            index.shortlist(ANONYMOUS, 1, CandidateSet.empty(catalog.dim))

    # Searching. The engine must have the request's context.

    def is_ready(self) -> bool:
        """Whether requests should use it. Until it has all rows, each call enters some more."""
        if self._waiting.size:
            self._catch_up(CATCH_UP)
        return not self._waiting.size and self._catalog.candidates.count >= LEAST_ITEMS

    def shortlist(self, user: int, k: int, work: CandidateSet) -> CandidateSet | None:
        """For a request with no rules. It is None if the search finds too few items."""
        self.search(user)
        wanted = proposals_for(k) + self._engine.visit.history.count
        rows, _ = self.take_best(wanted)
        return self.take(self.completed(rows), work) if len(rows) == wanted else None

    def search(self, user: int) -> None:
        """Give rough scores to some promising items. It loads the user's history too."""
        self._salt = int(self._engine.ranking_rng.random() * 2.0**53)
        self._index.search(self._engine.visit, user, self._salt)

    def searched(self) -> tuple[Ints, Floats]:
        """The rows of the search, and a view of their scores. Those taken are `EXCLUDED`."""
        return self._index.searched_rows(), self._index.scores[: self._index.tile_count * TILE]

    def take_best(self, most: int) -> tuple[Ints, Floats]:
        """The rows and rough scores of the search's best items that were not yet taken."""
        most = min(most, self._index.scores.size)
        rows, scores = np.empty(most, np.int64), np.empty(most)
        count = self._index.take_best(self._salt, rows, scores)
        return rows[:count], scores[:count]

    def completed(self, rows: Ints) -> Ints:
        """These distinct rows, with the favourites and the items that the user has met."""
        whole = np.empty(len(rows) + self._index.favourites.size + MOST_ITEMS, np.int64)
        whole[: len(rows)], history = rows, self._engine.visit.history
        return whole[: self._index.complete(history, self._catalog.positions, whole, len(rows))]

    def take(self, rows: Ints, work: CandidateSet) -> CandidateSet:
        work.reserve(len(rows))
        work.take(self._catalog.candidates, self._catalog.positions.take(rows))
        return work

    # Upkeep. Each step is idempotent.

    def note_change(self, rows: Ints) -> None:
        """These items were added, changed or removed."""
        self._refresh(_shuffled(rows) if len(rows) > CELL else rows)
        if self._waiting.size:
            self._waiting = self._waiting[~np.isin(self._waiting, rows)]

    def note_round(self) -> None:
        """The engine has just learned from its `observations`."""
        observations = self._engine.observations
        self._refresh(observations.rows[: observations.count], SWEPT)

    def note_rounds(self) -> None:
        """The model has learned from any number of rounds that `note_round` was not told of."""
        self._refresh(self._index.outdated_rows())

    def _catch_up(self, count: int) -> None:
        self._refresh(self._waiting[:count])
        self._waiting = self._waiting[count:] if count < len(self._waiting) else _NO_ROWS

    def _refresh(self, rows: Ints, swept: int = 0) -> None:
        while (done := self._index.refresh(self._catalog.positions, rows, swept)) < len(rows):
            self._index.make_room()
            rows = rows[done:]


def proposals_for(slots: int) -> int:
    return PROPOSED + PROPOSED_PER_SLOT * slots


def _shuffled(rows: Ints) -> Ints:
    """An order that looks random keeps the tree shallow, even if the table was sorted."""
    return np.random.default_rng(0).permutation(rows)


def _leave_room(catalog: Catalog, engine: Engine, model: Factor) -> None:
    """Or else the first item to be added would wait while all the large arrays were copied."""
    rows = 2 * len(catalog.index)
    catalog.candidates.reserve(rows)
    catalog.positions = grown(catalog.positions, rows)
    engine.reserve_candidates(rows)
    engine.visit.history.reserve(0, rows)
    model.hints.reserve(rows)
    for name in ("effects", "vectors", "starts"):
        setattr(model.items, name, grown(getattr(model.items, name), rows))
