"""`kinrank rank`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kinrank.cli.output import print_table, say
from kinrank.core.request import Request
from kinrank.persistence import model_file


def rank(
    model: Annotated[Path, Argument(help="A model file.")],
    user: Annotated[str | None, Option(help="By default, an anonymous visitor.")] = None,
    k: Annotated[int | None, Option("-k", help="The length of the list; 5 by default.")] = None,
    context: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="May repeat. a|b, or a name that is repeated, is a list."
        ),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print the ranking as JSON.")] = False,
    seed: Annotated[int | None, Option(help="Another draw; by default the model's next.")] = None,
) -> None:
    """Rank from a saved model, which is left unchanged."""
    core = model_file.load(model, seed)
    usual = min(5, len(core.settings.weights) or 5)
    request = Request(user, usual if k is None else k, context=_fields(context))
    ranking = core.rank(request)
    if user is not None and user not in core.user_keys():
        say(f"The model does not know the user {user!r}, and ranks as for a newcomer.")
    if json:
        print(ranking.to_json())
        return
    estimates = core.estimates(user, request.context)[core.item_positions(ranking.items)]
    rows = [
        (str(item), f"{score:.3f}", f"{estimate:.3f}", core.title(item))
        for item, score, estimate in zip(ranking.items, ranking.scores, estimates, strict=True)
    ]
    shown = 4 if any(row[3] for row in rows) else 3
    headers = ["Item", "Score", "Attraction", "Title"][:shown]
    print_table(headers, (row[:shown] for row in rows), text=(0, 3))


def _fields(pairs: list[str] | None) -> dict[str, str | list[str]] | None:
    """Values stay text, which has the same tokens as the number or truth value that it spells."""
    values: dict[str, list[str]] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (equals and name.strip()):
            raise ValueError(f"--context takes a pair such as device=phone, not {pair!r}")
        values.setdefault(name.strip(), []).extend(value.split("|"))
    return {name: own[0] if len(own) == 1 else own for name, own in values.items()} or None
