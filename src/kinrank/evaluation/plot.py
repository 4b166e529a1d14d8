"""A comparison's figure."""

import textwrap

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinrank.simulation.plots import panels

_COLOURS = {"better": "C0", "worse": "C3"}
_GREY = "0.35"


def comparison_figure(title: str, summary: pl.DataFrame) -> Figure:
    figure, (rates, differences) = panels(title, 1, 2)
    figure.set_size_inches(10, 1.6 + 0.45 * summary.height)
    rates.axvline(summary["value"][0], color=_GREY, linewidth=0.8, linestyle="--")
    differences.axvline(0, color=_GREY, linewidth=0.8, linestyle="--")
    labels = []
    for place, row in enumerate(summary.iter_rows(named=True)):
        name = textwrap.fill(row["target"], 32, max_lines=2, placeholder="…")
        labels.append(name + " *" * bool(row["warnings"]))
        colour = _COLOURS.get(row["verdict"], _GREY)
        for axes, middle, prefix in (
            (rates, "value", ""),
            (differences, "difference", "difference_"),
        ):
            if row[middle] is not None:
                axes.hlines(place, row[prefix + "low"], row[prefix + "high"], colour, linewidth=2)
                axes.plot(row[middle], place, "o", color=colour)
    rates.set_yticks(range(summary.height), labels, parse_math=False)
    differences.set_yticks(range(summary.height), summary["verdict"].fill_null("").to_list())
    differences.yaxis.tick_right()
    rates.set_xlabel("Click rate, with its 95% interval")
    differences.set_xlabel("Difference from the logging policy, in points")
    for axes, symbol in ((rates, "%"), (differences, "")):
        axes.set_ylim(summary.height - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(6))
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=symbol))
    if summary["warnings"].is_not_null().any():
        figure.supxlabel("* has warnings; read them before you choose", fontsize="small")
    return figure
