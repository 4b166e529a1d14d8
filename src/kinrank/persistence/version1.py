"""Turns a model file of format 1 into format 2.

Format 1 held every field of the compiled objects of its day, under its path of attribute names. The
arrays were padded to multiples of 4, and had their trailing rows of zeros cut off. Numbers, and the
arrays' full lengths, were in the header's `values`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinrank.kernels.graph import list_arcs
from kinrank.persistence.schema import Contents

Array = NDArray[Any]
Arrays = dict[str, Array]


def upgrade(header: dict[str, Any], arrays: Arrays) -> Contents:
    values, reading, (count, stride) = header["values"], header["reading"], header["sampling"]
    new_header = {
        "settings": header["settings"]
        | {"hide_clicked": False, "max_repeats": None, "max_users": None},
        "items": {
            "ids": header["items"],
            "live": header["live"],
            "removed": arrays["order"][header["live"] :].tolist(),
            "has_dropped": False,
            "columns": reading
            and dict(zip(("id", "features", "categories", "feature_names"), reading, strict=True)),
            "text": _text_by_column(header["text"], len(header["items"])),
        },
        "users": {"ids": header["users"], "free": header["vacant"], "recency": []},
        "merges": {"count": 0, "kept": []},
        "random": {"ranking": values["draws"], "learning": values["lessons"]},
        "clicks": {"count": count, "stride": stride},
    }
    old, (items, features) = _Fields(values, arrays), arrays["vectors"].shape
    convert = _converter(values)
    return new_header, {
        "items/features": arrays["vectors"],
        "items/order": arrays["order"],
        "items/earnings": np.zeros((0, 6)),
        "clicks/digests": arrays["fingerprints"].reshape(-1, 2),
        "log_decay": old.number("clock"),
        "rounds_since_decay": old.number("unfaded"),
        **_within("policy", convert(old.at("model"), len(header["users"]), items, features)),
    }


def _text_by_column(by_row: dict[str, dict[str, str]], items: int) -> dict[str, list[str]]:
    names = dict.fromkeys(name for cells in by_row.values() for name in cells)
    return {
        name: [by_row.get(str(row), {}).get(name, "") for row in range(items)] for name in names
    }


class _Fields:
    """The fields of one stored object."""

    def __init__(self, values: dict[str, Any], arrays: Arrays, path: str = "") -> None:
        self._values, self._arrays, self._path = values, arrays, path

    def at(self, name: str) -> "_Fields":
        return _Fields(self._values, self._arrays, f"{self._path}{name}.")

    def number(self, name: str) -> Array:
        return np.array(self._values[self._path + name])

    def rows(self, name: str, count: int | None = None) -> Array:
        """The first rows of an array, or all of them, with the zeros that were cut off."""
        stored = self._arrays[self._path + name]
        count = self._values[self._path + name] if count is None else count
        missing = max(0, count - len(stored))
        return np.pad(stored, [(0, missing)] + [(0, 0)] * (stored.ndim - 1))[:count]


def _converter(values: dict[str, Any]) -> Callable[[_Fields, int, int, int], Arrays]:
    for field, convert in {
        "model.tree.rounds": _mixture,
        "model.sharing.graph.first": _components,
        "model.sharing.totals.sums": _separate,
        "model.sharing.everyone.factors": _pooled,
    }.items():
        if field in values:
            return convert
    return _counts


def _within(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _triangles(matrices: Array, size: int, offset: int = 0) -> Array:
    row, column = np.triu_indices(size, offset)
    return matrices[:, row, column]


def _messages(matrices: Array, size: int) -> Arrays:
    return {"gram_matrices": _triangles(matrices, size), "responses": matrices[:, -1, :size]}


def _counts(model: _Fields, users: int, items: int, features: int) -> Arrays:
    return {
        "exposures": model.rows("exposures", items),
        "rewards": model.rows("rewards", items),
        "rounds": model.number("rounds"),
    }


def _decay(bank: _Fields, slots: int) -> Arrays:
    return {"log_decay": bank.number("clock"), "log_decays": bank.rows("clocks", slots)}


def _ridges(bank: _Fields, slots: int, features: int) -> Arrays:
    factors = bank.rows("factors", slots)
    return _decay(bank, slots) | {
        "factors": _triangles(factors, features, 1),
        "pivots": factors[:, -1, :features],
        "responses": bank.rows("responses", slots)[:, :features],
        "exposures": bank.rows("exposures", slots),
    }


def _totals(bank: _Fields, slots: int, features: int) -> Arrays:
    return _decay(bank, slots) | _messages(bank.rows("sums", slots), features)


def _pooled(model: _Fields, users: int, items: int, features: int) -> Arrays:
    return _within("everyone", _ridges(model.at("sharing.everyone"), 1, features))


def _separate(model: _Fields, users: int, items: int, features: int) -> Arrays:
    return _within("regressions", _totals(model.at("sharing.totals"), users + 1, features))


def _components(model: _Fields, users: int, items: int, features: int) -> Arrays:
    old, graph = model.at("sharing"), model.at("sharing.graph")
    count, largest, arcs = (int(old.number(n)) for n in ("count", "largest", "graph.arcs_used"))
    links = graph.rows("first", users), graph.rows("target", arcs), graph.rows("next", arcs)
    labels = old.rows("cluster_of", users)
    return {
        **_within("everyone", _totals(old.at("population"), 1, features)),
        **_within("users", _ridges(old.at("users"), users, features)),
        **_within("clusters", _ridges(old.at("clusters"), count, features)),
        "users/estimates": old.rows("tastes", users)[:, :features],
        "users/radii": old.rows("radii", users),
        "users/clusters": labels,
        "arcs": list_arcs(*links),
        "clusters/count": old.number("count"),
        "clusters/free_count": old.number("spare"),
        "clusters/free": old.rows("emptied", int(old.number("spare"))),
        "clusters/largest": old.number("largest"),
        "clusters/largest_members": old.rows("members", int((labels == largest).sum())),
    }


def _mixture(model: _Fields, users: int, items: int, features: int) -> Arrays:
    """Format 1 gave the features' padding coordinates too.

    They are kept, as coordinates that are always 0, so that the random draws go on as they would.
    """
    tree = model.at("tree")
    basis, population, offsets, survey = map(tree.at, ("basis", "population", "offsets", "survey"))
    clusters, noise = population.at("clusters"), population.at("clusters.noise")
    size, used = int(basis.number("count")), int(clusters.number("used"))
    dim, coordinate = len(population.rows("precision")), np.arange(size)
    members = _members(population, users, size, dim)
    subclusters = members["subclusters"]
    return {
        "rounds": tree.number("rounds"),
        "log_decay": population.number("clock"),
        "basis/centre": basis.rows("centre", features),
        "basis/scales": basis.rows("scales", features),
        "basis/axes": basis.rows("axes")[:, :features],
        "basis/varies": ((coordinate > 0) & (coordinate <= basis.number("varying"))).astype(int),
        "noise/exposures": noise.number("exposures"),
        "noise/rewards": noise.number("rewards"),
        "noise/squared_errors": noise.number("squares"),
        "noise/squared_error_weight": noise.number("counted"),
        "noise/click_rate": noise.number("rate"),
        "noise/variance": noise.number("variance"),
        "clusters/count": clusters.number("used"),
        "clusters/ages": clusters.rows("ages", used),
        **_within("subclusters", _messages(clusters.rows("halves", 2 * used), size)),
        "subclusters/sizes": (subclusters == np.arange(2 * used)[:, None]).sum(axis=1),
        "subclusters/surprisals": clusters.rows("surprises", 2 * used),
        **_within("anonymous", _messages(tree.rows("crowd")[None], size)),
        "anonymous/borrowed_precision": np.zeros(size),
        **_within("users", members),
        "user_prior/precision": population.rows("precision", size),
        **_within("user_prior/variance", _variances(tree.at("priors.users"), size)),
        **_within("cluster_prior", _prior(clusters.at("prior"), size)),
        **_within("cluster_prior/variance", _variances(tree.at("priors.clusters"), size)),
        **_within("centre_prior", _prior(tree.at("priors.centre"), size)),
        "offsets/exposures": offsets.rows("exposures", items),
        "offsets/errors": offsets.rows("errors", items),
        "offsets/precision": offsets.number("precision"),
        "offsets/agreement": offsets.number("accord"),
        "offsets/last_refitted": offsets.number("cursor"),
        **_within("offsets/variance", _variances(offsets.at("spread"), 1)),
        "sweep/rounds_since_start": tree.number("waited"),
        "sweep/next_user": tree.number("cursor"),
        "sweep/end": tree.number("stop"),
        "sweep/overlaps": survey.rows("overlaps", used)[:, :used],
        "sweep/visits": survey.rows("visited", 2 * used),
        "sweep/departures": survey.rows("departures", 2 * used)[:, :size],
        "sweep/scatters": survey.rows("scatters", used),
    }


def _members(population: _Fields, users: int, size: int, dim: int) -> Arrays:
    members = population.at("members")
    # Each row of a user's matrix was kept from the block of 4 that holds its diagonal entry.
    row, column = np.indices((dim + 1, dim))
    kept = (column >= row // 4 * 4) | (row == dim)
    places, packed = kept.cumsum().reshape(kept.shape) - 1, members.rows("packed", users)
    halves = members.rows("halves", users)
    current = (members.rows("generations", users) == population.number("generation")) | (halves < 0)
    return {
        "gram_matrices": packed[:, places[np.triu_indices(size)]],
        "responses": packed[:, places[-1, :size]],
        "prior_precisions": members.rows("precisions", users)[:, :size],
        "log_decays": members.rows("clocks", users),
        "surprisals": members.rows("surprises", users),
        "rounds": members.rows("rounds", users),
        "next_draws": members.rows("due", users),
        "subclusters": np.where(current, halves, population.rows("moved")[halves]),
    }


def _prior(level: _Fields, size: int) -> Arrays:
    return {"mean": level.rows("mean", size), "precision": level.rows("precision", size)}


def _variances(spread: _Fields, size: int) -> Arrays:
    return {
        "log_scale": spread.number("scale"),
        "log_ratios": spread.rows("own", size),
        "slopes": spread.rows("slopes", size),
        "curvatures": spread.rows("curvatures", size),
        "past_curvatures": spread.rows("remembered", size),
        "children": spread.number("children"),
    }
