"""A shelf's running counts, which name no user."""

from dataclasses import dataclass, field

from kinrank.service.shelves.open_ranking import OpenRanking

MOST_PERIODS = 200


@dataclass
class ShelfCounters:
    rankings: int = 0
    expired: int = 0  # with no feedback
    observations: int = 0
    clicks: int = 0
    lists: int = 0  # displayed, or taken to be
    clicked_lists: int = 0
    positions: list[list[int]] = field(default_factory=list)  # of [displays, clicks]
    start: float | None = None
    period: float = 2.0  # seconds; it doubles, so that the timeline stays short
    timeline: list[list[int]] = field(default_factory=list)  # of [lists, clicked lists]

    def count(self, ranking: OpenRanking, sign: int) -> None:
        """Add what is known of a list, or with −1 take it back before it changes."""
        displayed, clicked = ranking.displayed(), bool(ranking.clicks)
        if not displayed:
            return
        while len(self.positions) < displayed:
            self.positions.append([0, 0])
        for position in self.positions[:displayed]:
            position[0] += sign
        for slot in ranking.clicks:
            self.positions[slot][1] += sign
        self.clicks += sign * len(ranking.clicks)
        self.lists += sign
        self.clicked_lists += sign * clicked
        period = self._period_at(ranking.time)
        period[0] += sign
        period[1] += sign * clicked

    def _period_at(self, time: float) -> list[int]:
        if self.start is None:
            self.start = time
        while (place := max(0, int((time - self.start) / self.period))) >= MOST_PERIODS:
            old, self.period = [*self.timeline, [0, 0]], 2 * self.period
            pairs = zip(old[::2], old[1::2], strict=False)
            self.timeline = [[a[0] + b[0], a[1] + b[1]] for a, b in pairs]
        while len(self.timeline) <= place:
            self.timeline.append([0, 0])
        return self.timeline[place]
