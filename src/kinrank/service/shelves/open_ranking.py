"""A ranking that was served, and the feedback on it so far."""

import base64
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from kinrank.core.feedback import Feedback, Receipt
from kinrank.core.ranker_core import RankerCore
from kinrank.inputs import checks
from kinrank.inputs.context import Fields, parse_context
from kinrank.inputs.ids import Id
from kinrank.service.storage.event_log import Event


class Report(NamedTuple):
    """All the feedback on a ranking so far. The body of a `feedback` event has these fields."""

    clicks: list[int]  # slots of the list as it was shown, from 0
    seen: int | None
    shown: list[Id] | None = None  # only in the first report that says what was shown
    earned: dict[str, float] | None = None  # by clicked item, as text

    @classmethod
    def of(cls, body: dict[str, Any]) -> Self:
        return cls(body["clicks"], body["seen"], body.get("shown"), body.get("earned"))

    def as_body(self) -> dict[str, Any]:
        optional = {"shown": self.shown, "earned": self.earned}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"clicks": self.clicks, "seen": self.seen} | given


@dataclasses.dataclass(slots=True)
class OpenRanking:
    id: str
    time: float
    user: Id | None  # after a merge, its target
    items: list[Id]  # as they were ranked, until the page says what it has shown
    needs_confirming: bool = False  # it counts only if the client says that it was displayed
    vectors: bytes = b""  # the features that were shown; empty while the catalogue still has them
    has_feedback: bool = False
    clicks: list[int] = dataclasses.field(default_factory=list)  # slots, from 0
    seen: int | None = None
    receipt: Receipt | None = None  # once the model has learned from it
    context: Fields | None = None
    base_ranks: Sequence[float] = ()  # for each item, if the request had base scores
    earned: dict[str, float] | None = None
    ranked_length: int | None = None  # set once the page has said what it has shown

    @classmethod
    def of(cls, time: float, body: dict[str, Any]) -> Self:
        """From the body of its `rank` event."""
        vectors = base64.b64decode(body["vectors"]) if "vectors" in body else b""
        shown = body["user"], body["items"], body["confirm"], vectors
        context, base_ranks = body.get("context"), body.get("base_ranks", ())
        return cls(body["id"], time, *shown, context=context, base_ranks=base_ranks)

    @classmethod
    def from_history(cls, history: list[Event]) -> Self | None:
        """A ranking with all its feedback, from its events. It is not one to learn from."""
        ranking = None
        for event in history:
            if event.kind == "rank":
                ranking = cls.of(event.time, event.body)
            elif ranking:
                ranking._record(Report.of(event.body))
        return ranking

    def merged(
        self,
        clicked: list[Id],
        seen: int | None,
        shown: list[Id] | None = None,
        earned: Mapping[str, float] | None = None,
    ) -> Report:
        """A further report added to those so far. The sum does not depend on their order."""
        if shown is not None:
            self._check_shown(shown)
        items = self.items if shown is None else shown
        slots = {str(item): slot for slot, item in enumerate(items)}
        place = "the ranking" if shown is None and self.ranked_length is None else "the list shown"
        for field, given in (("clicked", clicked), ("earned", earned or ())):
            for item in given:
                if str(item) not in slots:
                    raise ValueError(f"{field} item {item!r} is not in {place}")
        # A report without `shown` may have been sent before the one that shortened the list.
        longest = len(slots) if shown is not None else max(len(slots), self.ranked_length or 0)
        if seen is not None and seen > longest:
            raise ValueError(f"seen is {seen}, but {place} has {len(slots)} items")
        amounts = dict(self.earned or {})
        for key, amount in (earned or {}).items():
            amounts[key] = max(amount, amounts.get(key, amount))
        earlier = [self.items[slot] for slot in self.clicks]
        return Report(
            sorted({slots[str(item)] for item in (*earlier, *clicked, *amounts)}),
            max((min(n, len(slots)) for n in (self.seen, seen) if n is not None), default=None),
            shown if self.ranked_length is None else None,
            amounts or None,
        )

    def _check_shown(self, shown: list[Id]) -> None:
        keys = list(map(str, shown))
        if len(set(keys)) < len(keys):
            raise ValueError(f"shown has an item twice: {checks.show(shown)}")
        if self.ranked_length is not None and keys != list(map(str, self.items)):
            raise ValueError(f"shown cannot change, and was reported as {checks.show(self.items)}")
        for slot in self.clicks:
            if str(self.items[slot]) not in keys:
                raise ValueError(f"shown lacks the item {self.items[slot]!r}, which was clicked")

    def knows(self, report: Report) -> bool:
        """Whether the result of `merged` says nothing new."""
        return self.has_feedback and report == Report(self.clicks, self.seen, None, self.earned)

    def check_learnable(self, model: RankerCore, shown: list[Id]) -> None:
        """Refuse a list as shown that `apply` would fail on halfway."""
        if len(shown) > (slots := len(model.settings.weights)) > 0:
            raise ValueError(
                f"shown has {len(shown)} items, but there are {slots} position weights"
            )
        model.rearranged(self._feedback(), shown)

    def displayed(self) -> int:
        """How many slots from the top count as displayed."""
        if self.needs_confirming and not self.has_feedback:
            return 0
        seen = len(self.items) if self.seen is None else self.seen
        return max(seen, self.clicks[-1] + 1) if self.clicks else seen

    def apply(
        self,
        model: RankerCore,
        clicks: list[int],
        seen: int | None,
        shown: list[Id] | None = None,
        earned: dict[str, float] | None = None,
    ) -> None:
        """Record a `Report`, and have the model learn it, or correct what it learned before."""
        before = self._feedback()
        if shown is not None:
            rearranged = model.rearranged(before, shown)
            self.vectors, self.base_ranks = rearranged.vectors, rearranged.base_ranks
        self._record(Report(clicks, seen, shown, earned))
        if self.receipt is None:
            self.receipt = model.learn(self._feedback())
        else:
            self.receipt = model.correct(self.receipt, before, self._feedback())

    def _record(self, report: Report) -> None:
        self.has_feedback = True
        self.clicks, self.seen, shown, self.earned = report
        if shown is not None:
            self.ranked_length, self.items = len(self.items), shown

    def _feedback(self) -> Feedback:
        shown = self.id, self.user, self.items, self.clicks, self.displayed(), self.vectors
        return Feedback(
            *shown,
            unlisted=True,
            context=parse_context(self.context),
            base_ranks=self.base_ranks,
            earned=self.earned or {},
        )


def encode(data: bytes) -> str:
    """Bytes as JSON can hold them."""
    return base64.b64encode(data).decode()
