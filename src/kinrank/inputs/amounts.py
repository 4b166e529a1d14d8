"""Numbers that are written with a unit, such as `$4.50`, `19,00 €` and `3 kg`."""

import re

# Python and Polars both read these patterns, and Python has no class for currency signs.
_SIGN = "[$¢£¤¥֏؋৳฿៛₠-⃀﷼＄￥]"
_LETTER = r"[^\W\d_]"
_BEFORE = rf"[A-Z]{{0,3}}{_SIGN}\s?|{_LETTER}{{1,3}}[.]\s?|{_LETTER}{{1,3}}\s"
_AFTER = rf"\s?(?:{_SIGN}|%|°?{_LETTER}{{1,8}}[²³]?[.]?)"
AMOUNT = (
    rf"^\s*(?P<sign>[-+−]?)(?P<before>(?:{_BEFORE})?)"
    rf"(?P<number>[-+−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?)(?P<after>(?:{_AFTER})?)\s*$"
)
_AMOUNT = re.compile(AMOUNT)
_LONGEST = 60  # characters; a longer cell is prose
_CURRENCY = re.compile(
    rf"{_SIGN}|^(?:euros?|dollars?|kr|fr|zł|kč|(?-i:Ft)|lei|rp|rs|tl|eur|usd|gbp|chf|jpy|cny|inr"
    r"|cad|aud|nzd|sek|nok|dkk|isk|pln|czk|huf|ron|bgn|rub|uah|try|brl|mxn|ars|clp|cop|idr|vnd|krw"
    r"|zar)\.?$",
    re.IGNORECASE,
)


def is_currency(unit: str) -> bool:
    return bool(_CURRENCY.search(unit))


def amount_of(cell: str) -> tuple[float, str] | None:
    """The number and the unit of a cell that has both, if the number has a decimal point."""
    parts = _AMOUNT.match(cell) if len(cell) <= _LONGEST else None
    if parts is None or not (unit := f"{parts['before'].strip()} {parts['after'].strip()}".strip()):
        return None
    try:
        return float((parts["sign"] + parts["number"]).replace("−", "-")), unit
    except ValueError:
        return None
