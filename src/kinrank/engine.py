"""One learner, in numbered users and items. `Ranker`, `Bandit` and the simulator all drive it."""

from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank import checks
from kinrank.clicks import keep_examined
from kinrank.kernels.arrays import Floats, Ints, grown
from kinrank.kernels.items import TILE, Observations, Offer
from kinrank.kernels.jit import kernel
from kinrank.kernels.lanes import WIDTH, padded
from kinrank.kernels.struct import Struct
from kinrank.kernels.topk import EXCLUDED, top_k
from kinrank.policies.base import Model, Policy


def streams(seed: int | None) -> list[Generator]:
    """One random stream for ranking and one for learning, so that neither disturbs the other."""
    if seed is not None:
        checks.whole("seed", seed, 0)
    return np.random.default_rng(seed).spawn(2)


class Engine(Struct):
    model: Model
    draws: Generator
    lessons: Generator
    seen: Observations  # the list just ranked, or the round about to be learned
    scores: Floats  # (items,) by position in the offer
    chosen: Ints  # (items,) the positions just ranked, best first
    chosen_scores: Floats  # (items,)

    @classmethod
    def start(cls, policy: Policy, vectors: Floats, seed: int | None) -> Self:
        if policy._needs_features and vectors.shape[1] == 0:
            raise ValueError(
                f"{type(policy).__name__} needs item features, and these items have none; "
                "give each a vector, or use Thompson()"
            )
        return cls.around(
            policy._start(np.pad(vectors, [(0, 0), (0, -vectors.shape[1] % WIDTH)])),
            vectors.shape,
            seed,
        )

    @classmethod
    def around(cls, model: Model, shape: tuple[int, ...], seed: int | None) -> Self:
        draws, lessons = streams(seed)
        engine = cls(
            model=model,
            draws=draws,
            lessons=lessons,
            seen=Observations.empty(shape[1]),
            scores=np.zeros(0),
            chosen=np.zeros(0, np.int64),
            chosen_scores=np.zeros(0),
        )
        engine.reserve(0, shape[0])
        return engine

    def reserve(self, users: int, items: int) -> None:
        self.model.reserve(users, items)
        for name in ("scores", "chosen", "chosen_scores"):
            setattr(self, name, grown(getattr(self, name), padded(items, TILE)))

    @kernel
    def rank(self, user: int, offer: Offer, k: int, excluded: Ints) -> int:
        """Put the best k of an offer, less the excluded positions, into `seen`, and count them."""
        self.model.score(user, offer, self.draws, self.scores)
        return self.choose(offer, k, excluded)

    @kernel
    def choose(self, offer: Offer, k: int, excluded: Ints) -> int:
        """The part of `rank` that follows scoring."""
        scores = self.scores[: offer.count]
        for position in excluded:
            scores[position] = EXCLUDED
        count = top_k(scores, k, int(self.draws.random() * 2.0**53), self.chosen)
        for slot in range(count):
            self.chosen_scores[slot] = scores[self.chosen[slot]]
            self.seen.rewards[slot] = 0.0
        self.seen.take(offer, self.chosen, count)
        return count

    @kernel
    def estimate(self, user: int, offer: Offer) -> None:
        self.model.estimate(user, offer, self.scores)

    @kernel
    def learn_clicks(self, user: int, displayed: int) -> None:
        """Learn from the list in `seen`, whose rewards mark its clicks."""
        keep_examined(self.seen, displayed)
        self.learn(user)

    @kernel
    def learn(self, user: int) -> None:
        """Learn from the observations in `seen`. Nothing observed is no round."""
        if self.seen.count:
            self.model.learn(user, self.seen, self.lessons)

    @kernel
    def learn_rewards(self, user: int, offer: Offer, count: int) -> None:
        """Learn from the positions in `chosen`, whose rewards are in `seen`."""
        self.seen.take(offer, self.chosen, count)
        self.learn(user)
