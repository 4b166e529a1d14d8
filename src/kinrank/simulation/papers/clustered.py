"""Figures 2 and 3 of the clustered-feedback paper, and the claims made of them."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kinrank import bounds
from kinrank.inputs.tables.ratings import read_ratings
from kinrank.kernels.arrays import Floats
from kinrank.policies import UCB1, Thompson
from kinrank.simulation import plots
from kinrank.simulation.comparison import draw_scene, simulate
from kinrank.simulation.papers.findings import (
    FAILS,
    HOLDS,
    NOT_RUN,
    Findings,
    Verdict,
    always_lower,
    compare,
    regrets,
)
from kinrank.worlds.arms import Arms, complete_rows

SEED = 0
POLICIES = {"UCB1": UCB1(), "Thompson": Thompson()}
BOUNDS = {"UCB1": bounds.ucb1, "Thompson": bounds.thompson}
BOUND_NAMES = {"UCB1": "Theorem 1's bound", "Thompson": "Theorem 2's leading term at ε = 0"}
JESTER_CLAIM = "On Jester, full feedback has about 1/81 of bandit feedback's regret"


def read_jester(path: Path) -> Floats:
    table = read_ratings(path)
    if table.layout != "jester":
        raise ValueError(f"{path} is not Jester's table, which has 101 columns and no header")
    return complete_rows(table)


def figure_2(quick: bool, say: Callable[[str], None]) -> Findings:
    say("Clustered feedback, Figure 2: Bernoulli arms")
    worlds = {size: Arms(15, size) for size in (1, 3, 5, 15)}
    sweep = Sweep(worlds, 5_000, 20 if quick else 400)
    return sweep.findings("clustered_figure2", "Figure 2: 15 Bernoulli arms", "Bernoulli")


def figure_3(quick: bool, say: Callable[[str], None], jester: Floats | None) -> Findings:
    if jester is None:
        return Findings(verdicts=[Verdict(JESTER_CLAIM, NOT_RUN, "It needs --jester FILE.")])
    say("Clustered feedback, Figure 3: Jester")
    arms = jester.shape[1]
    worlds = {size: Arms(clusters=size, ratings=jester) for size in (1, 3, 9, arms)}
    sweep = Sweep(worlds, 25_000, 4 if quick else 40)
    findings = sweep.findings("clustered_figure3", f"Figure 3: {arms} Jester jokes", "Jester")
    gains = {p: sweep.final(1, p).mean() / sweep.final(arms, p).mean() for p in POLICIES}
    shares = " and ".join(f"1/{gain:,.0f} for {policy}" for policy, gain in gains.items())
    near = all(arms / 2 <= gain <= arms * 2 for gain in gains.values())
    evidence = f"It has {shares}. Within a factor of 2 would count."
    findings.verdicts.append(Verdict(JESTER_CLAIM, HOLDS if near else FAILS, evidence))
    return findings


class Sweep:
    """The results and regret bounds of UCB1 and Thompson sampling, at each cluster size."""

    def __init__(self, worlds: dict[int, Arms], rounds: int, runs: int) -> None:
        self.results = {
            size: simulate(world, POLICIES, rounds, runs=runs, seed=SEED)
            for size, world in worlds.items()
        }
        self.bounds: dict[tuple[int, str], Floats] = {}  # (runs, checkpoints)
        for size, world in worlds.items():
            scenes = [draw_scene(world, SEED, run) for run in range(runs)]
            at = self.results[size].curves()["round"].unique().sort().to_numpy()
            for policy, bound in BOUNDS.items():
                each = [bound(s.attractions[0], at, s.arm_clusters) for s in scenes]
                self.bounds[size, policy] = np.array(each)

    def final(self, size: int, policy: str) -> Floats:
        return regrets(self.results[size], policy)

    def findings(self, name: str, title: str, data: str) -> Findings:
        # Arms that nearly tie make some runs' bounds enormous, so the median bound is reported.
        curves = pl.concat(
            self.results[size]
            .curves()
            .filter(policy=policy)
            .select(pl.lit(size).alias("cluster_size"), "policy", "round", "^regret.*$")
            .with_columns(median_bound=np.median(bound, axis=0))
            for (size, policy), bound in self.bounds.items()
        )
        return Findings({name: _figure(title, curves)}, {name: curves}, self._verdicts(data))

    def _verdicts(self, data: str) -> list[Verdict]:
        sizes = list(self.results)
        steps = [
            compare(self.final(larger, policy), self.final(smaller, policy))
            for policy in POLICIES
            for smaller, larger in itertools.pairwise(sizes)
        ]
        shares = np.array([self.final(s, "UCB1") / self.bounds[s, "UCB1"][:, -1] for s in sizes])
        signs = {s: compare(self.final(s, "Thompson"), self.final(s, "UCB1")) for s in sizes}
        beats = always_lower(f"{data}: Thompson beats UCB1", signs.values(), "cluster sizes")
        if lost := [str(size) for size in sizes if signs[size] > 0]:
            beats = beats._replace(evidence=f"{beats.evidence} UCB1 wins at L = {', '.join(lost)}.")
        return [
            always_lower(f"{data}: regret falls as clusters grow", steps, "steps up in size"),
            Verdict(
                f"{data}: UCB1's regret stays under Theorem 1's bound",
                HOLDS if shares.mean(axis=1).max() <= 1 else FAILS,
                f"The highest of {shares.size:,} runs reaches {shares.max():.1%} of its bound.",
            ),
            beats,
        ]


def _figure(title: str, curves: pl.DataFrame) -> Figure:
    figure, panels = plots.panels(f"Clustered feedback, {title}, in clusters of L", 2, 2)
    lines: dict[str, Any] = {}
    for policy, plain, bounded in zip(POLICIES, panels[:2], panels[2:], strict=True):
        own = curves.filter(policy=policy).with_columns(policy=pl.format("L = {}", "cluster_size"))
        plots.draw_curves(plain, own, "regret")
        plain.set(title=policy, ylim=(0, None))
        lines = plots.draw_curves(bounded, own, "regret")
        for label, line in lines.items():
            curve = own.filter(policy=label)
            bounded.plot(curve["round"], curve["median_bound"], "--", color=line.get_color())
        bounded.set(title=f"With {BOUND_NAMES[policy]}", yscale="log")
    lines["Theorem, median over runs"] = Line2D([], [], color="gray", linestyle="--")
    plots.add_legend(figure, lines)
    return figure
