"""Chooses the few items of a large catalogue that are worth scoring, under a request's rules."""

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.catalog_index import CatalogIndex, proposals_for
from kinrank.core.choices import Choices
from kinrank.core.engine import NONE_EXCLUDED, Engine
from kinrank.core.request import Request
from kinrank.core.rules.caps import Caps
from kinrank.core.rules.filling import Pick, fill
from kinrank.core.rules.filters import Filters
from kinrank.kernels.arrays import Ints
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.topk import EXCLUDED

MARGIN = 2  # under filters or caps, the index proposes so many times as many items
# If the rules leave less than one in so many of the items that the index has read, the best ones
# may well lie elsewhere.
SPARSEST = 32
# Copying an item to score it costs about as much as scoring this many where they lie.
COST_OF_COPYING = 8


class Shortlist:
    """One request's. The engine must have its context, and `work` is overwritten."""

    def __init__(
        self,
        catalog: Catalog,
        index: CatalogIndex,
        engine: Engine,
        work: CandidateSet,
        request: Request,
        filters: Filters,
    ) -> None:
        self._catalog, self._index, self._engine, self._work = catalog, index, engine, work
        self._request, self._filters = request, filters
        self._pinned = {slot: catalog.row("pin", item) for slot, item in request.rules.pins}
        self._excluded = NONE_EXCLUDED
        if request.exclude:
            self._excluded = self._live(catalog.kept_rows("exclude", request.exclude))
        self._caps = Caps(catalog.columns, request.rules.caps)
        for row in self._pinned.values():
            self._caps.add_pinned(row)
        self._slots = request.k - len(self._pinned)
        # For random slots: rows in an order that is uniformly random, and how many there could be.
        self._spares, self._allowed = NONE_EXCLUDED, 0

    def promising(self, user: int) -> Choices | None:
        """The items that are likely to make the list, or None if the index cannot tell."""
        engine = self._engine
        # The index knows nothing of values. And under a cap, a random slot's propensity needs a
        # count of the allowed items that changes from slot to slot.
        if self._request.rules.value is not None or (engine.explore and self._caps):
            return None
        self._index.search(user)
        familiar = self._live(engine.visit.history.rows[: engine.visit.history.count])
        barred = {*self._excluded.tolist(), *self._pinned.values(), *self._withheld(familiar)}
        proposed = self._proposed(barred.union(familiar.tolist()))
        if proposed is None:
            return None
        rows = self._index.completed(np.concatenate(proposed))
        if barred:
            rows = rows[~np.isin(rows, list(barred))]
        if not engine.explore:
            return self._choices(rows, NONE_EXCLUDED)
        self._draw_spares(barred)
        # A spare that the policy could then pick would make the next spare's chance unknown.
        return self._choices(np.append(rows, self._spares), np.setdiff1d(self._spares, rows))

    def passing(self) -> Choices | None:
        """All the items that pass the filters, or None if it is quicker to score the rest too."""
        if not self._filters:
            return None
        rows = self._filters.passing_rows
        if COST_OF_COPYING * len(rows) > self._catalog.candidates.count:
            return None
        return self._choices(rows, self._excluded[np.isin(self._excluded, rows)])

    def pins(self) -> dict[int, int]:
        """Each pinned slot's position among the latest choices."""
        return {slot: int(self._positions(row)) for slot, row in self._pinned.items()}

    def with_random_slots(self, picks: list[Pick]) -> list[Pick]:
        """Explore as `Engine.fill` does, but among all allowed items. `picks` is a full list."""
        explore, rng = self._engine.explore, self._engine.ranking_rng
        free = [slot for slot in range(len(picks)) if slot not in self._pinned]
        by_policy = dict.fromkeys(picks[slot].position for slot in free)
        at_random = dict.fromkeys(self._positions(self._spares).tolist())
        picks = list(picks)
        for filled, slot in enumerate(free):
            best = next(iter(by_policy))
            pick = next(iter(at_random)) if rng.random() < explore else best
            propensity = (1 - explore) * (pick == best) + explore / (self._allowed - filled)
            picks[slot] = Pick(pick, min(1.0, propensity))
            for queue in (by_policy, at_random):
                queue.pop(pick, None)
        return picks

    def _proposed(self, passed_over: set[int]) -> list[Ints] | None:
        """Rows with the best rough scores, which can fill the list without those passed over."""
        engine, caps, wanted = self._engine, self._caps.copy(), proposals_for(self._slots)
        most = len(passed_over) + wanted * (MARGIN if self._filters or caps else 1)
        proposed, unfilled, searched = [], self._slots, None
        for _ in range(self._slots + 2):
            rows, scores = self._index.take_best(most)
            self._filters.apply(scores, rows)
            if passed_over:
                scores[[row in passed_over for row in rows.tolist()]] = EXCLUDED
            proposed.append(rows[scores > EXCLUDED])
            if 2 * len(proposed[-1]) >= wanted:
                picks = fill(engine, rows, [scores], unfilled, caps, True) if caps else proposed[-1]
                if (unfilled := unfilled - len(picks)) <= 0:
                    return proposed
            # The rules took too many, so apply them to all that the search has read.
            if searched is None:
                searched = self._index.searched()
                self._filters.apply(searched[1], searched[0])
            caps.exclude_all_full(*searched)
            if SPARSEST * np.count_nonzero(searched[1] > EXCLUDED) < len(searched[1]):
                break
        return None

    def _withheld(self, familiar: Ints) -> list[int]:
        """Those of the loaded user's items that are hidden, or offered only if no other is left."""
        if not (familiar.size and (self._engine.hide_clicked or self._engine.max_repeats)):
            return []
        scores = np.zeros(len(familiar))
        self._engine.apply_limits(self._index.take(familiar, self._work), scores)
        return list(familiar[scores == EXCLUDED].tolist())

    def _draw_spares(self, barred: set[int]) -> None:
        items, rows = self._catalog.candidates, np.array(list(barred), np.int64)
        pool = self._filters.passing_rows if self._filters else items.rows[: items.count]
        self._filters.apply(scores := np.zeros(len(rows)), rows)
        self._allowed = len(pool) - int(np.count_nonzero(scores > EXCLUDED))
        count = min(self._slots + len(barred), len(pool))
        drawn = pool[self._engine.ranking_rng.choice(len(pool), count, replace=False)].tolist()
        self._spares = np.array([row for row in drawn if row not in barred][: self._slots], int)

    def _choices(self, rows: Ints, excluded: Ints) -> Choices:
        """These rows and the pinned ones, in order and without repeats."""
        rows = np.sort(np.append(rows, list(self._pinned.values())) if self._pinned else rows)
        is_first = np.ones(len(rows), bool)
        is_first[1:] = rows[1:] != rows[:-1]
        return Choices(self._index.take(rows[is_first], self._work), self._positions(excluded))

    def _positions(self, rows: Ints | int) -> Ints:
        return np.asarray(self._work.rows[: self._work.count].searchsorted(rows))

    def _live(self, rows: Ints) -> Ints:
        return rows[self._catalog.positions[rows] < self._catalog.candidates.count]
