"""The simulator's compiled loop for open traffic: visitors arrive, see a few lists, and leave."""

from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.core.engine import Engine
from kinrank.kernels.arrays import Flags, Floats, Ints, prefetch_all
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.visit import NEWCOMER, Contexts
from kinrank.worlds.base import Traffic

# Lists are counted in bands by their place in the visit: the 1st, 2nd, 3rd, 4th, 5th to 8th…
BAND_STARTS = (1, 2, 3, 4, 5, 9, 17, 33, 65)


class VisitorLoop(Struct):
    """A `Traffic` in play. Each visitor who is present has a seat, which the next one takes over.

    Its random streams are its own, so all policies meet the same visitors and luck.
    """

    candidates: CandidateSet
    k: int
    likes: Flags  # (people, items)
    like_counts: Ints  # (people,)
    contexts: Contexts  # by person
    lists: float
    chance: float
    arrivals: Generator
    luck: Generator
    people: Ints  # (seats,) whose likes and attributes each visitor has
    numbers: Ints  # (seats,) what the engine calls each visitor
    lists_seen: Ints  # (seats,) with 0 for an empty seat
    leaving_chances: Floats  # (seats,) after each list
    clicked: Ints  # (seats, most likes)
    click_counts: Ints  # (seats,)
    seat: int = 0  # of the visitor who is being served, or is next
    users_met: int = 0
    round: int = 0
    regret: float = 0.0
    reward: float = 0.0  # expected clicks
    band_starts: Ints
    band_lists: Floats  # (bands,)
    band_rewards: Floats  # (bands,)
    halt: Flags  # (1,) set from another thread to stop the loop

    @classmethod
    def of(cls, world: Traffic, k: int, arrivals: Generator, luck: Generator, halt: Flags) -> Self:
        like_counts, seats = world.likes.sum(axis=1, dtype=np.int64), world.present
        return cls(
            candidates=CandidateSet.of(np.arange(len(world.vectors)), world.vectors),
            k=k,
            likes=world.likes,
            like_counts=like_counts,
            contexts=Contexts.of([context.tokens for context in world.contexts]),
            lists=world.lists,
            chance=world.chance,
            arrivals=arrivals,
            luck=luck,
            people=np.zeros(seats, np.int64),
            numbers=np.zeros(seats, np.int64),
            lists_seen=np.zeros(seats, np.int64),
            leaving_chances=np.zeros(seats),
            clicked=np.zeros((seats, like_counts.max()), np.int64),
            click_counts=np.zeros(seats, np.int64),
            band_starts=np.array(BAND_STARTS),
            band_lists=np.zeros(len(BAND_STARTS)),
            band_rewards=np.zeros(len(BAND_STARTS)),
            halt=halt,
        )

    @kernel
    def play(self, engine: Engine, rounds: int) -> None:
        """Go on until this many rounds have been played, or the engine needs more room."""
        while self.round < rounds and engine.has_room() and not self.halt[0]:
            self.serve(self.arrive(), engine)

    @kernel
    def arrive(self) -> int:
        """The number of the visitor whom the next list is for."""
        if self.round == 0:
            self._choose_next()
        return int(self.numbers[self.seat])

    @kernel
    def _choose_next(self) -> None:
        seat = self.seat = int(self.arrivals.random() * self.people.size)
        if self.lists_seen[seat] == 0:
            self.people[seat] = int(self.arrivals.random() * len(self.likes))
            mean_lists = 1 + (self.lists - 1) * self.arrivals.standard_exponential()
            self.leaving_chances[seat], self.click_counts[seat] = 1 / mean_lists, 0
            self.numbers[seat], self.users_met = self.users_met, self.users_met + 1

    @kernel
    def serve(self, user: int, engine: Engine) -> None:
        self.contexts.give(self.people[self.seat], engine.visit)
        prefetch_all(self.likes[self.people[self.seat]])
        known = user if self.lists_seen[self.seat] else NEWCOMER
        excluded = self.clicked[self.seat, : self.click_counts[self.seat]]
        engine.rank(known, self.candidates, self.k, excluded)
        self.respond(user, engine)
        # The next visitor's data can come from memory while this round is learned.
        self.contexts.expect(self.people[self.seat])
        engine.expect(self.numbers[self.seat] if self.lists_seen[self.seat] else NEWCOMER)
        engine.learn_ranked(user)

    def excluded(self, user: int) -> Ints:
        """What `serve` excludes, for callers in Python: a kernel cannot return a view."""
        return self.clicked[self.seat, : self.click_counts[self.seat]]

    @kernel
    def respond(self, user: int, engine: Engine) -> None:
        """Credit the list with its chance of a click, draw the click, and turn to the next one."""
        seat, shown, person = self.seat, engine.observations, self.people[self.seat]
        likes_left = self.like_counts[person] - self.click_counts[seat]
        liked, clicked = 0, False
        # One draw for every slot, examined or not, keeps all policies' luck in step.
        for slot in range(self.k):
            attracts = self.luck.random() < self.chance
            if slot < shown.count and self.likes[person, shown.rows[slot]]:
                liked += 1
                if attracts and not clicked:
                    shown.rewards[slot], clicked = 1.0, True
                    self.clicked[seat, self.click_counts[seat]] = shown.rows[slot]
                    self.click_counts[seat] += 1
        engine.read_clicks(shown.count)
        self.lists_seen[seat] += 1
        self._credit(self._list_value(liked), self._list_value(min(self.k, likes_left)))
        if self.arrivals.random() < self.leaving_chances[seat]:
            self.lists_seen[seat] = 0
        self._choose_next()

    @inlined
    def _list_value(self, liked: int) -> float:
        return float(1 - (1 - self.chance) ** liked)

    @inlined
    def _credit(self, value: float, best: float) -> None:
        band = self.band_starts.size - 1
        while self.band_starts[band] > self.lists_seen[self.seat]:
            band -= 1
        self.band_lists[band] += 1
        self.band_rewards[band] += value
        self.round += 1
        self.reward += value
        self.regret += best - value
