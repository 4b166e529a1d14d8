"""Learns, click by click, which few items to show each user.

The names in `__all__` are public, and keep working in every later release. All else is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from kinrank.bandit import Bandit
from kinrank.core.click_models import Cascade, PositionBased
from kinrank.policies import (
    C4TS,
    KLUCB,
    UCB1,
    CascadeLinTS,
    CascadeLinUCB,
    CLUBCascade,
    FactorTS,
    MixtureTS,
    Popular,
    Random,
    Thompson,
    TSCascade,
)
from kinrank.ranker import Ranker, load
from kinrank.ranking import Ranking

if TYPE_CHECKING:
    from kinrank import bounds, worlds
    from kinrank.evaluation.comparison import compare
    from kinrank.evaluation.evaluate import evaluate
    from kinrank.simulation.comparison import simulate
    from kinrank.simulation.grids import Grid
    from kinrank.tables import read_items, read_log, svd_features

# These load table and plot libraries, so they are imported on first use.
_LAZY = {
    "Grid": "kinrank.simulation.grids",
    "compare": "kinrank.evaluation.comparison",
    "evaluate": "kinrank.evaluation.evaluate",
    "read_items": "kinrank.tables",
    "read_log": "kinrank.tables",
    "simulate": "kinrank.simulation.comparison",
    "svd_features": "kinrank.tables",
}

__all__ = [
    "C4TS",
    "KLUCB",
    "UCB1",
    "Bandit",
    "CLUBCascade",
    "Cascade",
    "CascadeLinTS",
    "CascadeLinUCB",
    "FactorTS",
    "Grid",
    "MixtureTS",
    "Popular",
    "PositionBased",
    "Random",
    "Ranker",
    "Ranking",
    "TSCascade",
    "Thompson",
    "bounds",
    "compare",
    "evaluate",
    "load",
    "read_items",
    "read_log",
    "simulate",
    "svd_features",
    "worlds",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    if name in __all__:
        return importlib.import_module(f"kinrank.{name}")
    raise AttributeError(f"module 'kinrank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
