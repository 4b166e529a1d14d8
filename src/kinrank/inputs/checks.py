"""Checks of single arguments. Each raises a ValueError that names the field and the value."""

import math
import reprlib
import sys
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

Kind = TypeVar("Kind")


def is_numpy(value: object, kind: str) -> bool:
    """Whether a value has this type of NumPy's. A `Client` checks values without loading NumPy."""
    return isinstance(value, getattr(sys.modules.get("numpy"), kind, ()))


def show(value: Any) -> str:
    """A value as an error message quotes it, cut short if it is long."""
    if isinstance(value, type):
        return f"the class {value.__name__}, without its brackets"
    return reprlib.repr(value.item() if is_numpy(value, "generic") else value)


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    plain = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not plain or not low <= value <= high:
        limits = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {show(value)}")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, Decimal) or is_numpy(value, "floating"):
        value = float(value)
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not real or not low <= value <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {show(value)}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, bool) or is_numpy(value, "bool_")):
        raise ValueError(f"{name} must be True or False, not {show(value)}")
    return bool(value)


def pairs(name: str, value: Any, what: str) -> list[tuple[Any, Any]]:
    """The entries of a mapping, or of a pandas Series."""
    if not hasattr(value, "items") or hasattr(value, "columns"):
        raise ValueError(f"{name} must map {what}, not {show(value)}")
    return list(value.items())


def named(name: str, value: object, kinds: Mapping[str, Kind]) -> Kind:
    """The kind that a typed name stands for, whatever its case and hyphens."""
    for spelling, kind in kinds.items():
        if spelling.lower() == str(value).lower().replace("-", ""):
            return kind
    raise ValueError(f"{name} must be one of {', '.join(kinds)}, not {show(value)}")
