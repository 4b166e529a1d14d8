"""What one request may choose from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kinrank.core.catalog import Catalog
from kinrank.core.engine import NONE_EXCLUDED
from kinrank.inputs import checks
from kinrank.inputs.ids import Id, key_of, one_or_many
from kinrank.inputs.items import parse_items
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.items import UNLISTED, CandidateSet


class Limits(NamedTuple):
    """A request's `candidates` and `exclude`, read before the ranker is locked."""

    candidates: list[Any] | None
    vectors: Floats | None  # the candidates' own
    exclude: list[object]

    @classmethod
    def of(cls, candidates: Any, exclude: Any) -> "Limits":
        excluded = [] if exclude is None else one_or_many("exclude", exclude)
        if isinstance(candidates, Mapping):
            listing = parse_items("candidates", candidates)
            return cls(listing.ids, listing.vectors, excluded)
        listed = None if candidates is None else one_or_many("candidates", candidates)
        return cls(listed, None, excluded)


class Choices(NamedTuple):
    offer: CandidateSet
    excluded: Ints = NONE_EXCLUDED  # positions in it
    ids: list[Id] | None = None  # by position, where some may be outside the catalogue


def narrow(catalog: Catalog, limits: Limits, part: CandidateSet, by_features: bool) -> Choices:
    """Apply a request's limits. `part` is work space, and may come back as the offer."""
    if limits.candidates is not None and limits.vectors is not None:
        catalog.check_dim("candidates", limits.candidates, limits.vectors)
        if by_features:
            return _with_own_vectors(catalog, limits.candidates, limits.vectors, limits, part)
    excluded = catalog.rows("exclude", limits.exclude)
    if limits.candidates is None:
        return Choices(catalog.offer, catalog.live_positions(excluded))
    rows = catalog.rows("candidates", limits.candidates)
    if excluded.size:
        rows = rows[~np.isin(rows, excluded)]
    _refuse_removed(catalog, rows)
    part.reserve(len(rows))
    part.take(catalog.offer, catalog.positions[rows])
    return Choices(part)


def _with_own_vectors(
    catalog: Catalog, ids: list[Id], vectors: Floats, limits: Limits, part: CandidateSet
) -> Choices:
    excluded = {key_of("exclude", item) for item in limits.exclude}
    catalog.rows("exclude", excluded - set(map(str, ids)))
    kept = [place for place, id in enumerate(ids) if str(id) not in excluded]
    rows = [catalog.index.rows.get(str(ids[place]), UNLISTED) for place in kept]
    _refuse_removed(catalog, np.array([row for row in rows if row != UNLISTED], np.int64))
    part.reserve(len(kept))
    part.put(np.arange(len(kept)), np.array(rows, np.int64), vectors[kept])
    part.count = len(kept)
    listed = catalog.index.ids
    named = [ids[p] if row == UNLISTED else listed[row] for p, row in zip(kept, rows, strict=True)]
    return Choices(part, ids=named)


def _refuse_removed(catalog: Catalog, rows: Ints) -> None:
    removed = rows[catalog.positions[rows] >= catalog.offer.count]
    if removed.size:
        item = catalog.index.ids[removed[0]]
        raise ValueError(f"candidates has the item {checks.show(item)}, which was removed")
