"""What the service tells of a shelf."""

from typing import Any

import numpy as np

from kinrank.inputs.ids import Id
from kinrank.kernels.arrays import Ints
from kinrank.ranker import Ranker
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.shelf import Shelf

SHOWN_CLUSTERS, SAMPLED_MEMBERS, FAVOURITES = 8, 8, 5


def stats(shelf: Shelf) -> dict[str, Any]:
    counters, model = shelf.counters, shelf.model
    labels = _members(model)[1] if model else np.zeros(0)
    return {
        "rankings": counters.rankings,
        "clicks": counters.clicks,
        "click_rate": counters.clicked_lists / counters.lists if counters.lists else None,
        "open": len(shelf.open),
        "expired": counters.expired,
        "observations": counters.observations,
        "items": model._catalog.offer.count if model else 0,
        "users": len(labels),
        "clusters": len(np.unique(labels)),
    }


def overview(shelf: Shelf) -> dict[str, Any]:
    """What the dashboard draws."""
    counters = shelf.counters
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
        "clusters": _clusters(shelf.model) if shelf.model else [],
    }


def item(shelf: Shelf, id: Id) -> dict[str, Any]:
    catalog = shelf.ranker._catalog
    row = catalog.index.rows.get(str(id))
    if row is None or catalog.positions[row] >= catalog.offer.count:
        raise RefusedError(404, f"the shelf has no item {id!r}")
    return {"id": catalog.index.ids[row], "title": catalog.title(id)}


def _members(ranker: Ranker) -> tuple[Ints, Ints]:
    """The users' numbers, and their clusters."""
    users = ranker._users
    numbers = np.delete(np.arange(len(users.ids)), users.vacant)
    return numbers, ranker._engine.model.labels(len(users.ids))[numbers]


def _clusters(ranker: Ranker) -> list[dict[str, Any]]:
    """The largest, each with the items that a sample of its members like best."""
    numbers, labels = _members(ranker)
    found, sizes = np.unique(labels, return_counts=True)
    engine, catalog, offer, clusters = ranker._engine, ranker._catalog, ranker._catalog.offer, []
    for place in np.argsort(-sizes, kind="stable")[:SHOWN_CLUSTERS]:
        members, appeal = numbers[labels == found[place]], np.zeros(offer.count)
        for member in members[:: -(-len(members) // SAMPLED_MEMBERS)].tolist():
            engine.estimate(member, offer)
            appeal += engine.scores[: offer.count]
        ids = [catalog.index.ids[offer.rows[best]] for best in np.argsort(-appeal)[:FAVOURITES]]
        favourites = [catalog.title(id) or str(id) for id in ids]
        clusters.append({"size": int(sizes[place]), "favourites": favourites})
    return clusters
