"""Tells a column of codes, such as barcodes and category numbers, from one of quantities."""

import re

import polars as pl

from kinrank.inputs.formats.source import Column
from kinrank.inputs.labels import words_of

_THINGS = "item|product|article|model|part|serial|variant|order|category|brand|vendor|phone"
# A header that ends in one of these names a code.
_CODE = re.compile(
    "(?:^| )(?:id|code|no|nr|sku|mpn|plu|asin|gtin|ean|upc|isbn|issn|barcode|zip|zipcode|postcode"
    f"|phone|category|subcategory|taxonomy|type|brand|vendor|department|(?:{_THINGS}) ?(?:id|code"
    "|number))$"
)
# As in `sales per category` and `rank in category`.
_MEASURES = frozenset(("per", "in", "of", "by", "n", "num"))
_BARCODE_SIZES = 1e11, 1e14  # UPC, EAN, ISBN and GTIN have 12 to 14 digits.


def why_a_code(column: Column) -> str | None:
    """The reason to take a column of numbers for codes, if there is one."""
    cells = column.values
    if cells.dtype == pl.String:
        cells = cells.str.replace_all(r"[,.'’\s]([0-9]{3})\b", "$1")  # as a spreadsheet groups them
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    # A column of 0 and 1 is a good feature, whatever it is called.
    if not ((numbers == numbers.floor()).all() and (numbers > 1).any()):
        return None
    words = words_of(column.header)
    if _CODE.search(" ".join(words)) and _MEASURES.isdisjoint(words):
        return "whole numbers under the name of a code"
    if numbers.is_between(*_BARCODE_SIZES).all():
        return "numbers as long as a barcode"
    return None
