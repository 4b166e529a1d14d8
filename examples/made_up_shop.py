"""Writes a made-up shop's likes, items and people, in the form that `--visitors` reads.

    python examples/made_up_shop.py shop
    kinrank simulate --visitors shop/likes.csv --items shop/items.csv --users shop/users.csv

A person's chance of liking an item depends on the item's own appeal, on how well its department
suits them, and on hidden tastes. Their device and age give away a part of that.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

PEOPLE, ITEMS, HIDDEN_TASTES = 2000, 300, 4
DEPARTMENTS = ["books", "garden", "kitchen", "music", "sports", "toys"]
DEVICES = ["desktop", "phone", "tablet"]


def write_shop(folder: Path) -> None:
    rng = np.random.default_rng(0)
    department = rng.integers(len(DEPARTMENTS), size=ITEMS)
    device, age = rng.integers(len(DEVICES), size=PEOPLE), rng.integers(18, 80, PEOPLE)

    interests = rng.normal(0, 0.5, (PEOPLE, len(DEPARTMENTS)))
    interests += rng.normal(0, 0.4, (len(DEVICES), len(DEPARTMENTS)))[device]
    interests += np.outer((age - 48) / 18, rng.normal(0, 0.4, len(DEPARTMENTS)))
    tastes = rng.normal(0, 1, (PEOPLE, HIDDEN_TASTES)) @ rng.normal(0, 0.5, (HIDDEN_TASTES, ITEMS))
    logits = rng.normal(-2.5, 0.8, ITEMS) + interests[:, department] + tastes
    user, item = np.nonzero(rng.logistic(size=logits.shape) < logits)

    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "likes": {"user": user, "item": item},
        "items": {"id": range(ITEMS), "department": np.take(DEPARTMENTS, department)},
        "users": {"user": range(PEOPLE), "device": np.take(DEVICES, device), "age": age},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_shop(Path(sys.argv[1]))
