"""The users that a ranker has learned from, and their numbers in its engine."""

from collections.abc import Iterable

import numpy as np

from kinrank.core.engine import Engine
from kinrank.inputs.ids import Id, key_of
from kinrank.kernels.arrays import Ints
from kinrank.policies.base import ANONYMOUS, NEWCOMER


class Users:
    def __init__(
        self, engine: Engine, ids: Iterable[Id | None] = (), vacant: Iterable[int] = ()
    ) -> None:
        self._engine = engine
        self.ids = list(ids)  # by number, with None where one was forgotten
        self.vacant = list(vacant)  # those numbers, which newcomers take first
        self.numbers = {str(id): n for n, id in enumerate(self.ids) if id is not None}
        self._room = 0

    def find(self, user: Id | None) -> int:
        return ANONYMOUS if user is None else self.numbers.get(str(user), NEWCOMER)

    def admit(self, user: Id | None) -> int:
        """The user's number, which a newcomer gets now."""
        number = ANONYMOUS if user is None else self.numbers.get(str(user), NEWCOMER)
        if number != NEWCOMER:
            return number
        if not self.vacant:
            if len(self.ids) >= self._room:
                room = len(self.ids) + 16 + len(self.ids) // 32
                self._engine.model.reserve(room, 0)
                self._room = room
            self.vacant.append(len(self.ids))
            self.ids.append(None)
        number = self.numbers[str(user)] = self.vacant.pop()
        self.ids[number] = user
        return number

    def admit_many(self, visitors: list[Id | None], visits: Ints) -> Ints:
        """The number for each visit, which is a place in `visitors`. Newcomers come in turn."""
        numbers = np.array([self.find(visitor) for visitor in visitors], np.int64)
        for place in visits[numbers[visits] == NEWCOMER].tolist():
            numbers[place] = self.admit(visitors[place])
        return numbers[visits]

    def forget(self, user: object) -> None:
        number = self.numbers.pop(key_of("user", user), None)
        if number is not None:
            self._engine.model.forget(number)
            self.ids[number] = None
            self.vacant.append(number)

    def clusters(self) -> dict[Id, int]:
        labels = self._engine.model.labels(len(self.ids)).tolist()
        numbers: dict[int, int] = {}
        return {
            user: numbers.setdefault(label, len(numbers))
            for user, label in zip(self.ids, labels, strict=True)
            if user is not None
        }
