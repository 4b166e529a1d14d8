"""What a click on each item brings in, for `value="earned"`."""

import math
from collections.abc import Mapping

import numpy as np

from kinrank.kernels.arrays import Floats, Ints, grown

# The columns of the table. All but the last decay, and that one says when they last did.
CLICKS, ORDERS, TOTAL, LARGEST, SECOND_LARGEST, LOG_DECAY = range(6)
COLUMNS = 6
LARGEST_AMOUNT = 1e15
PRIOR_ORDERS = 3  # the shelf's mean counts for an item as much as the clicks behind so many orders

Change = dict[int, Floats]  # new rows of the table


class Earnings:
    """Clicks count from the first amount on. One with no amount has then earned nothing."""

    def __init__(self, table: Floats) -> None:
        self.table = table.copy()  # (rows, COLUMNS), or empty before the first amount
        self.is_active = len(table) > 0

    def state(self, rows: int) -> Floats:
        return grown(self.table, rows)[:rows] if self.is_active else self.table

    def plan(
        self,
        before: Mapping[int, float],
        after: Mapping[int, float],
        weight: float,
        log_decay: float,
    ) -> Change:
        """Both map a list's clicked rows to their amounts, and `before` was learned already."""
        change: Change = {}
        for row, amount in after.items() if self.is_active or any(after.values()) else ():
            if row < 0 or amount == before.get(row):
                continue
            own = change[row] = (
                self.table[row].copy() if row < len(self.table) else np.zeros(COLUMNS)
            )
            own[:LOG_DECAY] *= math.exp(own[LOG_DECAY] - log_decay)
            old, new = weight * before.get(row, 0.0), weight * amount
            others = [own[SECOND_LARGEST], own[LARGEST]]
            others = [size for size in others if not math.isclose(size, old)] if old else others
            own[[SECOND_LARGEST, LARGEST]] = sorted([0.0, 0.0, new, *others])[-2:]
            own[CLICKS] += weight * (row not in before)
            own[ORDERS] += weight * ((new > 0) - (old > 0))
            own[TOTAL] += new - old
            own[:LOG_DECAY], own[LOG_DECAY] = own[:LOG_DECAY].clip(0), log_decay
        return change

    def plan_clicks(self, rows: Ints, amounts: Floats, rounds: Ints, log_decays: Floats) -> Change:
        """What `plan` would come to over many rounds. Each array has an entry for each click.

        The clicks are in the order of their `rounds`, and none has been learned before.
        """
        counted = rounds if self.is_active else rounds[amounts > 0]
        if not counted.size:
            return {}
        start = rounds.searchsorted(counted[0])
        amounts, log_decays = amounts[start:], log_decays[start:]
        distinct, places = np.unique(rows[start:], return_inverse=True)
        own = grown(self.table, int(distinct[-1]) + 1)[distinct]
        latest = own[:, LOG_DECAY].copy()
        np.maximum.at(latest, places, log_decays)
        own[:, :LOG_DECAY] *= np.exp(own[:, LOG_DECAY] - latest)[:, None]
        own[:, LOG_DECAY] = latest
        weights = np.exp(log_decays - latest[places])
        sizes = weights * amounts
        for column, terms in ((CLICKS, weights), (ORDERS, weights * (amounts > 0)), (TOTAL, sizes)):
            own[:, column] += np.bincount(places, terms)
        # Each row's two largest so far compete with its new orders.
        places = np.concatenate([places, np.arange(len(distinct)).repeat(2)])
        sizes = np.concatenate([sizes, own[:, [LARGEST, SECOND_LARGEST]].ravel()])
        sizes, ends = sizes[np.lexsort((sizes, places))], np.bincount(places).cumsum()
        own[:, LARGEST], own[:, SECOND_LARGEST] = sizes[ends - 1], sizes[ends - 2]
        return dict(zip(distinct.tolist(), own, strict=True))

    def apply(self, change: Change) -> None:
        """Store a planned change. It is idempotent."""
        for row, own in change.items():
            self.table, self.is_active = grown(self.table, row + 1), True
            self.table[row] = own

    def rebased(self, log_decay: float) -> Floats:
        """The table for a model whose decay starts now, where this one's is at `log_decay`."""
        table = self.table.copy()
        table[:, :LOG_DECAY] *= np.exp(table[:, LOG_DECAY:] - log_decay)
        table[:, LOG_DECAY] = 0
        return table

    def forget_items(self, rows: Ints) -> None:
        self.table[rows[rows < len(self.table)]] = 0

    def per_click(self, rows: int, log_decay: float) -> Floats:
        """An estimate for each row, and one more for the row −1. Before any amount, all are 1.

        An item's largest order counts for no more than its second largest, or than what is typical
        of items' largest orders. So one huge order cannot capture the shelf, and yet a dear item
        is recognised from its second sale.
        """
        table = np.zeros((rows + 1, COLUMNS))
        table[: min(rows, len(self.table))] = self.table[:rows]
        weights = np.exp(table[:, LOG_DECAY:] - log_decay)
        clicks, orders, total, largest, second = (table[:, :LOG_DECAY] * weights).T
        if not (largest.any() and orders.any()):
            return np.ones(rows + 1)
        typical = np.quantile(largest[largest > 0], 0.5, method="lower")
        trimmed = (total - largest).clip(0) + np.minimum(largest, np.maximum(second, typical))
        all_clicks = max(clicks.sum(), orders.sum())
        prior_clicks = PRIOR_ORDERS * all_clicks / orders.sum()
        prior_total = prior_clicks * trimmed.sum() / all_clicks
        return np.asarray((trimmed + prior_total) / (clicks + prior_clicks))
