"""`kinrank learn`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kinrank.cli import options
from kinrank.cli.output import say
from kinrank.ranker import Ranker


def learn(
    items: Annotated[Path, Option(help="The catalogue.")],
    log: options.Log,
    out: Annotated[Path, Option(help="The model file to write.")],
    id: options.Id = None,
    features: options.Features = None,
    categories: options.Categories = None,
    columns: options.Columns = None,
    context: options.Context = None,
    policy: options.Policy = None,
    weights: options.Weights = None,
    explore: options.Explore = 0.0,
    half_life: options.HalfLife = None,
    hide_clicked: options.HideClicked = False,
    max_repeats: options.MaxRepeats = None,
    max_users: options.MaxUsers = None,
    seed: Annotated[int | None, Option(help="Makes the model repeatable.")] = None,
) -> None:
    """Build a model from a catalogue and a click log."""
    from kinrank.core.replay import SET_ASIDE

    options.check_output(out, items, log)
    ranker = Ranker(
        options.read_items(items, id, features, categories),
        options.policy(policy),
        seed=seed,
        click_model=options.click_model(weights),
        explore=explore,
        half_life=half_life,
        hide_clicked=hide_clicked,
        max_repeats=max_repeats,
        max_users=max_users,
    )
    counts = ranker.learn(options.read_log(log, columns, context))
    print(
        "Learned from {rankings:,} rankings: {rows:,} rows, {examined:,} of them examined, "
        "and {clicks:,} clicks.".format_map(counts)
    )
    for reason, words in SET_ASIDE.items():
        if counts[reason]:
            print(f"Set aside {counts[reason]:,} row(s) {words}.")
    if not counts["rankings"]:
        hint = " Do its item ids match the catalogue's?" if counts["unknown_items"] else ""
        raise ValueError(f"{log} has nothing to learn from, so no model was written.{hint}")
    ranker.save(out)
    say(f"Wrote {ranker!r} to {out}")
