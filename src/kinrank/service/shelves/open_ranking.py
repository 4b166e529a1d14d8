"""Rankings whose window is open, and how what is heard of them teaches a ranker."""

import base64
import dataclasses
import math
from typing import Any, Self

import numpy as np

from kinrank.inputs.ids import Id
from kinrank.kernels.arrays import Floats
from kinrank.kernels.items import NOTES
from kinrank.ranker import Ranker
from kinrank.ranking import Ranking
from kinrank.service.storage.event_log import Event


@dataclasses.dataclass(slots=True)
class OpenRanking:
    time: float
    user: Id | None
    items: list[Id]
    confirm: bool  # it counts only if the client says that it was displayed
    vectors: str  # in base 64; empty while the catalogue's are still the ones that were shown
    heard: bool = False
    clicks: list[int] = dataclasses.field(default_factory=list)  # slots, from 0
    seen: int | None = None
    clock: float | None = None  # the engine's, when it was first learned
    notes: str = ""  # the policy's, in base 64

    @classmethod
    def of(cls, time: float, body: dict[str, Any]) -> Self:
        return cls(time, body["user"], body["items"], body["confirm"], body.get("vectors", ""))

    @classmethod
    def recalled(cls, history: list[Event]) -> Self | None:
        """All that was heard of a ranking, from its events."""
        showing = None
        for event in history:
            if event.kind == "rank":
                showing = cls.of(event.time, event.body)
            elif showing:
                showing.hear(event.body["clicks"], event.body["seen"])
        return showing

    def hear(self, clicks: list[int], seen: int | None) -> None:
        self.heard, self.clicks, self.seen = True, clicks, seen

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
        if self.confirm and not self.heard:
            return 0
        seen = len(self.items) if self.seen is None else self.seen
        return max(seen, self.clicks[-1] + 1) if self.clicks else seen

    def pin(self, ranker: Ranker) -> None:
        """Keep the features that the items have now."""
        catalog = ranker._catalog
        self.vectors = encode(catalog.vector_bytes(catalog.rows("ranking", self.items)))

    def teach(self, ranker: Ranker, clicks: list[int], seen: int | None, id: str = "") -> None:
        """Learn what is now known, or the difference from what was learned before."""
        engine, count = ranker._engine, len(self.items)
        before = None if self.clock is None else self._observed(ranker)
        self.hear(clicks, seen)
        vectors = base64.b64decode(self.vectors) if self.vectors else b""
        ranking = Ranking(id, self.user, tuple(self.items), (), None, vectors, True)
        if before is None or self.clock is None:
            if self.displayed():
                ranker.feedback(ranking, [self.items[slot] for slot in clicks], seen=seen)
                self.clock = engine.clock
                self._keep_notes(engine.seen.notes[: engine.seen.count])
            return
        if clicks and not before[1].any():
            ranker._fingerprints.note(id, clicks[0], self.items[clicks[0]])
        change = (self._observed(ranker) - before) * math.exp(self.clock - engine.clock)
        ranker._recall(ranking, [str(item) for item in self.items], [0.0] * count)
        ranker._desk.deal(count)
        lesson = engine.seen
        lesson.exposures[:count], lesson.rewards[:count] = change
        notes = np.frombuffer(base64.b64decode(self.notes)).reshape(-1, NOTES)
        lesson.notes[:count], lesson.notes[: len(notes)] = 0, notes
        lesson.count = np.flatnonzero(change.any(axis=0)).max(initial=-1) + 1
        engine.amend(ranker._users.admit(self.user))
        self._keep_notes(lesson.notes[:count])

    def _keep_notes(self, notes: Floats) -> None:
        self.notes = encode(notes.tobytes()) if notes[0, 0] else ""

    def _observed(self, ranker: Ranker) -> Floats:
        """Each slot's exposure and reward, under the ranker's click model."""
        lesson, observed = ranker._engine.seen, np.zeros((2, len(self.items)))
        observed[1, self.clicks] = 1
        lesson.reserve(len(self.items))
        lesson.count, lesson.rewards[: len(self.items)] = len(self.items), observed[1]
        ranker._engine.read_clicks(self.displayed())
        observed[0, : lesson.count] = lesson.exposures[: lesson.count]
        return observed


def encode(vectors: bytes) -> str:
    return base64.b64encode(vectors).decode()
