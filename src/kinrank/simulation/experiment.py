"""Experiments written in TOML."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kinrank import worlds
from kinrank.inputs import checks
from kinrank.policies import POLICIES
from kinrank.simulation.grids import Grid
from kinrank.simulation.usual_policies import usual_policies

LARGEST_FILE = 1_000_000
SIZES = ("rounds", "k", "runs", "seed", "workers")
WORLDS = {name: getattr(worlds, name) for name in worlds.__all__}
FILES = ("source", "ratings", "features", "likes", "items", "users")  # a world's, where text
# For each option of the command: the worlds that take it, and as which argument.
WORLD_OPTIONS = {
    "ratings": {"Ratings": "source", "Arms": "ratings"},
    "visitors": {"Visitors": "likes"},
    **{name: {"Visitors": name} for name in ("items", "users", "lists", "chance")},
    **{name: {"Visitors": name, "Ratings": name} for name in ("threshold", "columns")},
}


def read_experiment(path: Path | None, **options: object) -> dict[str, Any]:
    """The arguments for `simulate`. The `WORLD_OPTIONS` replace what the file says."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return _arguments(_load(path) if path else {}, path.parent if path else Path(), given)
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


def _arguments(table: dict[str, Any], folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    _refuse_unknown("the experiment", table, [*SIZES, "world", "policies"])
    arguments = {name: table[name] for name in SIZES if name in table}
    policies = {
        name: _build(f"policies.{name}", {"type": name} | _table(name, settings), POLICIES)
        for name, settings in _table("policies", table.get("policies", {})).items()
    }
    world = _world(_table("world", table.get("world", {})), folder, options)
    return arguments | {"world": world, "policies": policies or usual_policies(world)}


def _world(settings: dict[str, Any], folder: Path, options: dict[str, Any]) -> Any:
    usual = "Visitors" if "visitors" in options else "Ratings" if "ratings" in options else None
    settings = {"type": usual or "ClusteredUsers"} | settings
    kind = checks.named("[world] type", settings["type"], {name: name for name in WORLDS})
    for key in FILES:
        if isinstance(settings.get(key), str):
            settings[key] = str(folder / settings[key])
    for option, value in options.items():
        takers = WORLD_OPTIONS[option]
        if kind not in takers:
            hint = ". Give --visitors too" if "Visitors" in takers and not usual else ""
            raise ValueError(f"--{option} needs the world {' or '.join(takers)}, not {kind}{hint}")
        settings[takers[kind]] = str(value) if isinstance(value, Path) else value
    return _build("world", settings, WORLDS)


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
