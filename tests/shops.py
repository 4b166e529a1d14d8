"""A small shop's catalogue, and plain Python for what its rules mean."""

from collections import Counter

import numpy as np
import polars as pl

import kinrank

BRANDS, TAGS = ["acme", "best", "core", None], ["eco", "gift", "sale"]


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"sku-{number}",
            "price": float(rng.integers(1, 20)),
            "in_stock": bool(rng.random() < 0.8),
            "margin": None if rng.random() < 0.1 else round(rng.uniform(-2, 10), 2),
            "brand": BRANDS[rng.integers(4)],
            "tags": "|".join(tag for tag in TAGS if rng.random() < 0.4) or None,
        }
        for number in range(count)
    ]


def catalogue(rows):
    """Its columns are of every kind: numeric and true/false features, a category, and text."""
    kinds = {"margin": pl.Float64, "brand": pl.String, "tags": pl.String}
    table = pl.DataFrame(rows, schema_overrides=kinds)
    return kinrank.read_items(table, features=["price", "in_stock"], categories="brand")


def values(row, column):
    cell = row[column]
    return set() if cell is None else set(cell.split("|")) if isinstance(cell, str) else {cell}


def passes(row, where):
    def holds(own, wanted):
        if not isinstance(wanted, dict):
            return bool(own & set(wanted if isinstance(wanted, list) else [wanted]))
        above = "min" not in wanted or any(value >= wanted["min"] for value in own)
        below = "max" not in wanted or any(value <= wanted["max"] for value in own)
        return above and below and not holds(own, wanted.get("not", []))

    return all(holds(values(row, column), wanted) for column, wanted in where.items())


def within_caps(rows, max_per):
    counts = Counter((c, value) for c in max_per for row in rows for value in values(row, c))
    return all(count <= max_per[column] for (column, _), count in counts.items())
