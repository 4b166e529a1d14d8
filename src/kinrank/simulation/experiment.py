"""Experiments written in TOML."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kinrank import worlds
from kinrank.inputs import checks
from kinrank.policies import (
    C4TS,
    POLICIES,
    CascadeLinTS,
    CascadeLinUCB,
    CLUBCascade,
    MixtureTS,
    Random,
    Thompson,
)
from kinrank.simulation.grids import Grid

LARGEST_FILE = 1_000_000
SIZES = ("rounds", "k", "runs", "seed", "workers")
WORLDS = {name: getattr(worlds, name) for name in worlds.__all__}
USUAL_POLICIES = {
    "MixtureTS": MixtureTS(),
    "C4-TS": C4TS(),
    "CLUB-cascade": CLUBCascade(),
    "CascadeLinTS": CascadeLinTS(),
    "CascadeLinUCB": CascadeLinUCB(),
    "CascadeLinTS per user": CascadeLinTS(exploration=0.05, per_user=True),
    "Thompson (no features)": Thompson(),
    "Random": Random(),
}
ARM_POLICIES = {
    name: POLICIES[name]() for name in ("UCB1", "KLUCB", "Thompson", "TSCascade", "Random")
}


def read_experiment(path: Path | None, ratings: Path | None = None) -> dict[str, Any]:
    """The arguments for `simulate`. `ratings` replaces the ratings file that the world names."""
    try:
        return _arguments(_load(path) if path else {}, path.parent if path else Path(), ratings)
    except ValueError as error:
        if path is None:
            raise ValueError(str(error).removeprefix("[world] ")) from None
        raise ValueError(f"{path}: {error}") from None


def _load(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"an experiment may have at most {LARGEST_FILE:,} bytes")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise ValueError("the file is nested too deeply") from None


def _arguments(table: dict[str, Any], folder: Path, ratings: Path | None) -> dict[str, Any]:
    _refuse_unknown("the experiment", table, [*SIZES, "world", "policies"])
    arguments = {name: table[name] for name in SIZES if name in table}
    world = {"type": "Ratings" if ratings else "ClusteredUsers"}
    world |= _table("world", table.get("world", {}))
    for key in ("source", "ratings", "features"):
        if isinstance(world.get(key), str):
            world[key] = str(folder / world[key])
    if ratings:
        key = {"ratings": "source", "arms": "ratings"}.get(str(world["type"]).lower(), "")
        if not key:
            raise ValueError(f"--ratings needs the world Ratings or Arms, not {world['type']}")
        world[key] = str(ratings)
    policies = {
        name: _build(f"policies.{name}", {"type": name} | _table(name, settings), POLICIES)
        for name, settings in _table("policies", table.get("policies", {})).items()
    }
    built = _build("world", world, WORLDS)
    usual = ARM_POLICIES if isinstance(built, worlds.Arms) else USUAL_POLICIES
    return arguments | {"world": built, "policies": policies or usual}


def _build(place: str, settings: dict[str, Any], kinds: Mapping[str, Callable[..., Any]]) -> Any:
    kind = checks.named(f"[{place}] type", settings.pop("type"), kinds)
    parameters = inspect.signature(kind).parameters
    _refuse_unknown(f"[{place}]", settings, list(parameters))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in settings:
            raise ValueError(f"[{place}] needs a value for {name}")
    varied = {
        name: settings.pop(name)
        for name in list(settings)
        if kinds is POLICIES and _is_choice(settings[name], parameters[name].default)
    }
    try:
        return Grid(kind(**settings), **varied) if varied else kind(**settings)
    except ValueError as error:
        raise ValueError(f"[{place}] {error}") from None


def _is_choice(value: Any, default: Any) -> bool:
    """Whether the value is a grid's list. For a setting that is a pair, that is a list of lists."""
    if not isinstance(value, list):
        return False
    return not isinstance(default, tuple) or any(isinstance(part, list) for part in value)


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be a table in [brackets], not {checks.show(value)}")
    return value


def _refuse_unknown(place: str, table: dict[str, Any], known: list[str]) -> None:
    for name in table:
        if name not in known:
            raise ValueError(
                f"{place} has the unknown setting {name!r}; it takes {', '.join(known) or 'none'}"
            )
