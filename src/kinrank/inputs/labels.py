"""Column names and the labels in a cell, as text. It needs no table library."""

import ast
import re
import unicodedata
from collections.abc import Iterable

_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# The keys that True and False match. As text, these letters may mean something else.
TRUE_KEYS, FALSE_KEYS = frozenset("1yt"), frozenset("0nf")
_DECIMAL = re.compile(r"-?[0-9]+[.][0-9]*")


def fold(header: str) -> str:
    """Normalise a header's case and separators, so that `Ranking ID` equals `ranking_id`."""
    return re.sub(r"[ \xa0\n_-]", "", header).casefold()


def words_of(header: str) -> list[str]:
    """A header's words in lower case, without digits: `brandId` gives `brand` and `id`."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower())


def cell_text(cell: object) -> str:
    """A cell as a person would write it."""
    if isinstance(cell, list):
        return "|".join(map(cell_text, cell))
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def labels_of(cell: object, separator: str = "|") -> set[str]:
    """The values in a cell: a list, or text with `|` or the separator between them."""
    if isinstance(cell, str):
        listed = _parse_list(cell) if cell.startswith("[") else None
        cell = cell.replace(separator, "|").split("|") if listed is None else listed
    parts = cell if isinstance(cell, list) else [cell]
    return {unicodedata.normalize("NFC", cell_text(part).strip()) for part in parts} - {""}


def cell_of(labels: Iterable[str]) -> str:
    """The text in which `labels_of` finds these labels."""
    ordered = sorted(labels)
    text = "|".join(ordered)
    return text if labels_of(text) == set(ordered) else repr(ordered)


def label_key(label: str) -> str:
    """What rules compare labels by. Case does not matter, 5.0 is 5, and true and yes are 1."""
    key = unicodedata.normalize("NFC", label.strip()).casefold()
    return key.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(key) else _TRUTH.get(key, key)


def _parse_list(text: str) -> object:
    """Parse a list as JSON or pandas writes it. Other text in brackets gives None."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
