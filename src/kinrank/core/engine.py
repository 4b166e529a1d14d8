"""One learner, in numbered users and items. `RankerCore` and the simulator both drive it."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.core.click_models import keep_examined
from kinrank.core.settings import Settings
from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats, Ints, grown
from kinrank.kernels.candidates import TILE, CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.simd import padded
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.observations import Observations
from kinrank.kernels.topk import EXCLUDED, top_k
from kinrank.policies.base import Model, Visit
from kinrank.policies.state import Sizes, Variables, number, within

NONE_EXCLUDED = np.zeros(0, np.int64)
DECAY_STEPS = 32  # in each half-life, so that no weight is more than about 2% off


def random_streams(seed: int | None) -> list[Generator]:
    """One random stream for ranking and one for learning, so that neither disturbs the other."""
    if seed is not None:
        checks.whole("seed", seed, 0)
    return np.random.default_rng(seed).spawn(2)


class Engine(Struct):
    model: Model
    ranking_rng: Generator
    learning_rng: Generator
    weights: Floats  # of the positions, or none for the cascade
    explore: float = 0.0
    decay_every: int = 0  # rounds, or 0 for never
    decay_factor: float = 1.0
    log_decay: float = 0.0  # −ln of the weight that the first round still has
    rounds_since_decay: int = 0
    # The rest is work space.
    visit: Visit
    observations: Observations  # the list just ranked, or the round about to be learned
    scores: Floats  # (items,) by position among the candidates
    chosen: Ints  # (items,) the positions just ranked, best first
    chosen_scores: Floats  # (items,)
    propensities: Floats  # (items,) of the chosen, where `explore` is above 0

    @classmethod
    def start(cls, settings: Settings, vectors: Floats, seed: int | None) -> Self:
        """An engine that has learned nothing, with room for items that have these features."""
        items, dim = vectors.shape
        settings.check_features(dim)
        engine = cls.around(settings.policy._start(vectors), settings, dim, seed)
        engine.reserve(0, items)
        return engine

    @classmethod
    def around(cls, model: Model, settings: Settings, dim: int, seed: int | None) -> Self:
        ranking_rng, learning_rng = random_streams(seed)
        engine = cls(
            model=model,
            ranking_rng=ranking_rng,
            learning_rng=learning_rng,
            weights=np.array(settings.weights, np.float64),
            visit=Visit(),
            observations=Observations.empty(dim),
            scores=np.zeros(0),
            chosen=np.zeros(0, np.int64),
            chosen_scores=np.zeros(0),
            propensities=np.zeros(0),
        )
        engine.adjust(settings)
        return engine

    def adjust(self, settings: Settings) -> None:
        """Take on the settings that can change without losing what was learned."""
        self.explore, half_life = settings.explore, settings.half_life
        self.decay_every = max(1, int(half_life / DECAY_STEPS)) if half_life else 0
        self.decay_factor = 0.5 ** (self.decay_every / half_life) if half_life else 1.0

    def reserve(self, users: int, items: int) -> None:
        self.reserve_candidates(items)
        self.model.reserve(users, items)

    def reserve_candidates(self, count: int) -> None:
        for name in ("scores", "chosen", "chosen_scores", "propensities"):
            setattr(self, name, grown(getattr(self, name), padded(count, TILE)))

    def variables(self, sizes: Sizes) -> Variables:
        yield number("log_decay", self, "log_decay", low=0)
        yield number("rounds_since_decay", self, "rounds_since_decay", low=0)
        yield from within("policy", self.model.variables(sizes))

    @kernel
    def rank(self, user: int, candidates: CandidateSet, k: int, excluded: Ints) -> int:
        """Put the best k candidates that are not excluded into `observations`, and count them."""
        self.visit.user, self.visit.depth = user, k + excluded.size
        self.model.score(self.visit, candidates, self.ranking_rng, self.scores)
        return self.choose(candidates, k, excluded)

    @kernel
    def choose(self, candidates: CandidateSet, k: int, excluded: Ints) -> int:
        """The part of `rank` that follows scoring. No position may be excluded twice."""
        scores = self.scores[: candidates.count]
        for position in excluded:
            scores[position] = EXCLUDED
        count = top_k(scores, k, int(self.ranking_rng.random() * 2.0**53), self.chosen)
        for slot in range(count):
            self.observations.rewards[slot] = 0.0
            if self.explore:
                self._explore(scores, slot, count, candidates.count - excluded.size - slot)
            self.chosen_scores[slot] = scores[self.chosen[slot]]
            scores[self.chosen[slot]] = EXCLUDED
        self.observations.take(candidates, self.chosen, count)
        return count

    @kernel
    def _explore(self, scores: Floats, slot: int, count: int, remaining: int) -> None:
        """With the chance `explore`, put a random item in a slot, and move those it passes down."""
        best = pick = self.chosen[slot]
        if self.ranking_rng.random() < self.explore:
            pick, skips = -1, int(self.ranking_rng.random() * remaining)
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
    def estimate(self, user: int, candidates: CandidateSet) -> None:
        self.visit.user = user
        self.model.estimate(self.visit, candidates, self.scores)

    @kernel
    def read_clicks(self, displayed: int) -> None:
        """Cut the list in `observations`, whose rewards mark its clicks, to what was examined."""
        keep_examined(self.observations, displayed, self.weights)

    @kernel
    def learn(self, user: int) -> None:
        """Learn from `observations`. If there are none, that does not count as a round."""
        if self.observations.count == 0:
            return
        if self.decay_every and not self.observations.is_correction:
            self.rounds_since_decay += 1
            if self.rounds_since_decay >= self.decay_every:
                self.rounds_since_decay = 0
                self.log_decay -= math.log(self.decay_factor)
                self.model.decay(self.decay_factor)
        self.visit.user = user
        self.model.learn(self.visit, self.observations, self.learning_rng)
