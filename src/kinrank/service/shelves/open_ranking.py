"""A ranking that was served, and the feedback on it so far."""

import base64
import dataclasses
from typing import Any, Self

from kinrank.core.feedback import Feedback, Receipt
from kinrank.core.ranker_core import RankerCore
from kinrank.inputs.context import Fields, parse_context
from kinrank.inputs.ids import Id
from kinrank.service.storage.event_log import Event


@dataclasses.dataclass(slots=True)
class OpenRanking:
    id: str
    time: float
    user: Id | None
    items: list[Id]
    needs_confirming: bool = False  # it counts only if the client says that it was displayed
    vectors: bytes = b""  # the features that were shown; empty while the catalogue still has them
    has_feedback: bool = False
    clicks: list[int] = dataclasses.field(default_factory=list)  # slots, from 0
    seen: int | None = None
    receipt: Receipt | None = None  # once the model has learned from it
    context: Fields | None = None

    @classmethod
    def of(cls, time: float, body: dict[str, Any]) -> Self:
        """From the body of its `rank` event."""
        vectors = base64.b64decode(body["vectors"]) if "vectors" in body else b""
        shown = body["user"], body["items"], body["confirm"], vectors
        return cls(body["id"], time, *shown, context=body.get("context"))

    @classmethod
    def from_history(cls, history: list[Event]) -> Self | None:
        """A ranking with all its feedback, from its events."""
        ranking = None
        for event in history:
            if event.kind == "rank":
                ranking = cls.of(event.time, event.body)
            elif ranking:
                ranking.record_feedback(event.body["clicks"], event.body["seen"])
        return ranking

    def record_feedback(self, clicks: list[int], seen: int | None) -> None:
        self.has_feedback, self.clicks, self.seen = True, clicks, seen

    def merged(self, clicked: list[Id], seen: int | None) -> tuple[list[int], int | None]:
        """All the clicks so far and the furthest that was seen, in whatever order they came."""
        slots = {str(item): slot for slot, item in enumerate(self.items)}
        for item in clicked:
            if str(item) not in slots:
                raise ValueError(f"clicked item {item!r} is not in the ranking")
        if seen is not None and seen > len(slots):
            raise ValueError(f"seen is {seen}, but the ranking has {len(slots)} items")
        clicks = sorted({*self.clicks, *(slots[str(item)] for item in clicked)})
        return clicks, max((n for n in (self.seen, seen) if n is not None), default=None)

    def displayed(self) -> int:
        """How many slots from the top count as displayed."""
        if self.needs_confirming and not self.has_feedback:
            return 0
        seen = len(self.items) if self.seen is None else self.seen
        return max(seen, self.clicks[-1] + 1) if self.clicks else seen

    def apply(self, model: RankerCore, clicks: list[int], seen: int | None) -> None:
        """Record feedback, and have the model learn it, or correct what it learned before."""
        before = self._feedback()
        self.record_feedback(clicks, seen)
        if self.receipt is None:
            self.receipt = model.learn(self._feedback())
        else:
            self.receipt = model.correct(self.receipt, before, self._feedback())

    def _feedback(self) -> Feedback:
        shown = self.id, self.user, self.items, self.clicks, self.displayed(), self.vectors
        return Feedback(*shown, unlisted=True, context=parse_context(self.context))


def encode(data: bytes) -> str:
    """Bytes as JSON can hold them."""
    return base64.b64encode(data).decode()
