"""Brings the events and snapshots of earlier releases up to date, as they are read.

The tables themselves are changed by `migrations/`.
"""

from typing import Any

SNAPSHOT_VERSION = 2

# Version 1 kept each open ranking as a list of these values, under its id.
_OPEN_RANKING_1 = (
    "time",
    "user",
    "items",
    "needs_confirming",
    "vectors",
    "has_feedback",
    "clicks",
    "seen",
    "log_decay",
    "forecasts",
)
_OPEN_RANKING_ADDED_IN_2 = ("context", "base_ranks", "earned", "ranked_length")


def upgraded_event(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    """Schema 1 did not store the default policy, so its events get the default of that release."""
    if kind == "items" and "default_policy" not in body:
        return body | {"default_policy": {"type": "MixtureTS" if body["dim"] else "Thompson"}}
    return body


def upgraded_snapshot(header: dict[str, Any]) -> dict[str, Any]:
    version = header.get("version", 1)
    if version > SNAPSHOT_VERSION:
        raise ValueError(f"a shelf's snapshot has version {version}, from a newer kinrank")
    if version == 1:
        rankings = header["open"]
        columns = {
            name: [values[place] for values in rankings.values()]
            for place, name in enumerate(_OPEN_RANKING_1)
        }
        columns["id"] = list(rankings)
        columns |= {name: [None] * len(rankings) for name in _OPEN_RANKING_ADDED_IN_2}
        return header | {"counters": header["tally"], "open": columns}
    return header
