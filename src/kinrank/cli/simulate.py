"""`kinrank simulate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kinrank.cli.output import print_table, say, write_csv


def simulate(
    experiment: Annotated[Path | None, Argument(help="A TOML experiment.")] = None,
    ratings: Annotated[Path | None, Option(help="Simulate the users of a ratings file.")] = None,
    out: Annotated[Path, Option(help="The folder for the figure and tables.")] = Path("results"),
    rounds: Annotated[int | None, Option(help="Lists shown in each run.")] = None,
    k: Annotated[int | None, Option("-k", help="The length of a list.")] = None,
    runs: Annotated[int | None, Option(help="Worlds to draw; 20 by default.")] = None,
    seed: Annotated[int | None, Option(help="0 by default.")] = None,
    workers: Annotated[int | None, Option(help="Threads; one for each core by default.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Compare policies on a world: by default, that of the C4-TS paper.

    Finished runs are kept in the --out folder, so the same command resumes an interrupted sweep.
    """
    from kinrank.simulation import comparison
    from kinrank.simulation.experiment import read_experiment

    arguments = read_experiment(experiment, ratings)
    given = {"rounds": rounds, "k": k, "runs": runs, "seed": seed, "workers": workers}
    arguments |= {name: value for name, value in given.items() if value is not None}
    out.mkdir(parents=True, exist_ok=True)
    say(f"Comparing policies on {arguments['world']!r}")
    finished = out / "finished"
    if any(finished.glob("*.run")):
        say(f"Reusing whichever runs in {finished} belong to this experiment")
    result = comparison.simulate(**arguments, resume=finished, client=scheduler)
    summary = result.summary()
    print_table(
        ["Policy", "Regret", "Click rate", "Clusters", "Recovery"],
        map(_cells, summary.sort("regret", maintain_order=True).iter_rows(named=True)),
    )
    runs_done, rounds_done = len(result.runs()) // len(summary), result.curves()["round"][-1]
    print(f"Means ± 95% intervals, over {runs_done:,} runs of {rounds_done:,} rounds.")
    for name, tuning in result._tunings.items():
        settings = ", ".join(f"{s}={value}" for s, value in tuning.settings[tuning.chosen].items())
        print(f"{name!r} has {settings}: the best of {len(tuning.settings):,} on other seeds.")
    tables = {"summary.csv": summary, "curves.csv": result.curves(), "runs.csv": result.runs()}
    if result._tunings:
        tables["tuning.csv"] = result.tuning()
    else:
        (out / "tuning.csv").unlink(missing_ok=True)  # it would tell of an earlier experiment
    for name, frame in tables.items():
        write_csv(frame, out / name)
    result.plot(out / "comparison.png")
    say(f"Wrote {', '.join(tables)} and comparison.png to {out}")


def _cells(row: dict[str, Any]) -> list[str]:
    def cell(measure: str, form: str, interval: bool = False) -> str:
        mean, high = row[measure], row[f"{measure}_high"]
        if mean is None:
            return "–"
        spread = f" ± {high - mean:{form}}" if interval and high is not None else ""
        return f"{mean:{form}}{spread}"

    return [
        row["policy"],
        cell("regret", ",.1f", interval=True),
        cell("click_rate", ".3f", interval=True),
        cell("clusters", ",.1f"),
        cell("recovery", "z.2f"),
    ]
