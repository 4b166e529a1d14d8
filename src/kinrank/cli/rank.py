"""`kinrank rank`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kinrank.cli.output import print_table, say
from kinrank.policies.base import NEWCOMER
from kinrank.ranker import load


def rank(
    model: Annotated[Path, Argument(help="A model file.")],
    user: Annotated[str | None, Option(help="By default, an anonymous visitor.")] = None,
    k: Annotated[int | None, Option("-k", help="The length of the list; 5 by default.")] = None,
    json: Annotated[bool, Option("--json", help="Print the ranking as JSON.")] = False,
    seed: Annotated[int | None, Option(help="Another draw; by default the model's next.")] = None,
) -> None:
    """Rank from a saved model, which is left unchanged."""
    ranker = load(model, seed=seed)
    ranking = ranker.rank(user, min(5, ranker._slots or 5) if k is None else k)
    if ranker._users.find(user) == NEWCOMER:
        say(f"The model does not know the user {user!r}, and ranks as for a newcomer.")
    if json:
        print(ranking.to_json())
        return
    catalog, estimates = ranker._catalog, ranker.predict(user)
    rows = [
        (str(item), f"{score:.3f}", f"{estimates[item]:.3f}", catalog.title(item))
        for item, score in zip(ranking.items, ranking.scores, strict=True)
    ]
    shown = 4 if any(row[3] for row in rows) else 3
    headers = ["Item", "Score", "Attraction", "Title"][:shown]
    print_table(headers, (row[:shown] for row in rows), text=(0, 3))
