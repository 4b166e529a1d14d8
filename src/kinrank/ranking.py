"""A list that was shown."""

from dataclasses import dataclass

from kinrank.ids import Id


@dataclass(frozen=True, slots=True)
class Ranking:
    """What `Ranker.rank` returns, and `Ranker.feedback` takes back, at any later time.

    Attributes:
        id: Unique across processes, whatever the seed.
        user: Whom it was made for, or None for an anonymous visitor.
        items: The ids to show, best first.
        scores: The policy's score for each item, exploration included.
    """

    id: str
    user: Id | None
    items: tuple[Id, ...]
    scores: tuple[float, ...]
