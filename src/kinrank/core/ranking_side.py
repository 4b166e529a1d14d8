"""The side of `RankerCore` that makes lists, estimates and explanations."""

import dataclasses
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from kinrank.core.catalog_index import CatalogIndex
from kinrank.core.choices import Choices, base_ranks, choices, ids_at, pinned_positions, resolved
from kinrank.core.engine import NONE_EXCLUDED
from kinrank.core.feedback import Feedback
from kinrank.core.parts import CoreParts
from kinrank.core.request import Request
from kinrank.core.rules.filling import Pick
from kinrank.core.rules.rules import EARNED
from kinrank.core.rules.selection import Selection
from kinrank.core.shortlist import Shortlist
from kinrank.inputs.context import NO_CONTEXT, Context
from kinrank.inputs.ids import Id
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.candidates import CandidateSet
from kinrank.policies.visit import ANONYMOUS
from kinrank.ranking import Ranking, new_id

DEEP = 2**30  # rules can take a list any way down the order of scores


class RankingSide(CoreParts):
    def rank(self, request: Request) -> Ranking:
        catalog, user = self._catalog, request.user
        if request.k > self._slots > 0:
            raise self._too_long("k is", request.k)
        if (index := self._index) and not (_takes_any_item(request) and index.is_ready()):
            index = None
        if index and (not request.is_plain or request.exclude or self.settings.explore):
            return self._rank_by_index(request, index)
        candidates, excluded, own_ids = catalog.candidates, NONE_EXCLUDED, None
        if not request.is_plain:
            if not request.only_filters:
                return self._rank_in_full(request, greedy=False)
            excluded = catalog.filters(request.rules.conditions).failing_positions
        if (context := request.context).tokens or self.uses_context:
            self._set_context(context)
        if index:
            shortlist = index.shortlist(self._users.find(user), request.k, self._subset)
            candidates = shortlist or candidates
        elif request.candidates is not None or request.exclude:
            candidates, excluded, own_ids = choices(
                catalog, request, self._subset, self.uses_features
            )
            if own_ids:
                self._engine.reserve_candidates(len(own_ids))
        unlisted, ids = bool(own_ids), own_ids or catalog.index.ids
        places, scores, chances, vectors = self._buffer.rank(
            self._users.find(user), candidates, request.k, excluded, unlisted
        )
        items = itemgetter(*places)(ids) if len(places) > 1 else tuple(ids[p] for p in places)
        propensities = chances if self.settings.explore else None
        ranking = Ranking(
            new_id(),
            user,
            items,
            scores,
            propensities,
            vectors,
            unlisted,
            context.fields,
            (),
            (),
            self._merges.count,
        )
        if items and not unlisted:
            ranking.__dict__["_origin"] = self.token, places, context
        return ranking

    def best_list(self, request: Request) -> Ranking:
        """The list that `estimates` call for under a request's rules. It makes no random draw."""
        return self._rank_in_full(request, greedy=True)

    def rank_as_given(self, request: Request) -> Ranking:
        """The candidates in their own order, or else by base score, under the request's rules.

        Nothing that was learned plays a part, nor does `value`. The scores count down from 0.
        """
        catalog, engine = self._catalog, self._engine
        if request.k > self._slots > 0:
            raise self._too_long("k is", request.k)
        if request.candidates is None and request.base_scores is None:
            raise ValueError('the policy "given" needs candidates, in their order, or base_scores')
        by_score = request.base_scores if request.candidates is None else None
        request, skipped = resolved(catalog, request, self.uses_features)
        found = choices(catalog, request, self._subset, self.uses_features)
        pins = pinned_positions(catalog, found, request)
        filters = catalog.filters(request.rules.conditions)
        selection = Selection(catalog.columns, found, request.rules, pins, filters)
        engine.reserve_candidates(count := found.candidates.count)
        order = base_ranks(catalog, found, by_score) if by_score else np.arange(1, count + 1)
        engine.scores[:count] = 1 - order
        engine.visit.history.load(ANONYMOUS)
        picks = selection.choose(engine, request.k, None, greedy=True) if count else []
        ranking = self._ranking(request.user, request.context, found, picks, None, skipped)
        return dataclasses.replace(ranking, propensities=None)

    def best_item(self, context: Context = NO_CONTEXT) -> Id:
        """The item that `rank` would put first for an anonymous visitor, found more quickly."""
        if self._index:
            request = Request(None, 1)
            request.context = context
            return self.rank(request).items[0]
        if context.tokens or self.uses_context:
            self._set_context(context)
        return self._catalog.index.ids[self._buffer.best(ANONYMOUS, self._catalog.candidates)]

    def estimates(self, user: Id | None, context: Context = NO_CONTEXT) -> Floats:
        """The user's estimated attraction to each of `item_ids`, without exploration."""
        self._set_context(context)
        self._engine.estimate(self._users.find(user), self._catalog.candidates)
        return self._engine.scores[: self._catalog.candidates.count].copy()

    def withheld(self, user: Id | None) -> tuple[Ints, Ints]:
        """Positions in `item_ids`: those hidden from a user, and those offered only last."""
        engine, count = self._engine, self._catalog.candidates.count
        if not (engine.hide_clicked or engine.max_repeats):
            return NONE_EXCLUDED, NONE_EXCLUDED
        engine.visit.history.load(self._users.find(user))
        engine.scores[:count] = 0
        engine.apply_limits(self._catalog.candidates, engine.scores)
        barred, repeated = engine.scores[:count] != 0, engine.visit.work[:count] == 0
        return np.flatnonzero(barred & ~repeated), np.flatnonzero(repeated)

    def record(self, user: Id | None, items: object, context: Context) -> Ranking:
        """A ranking for a list that another system showed. Its scores have no exploration."""
        shown = Feedback(new_id(), user, (), (), 0, context=context)
        shown = shown.rearranged(items, self._catalog, self._buffer.dim, "items")
        if len(shown.items) > self._slots > 0:
            raise self._too_long("the list's length is", len(shown.items))
        found = Choices(self._candidates_of(shown))
        self._set_context(context)
        self._engine.score_greedily(self._users.find(user), found.candidates, True)
        picks = [Pick(position, 1.0) for position in range(len(shown.items))]
        return dataclasses.replace(self._ranking(user, context, found, picks), propensities=None)

    def explain(self, ranking: Ranking) -> dict[Id, dict[str, float]]:
        """Each part is the change in a score on being told one more thing about the request."""
        shown, engine = Feedback.of(ranking), self._engine
        candidates = self._candidates_of(shown)
        user = self._users.find(self._merges.follow(shown.user, shown.merges))

        def scores(ranks: Sequence[float], context: Context, user: int, history: bool) -> Floats:
            self._set_context(context if self.uses_context else NO_CONTEXT)
            if ranks:
                self._buffer.write_base_ranks(ranks)
            engine.score_greedily(user, candidates, history)
            return engine.scores[: candidates.count].copy()

        ranks, context = shown.base_ranks, shown.context
        totals = {
            "popularity": scores((), NO_CONTEXT, ANONYMOUS, False),
            **({"base scores": scores(ranks, NO_CONTEXT, ANONYMOUS, False)} if ranks else {}),
            "this context": scores(ranks, context, ANONYMOUS, False),
            "like what they clicked": scores(ranks, context, user, False),
            "seen before": scores(ranks, context, user, True),
            "exploration": np.array(ranking.scores, np.float64),
        }
        parts = np.diff(list(totals.values()), axis=0, prepend=0).T.tolist()
        return {
            item: dict(zip(totals, own, strict=True))
            for item, own in zip(ranking.items, parts, strict=True)
        }

    def _rank_in_full(self, request: Request, greedy: bool) -> Ranking:
        catalog, engine, policy = self._catalog, self._engine, self.settings.policy
        # 1. Check the request against the catalogue, and find what it may choose from.
        policy._require(policy._takes_hints or request.base_scores is None, "use base_scores")
        request, skipped = resolved(catalog, request, self.uses_features)
        found = choices(catalog, request, self._subset, self.uses_features)
        pins = pinned_positions(catalog, found, request)
        filters = catalog.filters(request.rules.conditions)
        selection = Selection(catalog.columns, found, request.rules, pins, filters)
        values = self._values(request.rules.value)
        # 2. Score the candidates.
        engine.reserve_candidates(found.candidates.count)
        self._set_context(request.context)
        ranks = None
        if request.base_scores:
            self._buffer.write_base_ranks(ranks := base_ranks(catalog, found, request.base_scores))
        picks, user = [], self._users.find(request.user)
        if found.candidates.count:
            if greedy:
                engine.estimate(user, found.candidates)
            else:
                engine.score(user, found.candidates, DEEP)
            # 3. Choose among them.
            picks = selection.choose(engine, request.k, values, greedy)
        return self._ranking(request.user, request.context, found, picks, ranks, skipped)

    def _rank_by_index(self, request: Request, index: CatalogIndex) -> Ranking:
        """Score a shortlist. If that cannot fill the list, score all the items that could."""
        catalog, engine, skipped = self._catalog, self._engine, list[Id]()
        if not request.is_plain:
            request, skipped = resolved(catalog, request, self.uses_features)
        filters = catalog.filters(request.rules.conditions)
        shortlist = Shortlist(catalog, index, engine, self._subset, request, filters)
        values, user = self._values(request.rules.value), self._users.find(request.user)
        self._set_context(request.context)

        def choose(found: Choices, pins: dict[int, int], greedy: bool) -> list[Pick]:
            if not found.candidates.count:
                return []
            engine.score(user, found.candidates, DEEP)
            selection = Selection(catalog.columns, found, request.rules, pins, filters)
            return selection.choose(engine, request.k, values, greedy)

        found = shortlist.promising(user)
        if found and len(picks := choose(found, shortlist.pins(), greedy=True)) == request.k:
            picks = shortlist.with_random_slots(picks) if engine.explore else picks
        elif found := shortlist.passing():
            picks = choose(found, shortlist.pins(), greedy=False)
        else:
            found = choices(catalog, request, self._subset, self.uses_features)
            picks = choose(found, pinned_positions(catalog, found, request), greedy=False)
        return self._ranking(request.user, request.context, found, picks, None, skipped)

    def _values(self, column: str | None) -> Floats | None:
        """What a click is worth, by row, with NaN for unknown."""
        if column == EARNED:
            return self._earnings.per_click(len(self._catalog.index), self._engine.log_decay)
        return None if column is None else self._catalog.columns.numbers("value", column)

    def _candidates_of(self, shown: Feedback) -> CandidateSet:
        rows, vectors = shown.rows_and_vectors(self._catalog, self._buffer.dim)
        self._subset.reserve(len(rows))
        self._engine.reserve_candidates(len(rows))
        features = np.frombuffer(vectors).reshape(len(rows), self._buffer.dim).copy()
        self._subset.put(np.arange(len(rows)), np.array(rows, np.int64), features)
        self._subset.count = len(rows)
        return self._subset

    def _ranking(
        self,
        user: Id | None,
        context: Context,
        found: Choices,
        picks: list[Pick],
        ranks: Floats | None = None,
        skipped: Sequence[Id] = (),
    ) -> Ranking:
        positions = [pick.position for pick in picks]
        return Ranking(
            new_id(),
            user,
            tuple(ids_at(self._catalog, found, positions)),
            tuple(self._engine.scores[positions].tolist()),
            tuple(pick.propensity for pick in picks) if self.settings.explore else None,
            found.candidates.vectors[positions, : self._buffer.dim].tobytes(),
            bool(found.ids),
            context.fields,
            tuple(skipped),
            () if ranks is None else tuple(ranks[positions].tolist()),
            self._merges.count,
        )


def _takes_any_item(request: Request) -> bool:
    return request.candidates is None and request.base_scores is None
