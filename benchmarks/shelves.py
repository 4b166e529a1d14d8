"""The worlds on which MixtureTS is judged, and a fair grid of rivals for each."""

import os
from pathlib import Path

import numpy as np

import kinrank
from kinrank.simulation.tuning import grid
from kinrank.worlds import Ratings

RIDGES = [0.25, 1, 4, 16, 64]
VARIANCES = [0.003, 0.01, 0.03, 0.1, 0.3]
BONUSES = [0.1, 0.25, 0.5, 1, 2]
SPLITS = [0.125, 0.25, 0.5, 1, 1.5, 2.25]

C4TS = grid(kinrank.C4TS(), ridge=RIDGES, exploration=VARIANCES[:4], split=SPLITS)
CLUB = grid(kinrank.CLUBCascade(), ridge=RIDGES, exploration=BONUSES[:4], split=SPLITS)


def linear(per_user, bounds=True):
    """CascadeLinTS, and with `bounds` CascadeLinUCB too."""
    sampled = grid(kinrank.CascadeLinTS(per_user=per_user), ridge=RIDGES, exploration=VARIANCES)
    optimistic = grid(kinrank.CascadeLinUCB(per_user=per_user), ridge=RIDGES, exploration=BONUSES)
    return sampled + optimistic * bounds


def data(name):
    return Path(os.environ["KINRANK_DATA"], name)


def jester():
    return Ratings(data("jester/jester-data-1.csv"))


def movielens(features=None):
    """Its items have SVD features, their "genres", or "noise"."""
    if features:
        films = kinrank.read_items(data("ml-latest-small/movies.csv"), categories="genres")
        vectors = films.vectors
        if features == "noise":
            vectors = np.random.default_rng(0).standard_normal((len(vectors), 20))
        features = dict(zip(films.ids, vectors, strict=True))
    return Ratings(data("ml-latest-small/ratings.csv"), features=features)
