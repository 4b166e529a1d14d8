"""What an experiment yields, and the rules by which a claim is judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure

from kinrank.kernels.arrays import Floats
from kinrank.simulation.intervals import mean_interval
from kinrank.simulation.result import Result

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "does not hold", "undecided", "not run"


class Verdict(NamedTuple):
    claim: str
    verdict: str
    evidence: str


@dataclass
class Findings:
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)


def regrets(result: Result, policy: str) -> Floats:
    return result.runs().filter(policy=policy)["regret"].to_numpy()


def compare(first: Floats, second: Floats) -> int:
    """−1 or 1 if the first is lower or higher, by the 95% interval of paired runs; else 0."""
    _, low, high = mean_interval(first - second)
    return int(low > 0) - int(high < 0)


def always_lower(claim: str, signs: Iterable[int], cases: str) -> Verdict:
    """Holds if every comparison came out lower, and does not if any came out higher."""
    found = list(signs)
    lower, level, higher = (found.count(sign) for sign in (-1, 0, 1))
    verdict = FAILS if higher else UNDECIDED if level else HOLDS
    evidence = f"Of {len(found)} {cases}: lower in {lower}, level in {level}, higher in {higher}."
    return Verdict(claim, verdict, evidence)
