"""What a comparison measured."""

import os
from typing import TYPE_CHECKING

import polars as pl

from kinrank.kernels.arrays import Floats, Ints
from kinrank.simulation.intervals import mean_interval
from kinrank.simulation.run import MEASURES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """Four measures, for each policy and run, at up to 100 evenly spaced rounds.

    `regret` is cumulative expected regret, from the true attractions. `click_rate` is the share of
    lists clicked so far (for `Arms`, the mean reward). `clusters` is how many the policy has formed
    among the users that it has met, and `recovery` is their adjusted Rand index against the true
    ones. A measure that does not apply is null.
    """

    def __init__(self, title: str, rounds: Ints, traces: dict[str, Floats]) -> None:
        self._title = title
        self._rounds = rounds
        self._traces = traces  # name to (runs, checkpoints, MEASURES)

    def __repr__(self) -> str:
        return f"{self._title}\n{self.summary()}"

    def summary(self) -> pl.DataFrame:
        """A row for each policy: the final means, and 95% intervals in `…_low` and `…_high`."""
        return self.curves().filter(round=self._rounds[-1]).drop("round")

    def curves(self) -> pl.DataFrame:
        """The summary at every checkpoint, with a column `round`."""
        frames = []
        for name, trace in self._traces.items():
            columns = {"policy": name, "round": self._rounds}
            for i, measure in enumerate(MEASURES):
                names = measure, f"{measure}_low", f"{measure}_high"
                columns |= dict(zip(names, mean_interval(trace[..., i]), strict=True))
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames).fill_nan(None)

    def runs(self) -> pl.DataFrame:
        """Each run's final measures. Runs with one number share a world, so they can be paired."""
        frames = [
            pl.DataFrame(
                {"policy": name, "run": range(len(trace))}
                | dict(zip(MEASURES, trace[:, -1].T, strict=True))
            )
            for name, trace in self._traces.items()
        ]
        return pl.concat(frames).fill_nan(None)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """A Matplotlib figure of the curves with their intervals, saved if a path is given."""
        from kinrank.simulation.plots import comparison_figure

        figure = comparison_figure(self._title, self.curves())
        if path is not None:
            figure.savefig(path)
        return figure
