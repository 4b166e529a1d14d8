"""`kinrank reproduce`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from kinrank.cli.output import print_table, say, write_csv


def reproduce(
    quick: Annotated[
        bool, Option("--quick", help="Fewer runs and rounds: too few to trust the verdicts.")
    ] = False,
    jester: Annotated[Path | None, Option(help="Jester's first data set, for Figure 3.")] = None,
    out: Annotated[Path, Option(help="The folder for figures and tables.")] = Path("results"),
) -> None:
    """Run the two papers' experiments, and judge their claims."""
    import polars as pl

    from kinrank.simulation.papers import cascading, clustered, growth
    from kinrank.simulation.papers.findings import Verdict

    jokes = None if jester is None else clustered.read_jester(jester)
    out.mkdir(parents=True, exist_ok=True)
    verdicts: list[Verdict] = []
    for experiment in (
        cascading.figure_1,
        growth.growth,
        clustered.figure_2,
        partial(clustered.figure_3, jester=jokes),
    ):
        findings = experiment(quick, say)
        for name, figure in findings.figures.items():
            figure.savefig(out / f"{name}.png")
        for name, table in findings.tables.items():
            write_csv(table, out / f"{name}.csv")
        verdicts += findings.verdicts
    write_csv(pl.DataFrame(verdicts, Verdict._fields, orient="row"), out / "verdicts.csv")
    print_table(["Claim", "Verdict", "Evidence"], verdicts, text=(0, 1, 2))
    if quick:
        say("These verdicts come from short runs. Leave out --quick for ones to rely on.")
    say(f"Wrote the figures, their tables and verdicts.csv to {out}")
