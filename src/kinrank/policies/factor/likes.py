"""Summarises a matrix of likes as each item's popularity, and a vector for each item and user.

The vectors come from correspondence analysis: the leading singular vectors of the likes'
standardised departures from what popularity alone predicts. The product of two items' vectors then
approximates the logarithm of their lift, which is how much likelier one is to be liked by those who
like the other. That is also what the product means in FactorTS.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kinrank.kernels.arrays import Floats
from kinrank.policies.factor.profiles import VECTOR_LENGTH

ITERATIONS = 16  # of subspace iteration, with twice as many vectors as are kept
PRIOR_LIKES = 10  # an item with this many has its vector halved, since a few likes are mostly noise
# Every item's count gains this share of the mean count. Likes are biased by what was shown, so the
# least liked items must stay within the reach of exploration.
POPULARITY_FLOOR = 0.1
MOST_LIKES = 50  # a user's past weighs no more than so many likes, so that their clicks still tell


class LikeFactors(NamedTuple):
    """The vectors' scale is that at which users' vectors have a prior variance of 1."""

    log_popularities: Floats  # (items,) against the item of a typical like
    like_counts: Floats  # (items,)
    item_vectors: Floats  # (items, VECTOR_LENGTH)
    user_precisions: Floats  # (users, VECTOR_LENGTH)
    user_informations: Floats  # (users, VECTOR_LENGTH)


def factorise(likes: Any, advance: Callable[[], None]) -> LikeFactors:
    """`likes` is a sparse (users, items) array of ones, in which every user likes something."""
    by_user, by_item = likes.sum(axis=1)[:, None], likes.sum(axis=0)[:, None]
    shares, item_scales = by_item / by_item.sum(), 1 / np.sqrt(by_item + PRIOR_LIKES)

    def gram_times(basis: Floats) -> Floats:
        scaled = item_scales * basis
        user_means = likes @ scaled / by_user - shares.T @ scaled
        return np.asarray(item_scales * (likes.T @ user_means))

    basis = np.random.default_rng(0).standard_normal((len(by_item), 2 * VECTOR_LENGTH))
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(gram_times(basis)).Q
        advance()
    variances, rotation = np.linalg.eigh(basis.T @ gram_times(basis))
    axes = (basis @ rotation * np.sqrt(variances.clip(0)))[:, ::-1][:, :VECTOR_LENGTH]
    vectors = np.zeros((len(by_item), VECTOR_LENGTH))
    vectors[:, : axes.shape[1]] = axes * item_scales * np.sqrt(by_item.sum())

    centred, weights = vectors - shares.T @ vectors, np.minimum(1, MOST_LIKES / by_user)
    logs = np.log(by_item + POPULARITY_FLOOR * by_item[by_item > 0].mean())
    return LikeFactors(
        log_popularities=(logs - shares.T @ logs)[:, 0],
        like_counts=by_item[:, 0],
        item_vectors=vectors,
        user_precisions=weights * by_user * (shares.T @ centred**2),
        user_informations=weights * (likes @ centred),
    )
