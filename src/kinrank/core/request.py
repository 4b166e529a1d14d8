"""A request for a list, and the items that it may choose from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.engine import NONE_EXCLUDED
from kinrank.inputs import checks
from kinrank.inputs.context import NO_CONTEXT, Context, parse_context
from kinrank.inputs.ids import Id, as_id, key_of, one_or_many
from kinrank.inputs.items import parse_items
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.candidates import UNLISTED, CandidateSet


class Request:
    """All that a caller says of the list that they want. It travels whole from route to core.

    It takes the arguments of `Ranker.rank`, and makes every check that needs no catalogue.
    """

    # Most requests leave these at their defaults, which then cost nothing.
    candidates: list[Any] | None = None
    vectors: Floats | None = None  # the candidates' features for this request alone
    exclude: Sequence[object] = ()
    context: Context = NO_CONTEXT

    def __init__(
        self, user: Any, k: Any, candidates: Any = None, exclude: Any = None, context: Any = None
    ) -> None:
        self.k: int = k if type(k) is int and k >= 1 else checks.whole("k", k, 1)
        self.user = None if user is None else as_id("user", user)
        if context is not None:
            self.context = parse_context(context)
        if exclude is not None:
            self.exclude = one_or_many("exclude", exclude)
        if candidates is None:
            return
        if isinstance(candidates, Mapping):
            self.candidates, self.vectors, *_ = parse_items("candidates", candidates)
        else:
            self.candidates = one_or_many("candidates", candidates)


class Choices(NamedTuple):
    candidates: CandidateSet
    excluded: Ints = NONE_EXCLUDED  # positions among them
    ids: list[Id] | None = None  # by position, where some may be outside the catalogue


def choices(catalog: Catalog, request: Request, work: CandidateSet, by_features: bool) -> Choices:
    """What a request may choose from. `work` may be overwritten, and returned as the candidates."""
    if request.candidates is not None and request.vectors is not None:
        catalog.check_dim("candidates", request.candidates, request.vectors)
        if by_features:
            return _with_own_vectors(catalog, request.candidates, request.vectors, request, work)
    excluded = catalog.rows("exclude", request.exclude)
    if request.candidates is None:
        return Choices(catalog.candidates, catalog.live_positions(excluded))
    rows = catalog.rows("candidates", request.candidates)
    if excluded.size:
        rows = rows[~np.isin(rows, excluded)]
    work.reserve(len(rows))
    work.take(catalog.candidates, catalog.candidate_positions(rows))
    return Choices(work)


def _with_own_vectors(
    catalog: Catalog, ids: list[Id], vectors: Floats, request: Request, work: CandidateSet
) -> Choices:
    excluded = {key_of("exclude", item) for item in request.exclude}
    catalog.rows("exclude", excluded - set(map(str, ids)))
    kept = [place for place, id in enumerate(ids) if str(id) not in excluded]
    rows = [catalog.index.rows.get(str(ids[place]), UNLISTED) for place in kept]
    catalog.candidate_positions(np.array([row for row in rows if row != UNLISTED], np.int64))
    work.reserve(len(kept))
    work.put(np.arange(len(kept)), np.array(rows, np.int64), vectors[kept])
    work.count = len(kept)
    listed = catalog.index.ids
    named = [ids[p] if row == UNLISTED else listed[row] for p, row in zip(kept, rows, strict=True)]
    return Choices(work, ids=named)
