"""Compares several targets with the logging policy, on the same logged lists."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kinrank.evaluation import reading
from kinrank.evaluation.evaluate import Evaluator
from kinrank.evaluation.leakage import has_learned, leak_warning
from kinrank.evaluation.report import Report, aligned, span, verdict, with_warnings
from kinrank.evaluation.targets import parse_candidates, parse_target
from kinrank.inputs import checks
from kinrank.inputs.ids import Id
from kinrank.inputs.tables.log import read_log
from kinrank.ranker import Ranker, locked_core

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LOGGER = "logging policy"
_NUMBERS = ["value", "low", "high", "difference", "difference_low", "difference_high"]
_SCHEMA = pl.Schema(
    {"target": pl.String(), "estimator": pl.String()}
    | dict.fromkeys(_NUMBERS, pl.Float64())
    | {"verdict": pl.String(), "warnings": pl.String()}
)
_TWICE = "It had learned from the earlier part of the log already, which now counts twice."


class Comparison:
    """The result of `compare`.

    Attributes:
        reports: Each target's whole report, by name.
        warnings: The warnings about the log, and then each target's own, prefixed with its name.
    """

    def __init__(self, reports: dict[str, Report], shared: list[str], trained: int) -> None:
        self.reports = reports
        self._first = next(iter(reports.values()))
        self._shared = shared
        self._title = self._first._heading()
        if trained:
            self._title += f", after training on the {trained:,} before them"
        own = [f"{name}: {note}" for name in reports for note in self._own(name)]
        self.warnings = (*shared, *own)

    def __repr__(self) -> str:
        return with_warnings(self._text(), self.warnings)

    def summary(self) -> pl.DataFrame:
        """A row for the logging policy, and one for each target with its difference from it."""
        blank = (None, None, None)
        shared = " ".join(self._shared) or None
        rows: list[tuple[Any, ...]] = [(LOGGER, None, *self._first._logged, *blank, None, shared)]
        for name, report in self.reports.items():
            numbers = *(report._quoted or blank), *(report._difference or blank)
            word = verdict(report._difference) if report._difference else "no support"
            rows.append((name, report.estimator, *numbers, word, " ".join(self._own(name)) or None))
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """A Matplotlib figure of the summary, saved if a path is given."""
        from kinrank.evaluation.plot import comparison_figure

        figure = comparison_figure(self._title, self.summary())
        if path is not None:
            figure.savefig(path)
        return figure

    def _estimates(self) -> pl.DataFrame:
        return pl.concat(
            report.estimates.select(pl.lit(name).alias("target"), pl.all())
            for name, report in self.reports.items()
        )

    def _own(self, name: str) -> tuple[str, ...]:
        return self.reports[name].warnings[len(self._shared) :]

    def _text(self) -> str:
        """The printed form without the warnings. A single target gets its full report."""
        if len(self.reports) == 1:
            return self._first._text(self._title)
        rows = [["Target", "Click rate", "Difference", "Verdict", "Estimator"]]
        rows.append([LOGGER, span(self._first._logged), "", "", ""])
        for name, report in self.reports.items():
            label = "".join(letter if letter.isprintable() else " " for letter in name)
            if report._quoted and (difference := report._difference):
                word = verdict(difference) + " (see warnings)" * bool(self._own(name))
                numbers = span(report._quoted), span(difference, "+")
                rows.append([label, *numbers, word, str(report.estimator)])
            else:
                rows.append([label, "No support", "", "", ""])
        return f"{self._title} (95% intervals)\n{aligned(rows, words=5)}"


def compare(
    log: Any,
    targets: Mapping[str, Any],
    *,
    train: float = 0.0,
    candidates: Iterable[Id] | None = None,
) -> Comparison:
    """Evaluate several targets, with an interval on each one's difference from the logging policy.

    Args:
        log: As for `evaluate`.
        targets: A mapping of name to anything that `evaluate` takes. No target is modified.
        train: A copy of each `Ranker` first learns this share of the log, from its start. Every
            target, and the logging policy, is then evaluated on the rest.
        candidates: The targets may show only these items.
    """
    if not isinstance(targets, Mapping) or not targets:
        raise ValueError(f"targets must map names to targets, not {checks.show(targets)}")
    for name in targets:
        if not isinstance(name, str) or name in ("", LOGGER):
            raise ValueError(f"a target's name must be text other than {LOGGER!r}, not {name!r}")
    train, allowed = checks.number("train", train, 0, 1), parse_candidates(candidates)
    parsed = {name: parse_target(f"targets[{name!r}]", targets[name], allowed) for name in targets}
    log, notes = read_log(log), list[str]()
    later, earlier = reading.read(log, notes), None
    if train:
        early = np.arange(len(later)) < round(train * len(later))
        if early.all() or not early.any():
            raise ValueError(
                f"train is {train:g}, which leaves none of the log's {len(later):,} {later.unit}s "
                f"to {'judge on' if early.all() else 'learn from'}"
            )
        earlier, later = later.where(early), later.where(~early)
        if "timestamp" not in log.columns and not later.ids.dtype.is_integer():
            notes.append(
                "The log has no timestamp and no numbered lists, so the part that is trained on "
                "may not be the earlier one. Add a timestamp."
            )
    evaluator, reports = Evaluator(later, notes), {}
    for name, target in parsed.items():
        own = []
        if isinstance(target, Ranker):
            if has_learned(target, later):
                own.append(leak_warning(target, later))
            elif earlier and has_learned(target, earlier):
                own.append(_TWICE)
            if earlier:
                target = copy.deepcopy(target)
                with locked_core(target) as core:
                    uses_context = core.uses_context
                    core.warns_of_context = False  # The report warns of a missing field.
                target.learn(earlier.to_polars(uses_context))
        try:
            reports[name] = evaluator.report(target, allowed, own)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    comparison = Comparison(reports, evaluator.notes, len(earlier or ()))
    for warning in comparison.warnings:
        warnings.warn(warning, stacklevel=2)
    return comparison
