"""Figure 1 of the C4-TS paper, and the claims made of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from kinrank.policies import C4TS, CascadeLinTS, CascadeLinUCB, CLUBCascade, Policy
from kinrank.simulation import plots
from kinrank.simulation.comparison import draw_scene, simulate
from kinrank.simulation.intervals import mean_interval
from kinrank.simulation.papers.findings import (
    FAILS,
    HOLDS,
    UNDECIDED,
    Findings,
    Verdict,
    always_lower,
    compare,
    regrets,
)
from kinrank.simulation.result import Result
from kinrank.simulation.tuning import best_of, grid
from kinrank.worlds import ClusteredUsers
from kinrank.worlds.base import Scene, World

SETTINGS = [(dim, k) for dim in (20, 40) for k in (4, 6, 8)]
REPORTED_SEED, TUNING_SEED = 0, 1

C4, CLUB, CLUB_THEORY = "C4-TS, tuned", "CLUB-cascade, tuned", "CLUB-cascade, theory's bonus"
LIN_TS, LIN_TS_TUNED, LIN_UCB = "CascadeLinTS", "CascadeLinTS, tuned", "CascadeLinUCB"


@dataclass(frozen=True)
class OneWorld(World):
    """The same draw in every run, so that runs differ only by chance."""

    scene: Scene

    def _draw(self, rng: Generator) -> Scene:
        return self.scene


def figure_1(quick: bool, say: Callable[[str], None]) -> Findings:
    rounds, runs = (3_000, 4) if quick else (20_000, 20)
    results, deviation_ratios, chosen = {}, [], []
    for dim, k in SETTINGS:
        say(f"C4-TS, Figure 1: d={dim}, K={k}")
        world = ClusteredUsers(dim=dim)
        policies = _tuned_policies(world, rounds, k, quick)
        chosen += [(dim, k, name, repr(policy)) for name, policy in policies.items()]
        results[dim, k] = simulate(world, policies, rounds, k, runs, REPORTED_SEED)
        same = OneWorld(draw_scene(world, REPORTED_SEED, 0))
        for pair in ((C4, CLUB), (LIN_TS_TUNED, LIN_UCB)):
            repeated = simulate(same, {n: policies[n] for n in pair}, rounds, k, runs)
            deviation_ratios.append(
                regrets(repeated, pair[0]).std() / regrets(repeated, pair[1]).std()
            )

    figure, panels = plots.panels("C4-TS, Figure 1: 200 items, 20 users, 2 clusters", 2, 3)
    tables = []
    for axes, ((dim, k), result) in zip(panels, results.items(), strict=True):
        lines = plots.draw_curves(axes, result.curves(), "regret")
        axes.set(title=f"d = {dim}, K = {k}", ylim=(0, None))
        tables.append(result.curves().select(pl.lit(dim).alias("dim"), pl.lit(k).alias("k"), "*"))
    plots.add_legend(figure, lines)
    curves = pl.concat(tables)
    settings = pl.DataFrame(chosen, ["dim", "k", "policy", "settings"], orient="row")
    summary = settings.join(
        curves.filter(round=rounds), on=["dim", "k", "policy"], maintain_order="left"
    )
    verdicts = [
        *_orderings(list(results.values())),
        _variability(deviation_ratios),
        _found_early(curves, rounds),
    ]
    return Findings(
        {"c4ts_figure1": figure},
        {"c4ts_figure1": curves, "c4ts_figure1_summary": summary},
        verdicts,
    )


def theoretical_bonus(world: ClusteredUsers, rounds: int, ridge: float) -> float:
    """The confidence ellipsoid's radius, for a failure chance of 1/(4·clusters·rounds)."""
    volume = world.dim * math.log(1 + rounds / (ridge * world.dim))
    return math.sqrt(volume + 2 * math.log(4 * world.clusters * rounds)) + math.sqrt(ridge)


def _tuned_policies(world: ClusteredUsers, rounds: int, k: int, quick: bool) -> dict[str, Policy]:
    ridges, splits = ([16], [1, 1.5]) if quick else ([4, 16, 64], [0.5, 1, 1.5, 2.25])
    theory = CLUBCascade(ridge=k, exploration=theoretical_bonus(world, rounds, k))
    # The two clustering policies get grids of the same size. Their `exploration` values differ
    # because UCB's scales the standard deviation, whereas Thompson sampling's scales the variance.
    grids: dict[str, list[Policy]] = {
        C4: grid(C4TS(), ridge=ridges, split=splits, exploration=[0.03, 0.1]),
        CLUB: grid(CLUBCascade(), ridge=ridges, split=splits, exploration=[0.5, 1]),
        CLUB_THEORY: grid(theory, split=[1.5, 2.25, 3, 4.5, 6.75, 10]),
        LIN_TS_TUNED: grid(CascadeLinTS(), exploration=[0.03, 0.1, 0.3]),
    }
    sizes = {"rounds": rounds, "k": k, "runs": 2 if quick else 6, "seed": TUNING_SEED}
    tuned = {name: best_of(world, candidates, **sizes) for name, candidates in grids.items()}
    return tuned | {LIN_TS: CascadeLinTS(exploration=1), LIN_UCB: CascadeLinUCB()}


def _orderings(results: list[Result]) -> list[Verdict]:
    def signs(policy: str, *rivals: str) -> list[int]:
        """In each setting, the worst outcome against any of the rivals."""
        return [max(compare(regrets(r, policy), regrets(r, x)) for x in rivals) for r in results]

    plain = LIN_TS, LIN_UCB
    least, both = "C4-TS has the least regret", "Both clustering policies beat both others"
    theory, alike = ", with CLUB-cascade at theory's bonus", ", with CLUB-cascade tuned alike"
    behind = signs(LIN_TS_TUNED, LIN_UCB).count(1)
    return [
        always_lower(least + theory, signs(C4, CLUB_THEORY, *plain), "settings"),
        always_lower(least + alike, signs(C4, CLUB, *plain), "settings"),
        always_lower(
            both + theory, map(max, signs(C4, *plain), signs(CLUB_THEORY, *plain)), "settings"
        ),
        always_lower(both + alike, map(max, signs(C4, *plain), signs(CLUB, *plain)), "settings"),
        always_lower(
            "CascadeLinUCB beats an untuned CascadeLinTS", signs(LIN_UCB, LIN_TS), "settings"
        ),
        Verdict(
            "Tuned, CascadeLinTS does as well as CascadeLinUCB",
            FAILS if behind else HOLDS,
            f"Its regret is still higher in {behind} of {len(results)} settings.",
        ),
    ]


def _variability(ratios: list[float]) -> Verdict:
    mean, low, high = np.exp(mean_interval(np.log(ratios)))
    return Verdict(
        "Thompson sampling varies more between runs than UCB",
        HOLDS if low > 1 else FAILS if high < 1 else UNDECIDED,
        f"In one fixed world, its regret's deviation is {mean:.2f} ({low:.2f} to {high:.2f}) times "
        f"UCB's, as a geometric mean of {len(ratios)} pairs of policies.",
    )


def _found_early(curves: pl.DataFrame, rounds: int) -> Verdict:
    own = curves.filter(policy=C4)
    early = own.filter(pl.col("round") <= rounds / 4).group_by("dim", "k")
    peaks = early.agg(pl.col("recovery").max())["recovery"].to_numpy()
    final = own.filter(round=rounds)["clusters"].to_numpy()
    return Verdict(
        "C4-TS finds the clusters early",
        HOLDS if peaks.min() >= 0.9 else FAILS,
        f"In the first quarter of the rounds its mean adjusted Rand index peaks at "
        f"{peaks.min():.2f} to {peaks.max():.2f}, by setting, where 0.9 would count as found. "
        f"It ends with {final.min():.1f} to {final.max():.1f} clusters, of 2 true ones.",
    )
