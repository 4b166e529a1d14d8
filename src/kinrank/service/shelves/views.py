"""What the service tells of a shelf."""

from collections import Counter
from typing import Any

import numpy as np

from kinrank.core.ranker_core import RankerCore
from kinrank.inputs.context import parse_context
from kinrank.inputs.ids import Id
from kinrank.kernels.arrays import Floats
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.shelf import Shelf

SHOWN_CLUSTERS, SAMPLED_MEMBERS, FAVOURITES = 8, 8, 5
SHOWN_CONTEXTS = 7


def stats(shelf: Shelf) -> dict[str, Any]:
    counters, model = shelf.counters, shelf.model
    return {
        "rankings": counters.rankings,
        "clicks": counters.clicks,
        "click_rate": counters.clicked_lists / counters.lists if counters.lists else None,
        "open": len(shelf.open),
        "expired": counters.expired,
        "observations": counters.observations,
        "items": model.item_count if model else 0,
        "users": model.user_count if model else 0,
        "clusters": _cluster_count(model) if model and model.user_count else 0,
    }


def _cluster_count(model: RankerCore) -> int:
    if not model.has_clusters:
        return 1
    labels = model.cluster_labels()
    return int(np.count_nonzero(np.bincount(labels - labels.min())))


def overview(shelf: Shelf) -> dict[str, Any]:
    """What the dashboard draws."""
    counters, model = shelf.counters, shelf.model
    has_clusters = model is not None and model.has_clusters
    return {
        "stats": stats(shelf),
        "options": vars(shelf.options),
        "timeline": [
            [(counters.start or 0) + place * counters.period, clicked / lists, lists]
            for place, (lists, clicked) in enumerate(counters.timeline)
            if lists
        ],
        "positions": [
            clicks / displays if displays else 0 for displays, clicks in counters.positions
        ],
        "clusters": _clusters(shelf.core) if has_clusters else None,
        "favourites": _favourites(shelf) if model and not has_clusters else [],
    }


def item(shelf: Shelf, id: Id) -> dict[str, Any]:
    found = shelf.core.find_item(id)
    if found is None:
        raise RefusedError(404, f"the shelf has no item {id!r}")
    return {"id": found, "title": shelf.core.title(id)}


def _clusters(model: RankerCore) -> list[dict[str, Any]]:
    """The largest clusters, each with the items that a sample of its members like best."""
    users, labels, items = model.user_ids(), model.cluster_labels(), model.item_ids()
    found, sizes = np.unique(labels, return_counts=True)
    clusters = []
    for place in np.argsort(-sizes, kind="stable")[:SHOWN_CLUSTERS]:
        members = np.flatnonzero(labels == found[place])
        sample = members[:: -(-len(members) // SAMPLED_MEMBERS)]
        appeal = np.sum([model.estimates(users[member]) for member in sample], axis=0)
        clusters.append({"size": int(sizes[place]), "favourites": _best(model, items, appeal)})
    return clusters


def _favourites(shelf: Shelf) -> list[dict[str, Any]]:
    """What a new user likes best: with no context, and with each of the usual context values."""
    model, items = shelf.core, shelf.core.item_ids()
    uses = Counter(
        (name, value)
        for context in (shelf.recent_contexts if model.uses_context else ())
        for name, value in context.items()
        if isinstance(value, str)
    )
    usual = sorted(pair for pair, _ in uses.most_common(SHOWN_CONTEXTS))
    return [
        {
            "context": context,
            "favourites": _best(model, items, model.estimates(None, parse_context(context))),
        }
        for context in (None, *({name: value} for name, value in usual))
    ]


def _best(model: RankerCore, items: list[Id], appeal: Floats) -> list[str]:
    """The titles of the items with the greatest appeal."""
    best = [items[position] for position in np.argsort(-appeal)[:FAVOURITES]]
    return [model.title(id) or str(id) for id in best]
