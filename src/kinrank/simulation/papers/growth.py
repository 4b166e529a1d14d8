"""How C4-TS's regret grows. Its bound, Õ(d·(u + √(mKT))), has no constant to compare with."""

from collections.abc import Callable

import numpy as np
import polars as pl

from kinrank.policies import C4TS
from kinrank.simulation import plots
from kinrank.simulation.comparison import simulate
from kinrank.simulation.papers.findings import Findings, Verdict
from kinrank.worlds import ClusteredUsers

CLUSTERS = (1, 2, 4, 5, 10, 20)
COLUMNS = ("regret", "regret_low", "regret_high")


def growth(quick: bool, say: Callable[[str], None]) -> Findings:
    say("C4-TS: growth of regret with rounds and with clusters")
    rounds, runs = (3_000, 4) if quick else (20_000, 20)
    policy = {"C4-TS": C4TS()}
    long = simulate(ClusteredUsers(), policy, 10 * rounds, runs=runs).curves()
    by_rounds = long.filter(pl.col("round") >= rounds).select(*COLUMNS, value="round")
    by_clusters = pl.concat(
        simulate(ClusteredUsers(clusters=clusters), policy, rounds, runs=runs)
        .summary()
        .select(*COLUMNS, value=pl.lit(clusters, pl.Int64))
        for clusters in CLUSTERS
    )
    figure, panels = plots.panels("C4-TS with its defaults: growth of regret (d = 20, K = 4)", 1, 2)
    findings, tables = Findings({"c4ts_growth": figure}), []
    for axes, name, table in zip(
        panels, ("rounds", "clusters"), (by_rounds, by_clusters), strict=True
    ):
        x, regret, low, high = (table[column].to_numpy() for column in ("value", *COLUMNS))
        power = np.polyfit(np.log(x), np.log(regret), 1)[0]
        axes.plot(x, regret, label=f"Measured: power {power:.2f}")
        axes.fill_between(x, low, high, alpha=0.15, linewidth=0)
        axes.plot(x, regret[0] * np.sqrt(x / x[0]), "k:", label="Power 0.5, as in the bound")
        axes.set(xscale="log", yscale="log", xlabel=name.title(), ylabel=plots.LABELS["regret"])
        plots.plain_log_ticks(axes.xaxis, axes.yaxis)
        axes.legend(frameon=False)
        tables.append(table.select(pl.lit(name).alias("varied"), "value", *COLUMNS))
        findings.verdicts.append(
            Verdict(
                f"C4-TS's regret grows like the square root of the {name}",
                "measured",
                f"From {x[0]:,} to {x[-1]:,} {name}, it grows with the power {power:.2f}.",
            )
        )
    findings.tables["c4ts_growth"] = pl.concat(tables)
    return findings
