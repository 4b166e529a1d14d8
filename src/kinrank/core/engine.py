"""One learner, in numbered users and items. `Ranker`, `Bandit` and the simulator all drive it."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.core.click_models import keep_examined
from kinrank.core.settings import Settings
from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats, Ints, grown
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.simd import WIDTH, padded
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.items import TILE, CandidateSet, Observations
from kinrank.kernels.topk import EXCLUDED, top_k
from kinrank.policies.base import Model

NONE_EXCLUDED = np.zeros(0, np.int64)
FADES = 32  # steps in each half-life, so that no weight is more than about 2% off


def streams(seed: int | None) -> list[Generator]:
    """One random stream for ranking and one for learning, so that neither disturbs the other."""
    if seed is not None:
        checks.whole("seed", seed, 0)
    return np.random.default_rng(seed).spawn(2)


class Engine(Struct):
    model: Model
    draws: Generator
    lessons: Generator
    weights: Floats  # of the positions, or none for the cascade
    explore: float = 0.0
    fade_every: int = 0  # rounds, or 0 for never
    fade_by: float = 1.0
    clock: float = 0.0  # −ln of how far the first round has faded
    unfaded: int = 0  # rounds since the last fade
    seen: Observations  # the list just ranked, or the round about to be learned
    scores: Floats  # (items,) by position in the offer
    chosen: Ints  # (items,) the positions just ranked, best first
    chosen_scores: Floats  # (items,)
    propensities: Floats  # (items,) of the chosen, where `explore` is above 0

    scratch = ("seen", "scores", "chosen", "chosen_scores", "propensities")

    @classmethod
    def start(cls, settings: Settings, vectors: Floats, seed: int | None) -> Self:
        policy, (items, dim) = settings.policy, vectors.shape
        if policy._needs_features and dim == 0:
            raise ValueError(
                f"{type(policy).__name__} needs item features, and these items have none; "
                "give each a vector, or use Thompson()"
            )
        draws, lessons = streams(seed)
        engine = cls(
            model=policy._start(np.pad(vectors, [(0, 0), (0, -dim % WIDTH)])),
            draws=draws,
            lessons=lessons,
            weights=np.array(settings.weights, np.float64),
            seen=Observations.empty(dim),
            scores=np.zeros(0),
            chosen=np.zeros(0, np.int64),
            chosen_scores=np.zeros(0),
            propensities=np.zeros(0),
        )
        engine.adjust(settings)
        engine.reserve(0, items)
        return engine

    def adjust(self, settings: Settings) -> None:
        """Take on the settings that can change without losing what was learned."""
        self.explore, half_life = settings.explore, settings.half_life
        self.fade_every = max(1, int(half_life / FADES)) if half_life else 0
        self.fade_by = 0.5 ** (self.fade_every / half_life) if half_life else 1.0

    def reserve(self, users: int, items: int) -> None:
        self.model.reserve(users, items)
        self.reserve_offer(items)

    def reserve_offer(self, items: int) -> None:
        for name in ("scores", "chosen", "chosen_scores", "propensities"):
            setattr(self, name, grown(getattr(self, name), padded(items, TILE)))

    @kernel
    def rank(self, user: int, offer: CandidateSet, k: int, excluded: Ints) -> int:
        """Put the best k of an offer, less the excluded positions, into `seen`, and count them."""
        self.model.depth = k + excluded.size
        self.model.score(user, offer, self.draws, self.scores)
        return self.choose(offer, k, excluded)

    @kernel
    def choose(self, offer: CandidateSet, k: int, excluded: Ints) -> int:
        """The part of `rank` that follows scoring. No position may be excluded twice."""
        scores = self.scores[: offer.count]
        for position in excluded:
            scores[position] = EXCLUDED
        count = top_k(scores, k, int(self.draws.random() * 2.0**53), self.chosen)
        for slot in range(count):
            self.seen.rewards[slot] = 0.0
            if self.explore:
                self._explore(scores, slot, count, offer.count - excluded.size - slot)
            self.chosen_scores[slot] = scores[self.chosen[slot]]
            scores[self.chosen[slot]] = EXCLUDED
        self.seen.take(offer, self.chosen, count)
        return count

    @kernel
    def _explore(self, scores: Floats, slot: int, count: int, remaining: int) -> None:
        """Maybe put any remaining item in a slot, and move the ones that it passes down."""
        best = pick = self.chosen[slot]
        if self.draws.random() < self.explore:
            pick, skips = -1, int(self.draws.random() * remaining)
            while skips >= 0 and pick + 1 < scores.size:
                pick += 1
                skips -= scores[pick] != EXCLUDED
            moving = pick
            for below in range(slot, count):
                self.chosen[below], moving = moving, self.chosen[below]
                if moving == pick:
                    break
        by_policy = 1 - self.explore if pick == best else 0.0
        self.propensities[slot] = min(1.0, by_policy + self.explore / remaining)

    @kernel
    def estimate(self, user: int, offer: CandidateSet) -> None:
        self.model.estimate(user, offer, self.scores)

    @kernel
    def read_clicks(self, displayed: int) -> None:
        """Turn the list in `seen`, whose rewards mark its clicks, into observations."""
        keep_examined(self.seen, displayed, self.weights)

    @kernel
    def learn(self, user: int) -> None:
        """Learn from the observations in `seen`. Nothing observed is no round."""
        if self.seen.count == 0:
            return
        if self.fade_every and not self.seen.amending:
            self.unfaded += 1
            if self.unfaded >= self.fade_every:
                self.unfaded = 0
                self.clock -= math.log(self.fade_by)
                self.model.fade(self.fade_by)
        self.model.learn(user, self.seen, self.lessons)

    @kernel
    def amend(self, user: int) -> None:
        """Learn from the differences in `seen`."""
        self.seen.amending = 1
        self.learn(user)
        self.seen.amending = 0
