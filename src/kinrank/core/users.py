"""The users that a ranker has learned from, and their numbers in its model."""

from collections.abc import Iterable

import numpy as np

from kinrank.core.interrupts import run_to_completion
from kinrank.inputs.ids import Id, key_of
from kinrank.kernels.arrays import Ints
from kinrank.kernels.compiler.jit import direct
from kinrank.policies.base import Model
from kinrank.policies.visit import ANONYMOUS, NEWCOMER


class Users:
    def __init__(
        self, model: Model, ids: Iterable[Id | None] = (), free: Iterable[int] = ()
    ) -> None:
        self._model = model
        self.ids = list(ids)  # by number, with None where one was forgotten
        self.free = list(free)  # those numbers, which newcomers take from the end
        self.numbers = {str(id): n for n, id in enumerate(self.ids) if id is not None}
        self._room = 0  # users for whom the model has room

    def find(self, user: Id | None) -> int:
        return ANONYMOUS if user is None else self.numbers.get(str(user), NEWCOMER)

    def next_number(self) -> int:
        """The number that the next newcomer will get, for which the model then has room."""
        if self.free:
            return self.free[-1]
        if len(self.ids) >= self._room:
            room = len(self.ids) + 16 + len(self.ids) // 32
            run_to_completion(self._model.reserve, room, 0)
            self._room = room
        return len(self.ids)

    def add(self, user: Id | None, number: int) -> None:
        """Give a newcomer what `next_number` returned. It is idempotent."""
        self.ids[number : number + 1], self.numbers[str(user)] = (user,), number
        if self.free and self.free[-1] == number:
            self.free.pop()

    def get_or_create(self, visitors: list[Id | None], visits: Ints) -> Ints:
        """The user's number for each visit, which is a place in `visitors`."""
        numbers = np.array([self.find(visitor) for visitor in visitors], np.int64)
        for place in visits[numbers[visits] == NEWCOMER].tolist():
            if (number := self.find(visitors[place])) == NEWCOMER:
                self.add(visitors[place], number := self.next_number())
            numbers[place] = number
        return numbers[visits]

    def forget(self, user: object) -> None:
        key = key_of("user", user)
        if (number := self.numbers.get(key)) is None:
            return
        forget_in_model, free = direct(self._model.forget, 0), len(self.free)

        def store() -> None:
            forget_in_model(number)
            self.numbers.pop(key, None)
            self.ids[number], self.free[free:] = None, [number]

        run_to_completion(store)

    def known(self) -> list[Id]:
        return [id for id in self.ids if id is not None]

    def labels(self) -> Ints:
        """For each of the `known` users, a number that it shares with the rest of its cluster."""
        return np.delete(self._model.labels(len(self.ids)), self.free)
