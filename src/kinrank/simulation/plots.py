"""Figures, on Matplotlib's object interface: no window and no global state."""

import itertools
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from kinrank.simulation.visitor_loop import BAND_STARTS

LABELS = {
    "regret": "Cumulative expected regret",
    "click_rate": "Click rate so far",
    "recovery": "Cluster recovery (adjusted Rand index)",
}


def panels(title: str, rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((max(7, 4.4 * columns), 1.2 + 3.2 * rows), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, grid


def draw_curves(
    axes: Axes, curves: pl.DataFrame, measure: str, along: str = "round"
) -> dict[str, Any]:
    """Draw each policy's mean and interval, and return its line by name."""
    lines = {}
    for i, ((name,), curve) in enumerate(curves.group_by("policy", maintain_order=True)):
        rounds = curve[along].to_numpy()
        mean, low, high = (curve[measure + end].to_numpy() for end in ("", "_low", "_high"))
        style = ("-", "--", ":")[i // 10 % 3]
        (lines[str(name)],) = axes.plot(rounds, mean, style, color=f"C{i}", linewidth=1.6)
        axes.fill_between(rounds, low, high, color=f"C{i}", alpha=0.15, linewidth=0)
    axes.set(xlabel="Round", ylabel=LABELS[measure])
    axes.margins(x=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return lines


def add_legend(figure: Figure, lines: dict[str, Any]) -> None:
    columns = min(len(lines), int(figure.get_figwidth() / 2.9))
    legend = figure.legend(
        list(lines.values()), list(lines), loc="outside lower center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def comparison_figure(title: str, curves: pl.DataFrame, visits: pl.DataFrame) -> Figure:
    return _traffic_figure(title, curves, visits) if len(visits) else _regret_figure(title, curves)


def _traffic_figure(title: str, curves: pl.DataFrame, visits: pl.DataFrame) -> Figure:
    figure, (over_time, by_place) = panels(title, 1, 2)
    figure.set_figwidth(11)
    lines = draw_curves(over_time, curves, "click_rate")
    # The first rounds may run off the bottom, so that the later ones stay legible.
    late = curves.filter(pl.col("round") >= pl.col("round").max() / 4)["click_rate"].to_numpy()
    over_time.set_ylim(0.9 * late.min(), 1.04 * late.max() or 1)
    draw_curves(
        by_place, visits.with_columns(band=pl.col("first_list").rank("dense")), "click_rate", "band"
    )
    count = visits["first_list"].n_unique()
    by_place.set_xticks(range(1, count + 1), _band_names()[:count])
    by_place.set(xlabel="The list's place in its visit", ylabel="Click rate", ylim=(0, None))
    add_legend(figure, lines)
    return figure


def _band_names() -> list[str]:
    bands = [(first, after - 1) for first, after in itertools.pairwise(BAND_STARTS)]
    names = [f"{first}–{last}" if last > first else str(first) for first, last in bands]
    return [*names, f"{BAND_STARTS[-1]}+"]


def _regret_figure(title: str, curves: pl.DataFrame) -> Figure:
    measures = [measure for measure in LABELS if curves[measure].is_not_null().any()]
    figure, grid = panels(title, 1, len(measures))
    for axes, measure in zip(grid, measures, strict=True):
        lines = draw_curves(axes, curves, measure)
    finals = curves.group_by("policy").agg(pl.col("regret").max())["regret"].to_numpy()
    # A weak baseline such as Random may run off the top, so that the other curves stay legible.
    close = finals[finals <= 3 * np.median(finals)]
    grid[0].set_ylim(0, 1.2 * close.max(initial=0) or 1)
    add_legend(figure, lines)
    return figure


def plain_log_ticks(*logarithmic: Axis) -> None:
    for axis in logarithmic:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_formatter(NullFormatter())
