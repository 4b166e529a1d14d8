"""Item vectors from a truncated SVD of the users × items matrix of likes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from kinrank.inputs.tables.ratings import RatingsTable

MAX_DIM = 1_000
MAX_VALUES = 100_000_000

# Up to this size a dense decomposition takes under a second, and needs no iteration to converge.
_DENSE_SIDE = 1_000
# The tops of the usual scales of ratings.
_MOST_STARS, _MOST_POINTS = 10, 100


def default_threshold(table: RatingsTable) -> float:
    """The rating above which an item is liked: 3 for MovieLens, 5 for Jester, else mid-range."""
    ratings = table.frame["rating"].to_numpy()
    if _look_like_counts(ratings):
        raise ValueError(
            f"The ratings run from {ratings.min():,.10g} to {ratings.max():,.10g}, and half are at "
            f"most {np.median(ratings):,.10g}, so they look like counts, such as plays, and not "
            "like stars. Say threshold=0 (--threshold 0) to take every count as a like, or give "
            "the number that a like must exceed."
        )
    middle = float(ratings.min() / 2 + ratings.max() / 2)
    return {"movielens": 3.0, "jester": 5.0}.get(table.layout, middle)


def _look_like_counts(ratings: NDArray[np.float64]) -> bool:
    """Counts crowd the bottom of a long range, so its middle would leave hardly any likes."""
    if not ratings.size or ratings.min() < 0 or ratings.max() <= _MOST_STARS:
        return False
    share = 0.25 if ratings.max() <= _MOST_POINTS else 0.5
    return bool(np.median(ratings) < ratings.min() + share * np.ptp(ratings))


def check_dim(dim: object) -> None:
    if isinstance(dim, bool) or not isinstance(dim, int | np.integer) or not 1 <= dim <= MAX_DIM:
        raise ValueError(f"dim must be a whole number from 1 to {MAX_DIM:,}, not {dim!r}.")


def item_vectors(likes: Any, dim: int) -> NDArray[np.float64]:
    """V·Σ of the rank-`dim` SVD of the sparse (users, items) `likes`, with longest row 1.

    The result has the shape (items, dim). Columns beyond the matrix's rank are zero, and each
    other column's largest entry is positive.
    """
    check_dim(dim)
    matrix = sparse.csr_array(likes, dtype=np.float64)
    users, items = matrix.shape
    if not matrix.count_nonzero():
        raise ValueError("There are no likes to compute features from. Lower the threshold.")
    if items * dim > MAX_VALUES:
        raise ValueError(
            f"{items:,} items with dim={dim} exceed the limit of {MAX_VALUES:,} values. Lower dim."
        )
    if items <= users:
        squares, right = _leading_eigenpairs(matrix, dim)
        scaled = right * np.sqrt(squares)
    else:
        scaled = matrix.T @ _leading_eigenpairs(matrix.T, dim)[1]  # AᵀU = VΣ
    # Rounding would otherwise choose between entries of equal size and opposite sign.
    largest = np.abs(scaled).round(9).argmax(axis=0)
    scaled *= np.sign(scaled[largest, np.arange(scaled.shape[1])])
    vectors = np.zeros((items, dim))
    vectors[:, : scaled.shape[1]] = scaled / np.linalg.norm(scaled, axis=1).max()
    return vectors


def _leading_eigenpairs(tall: Any, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Up to `count` nonzero eigenvalues of tallᵀ·tall, largest first, and their vectors."""
    side = tall.shape[1]
    if side <= max(_DENSE_SIDE, 2 * count):
        values, vectors = np.linalg.eigh((tall.T @ tall).toarray())
    else:
        gram = LinearOperator((side, side), lambda x: tall.T @ (tall @ x), dtype=np.float64)
        values, vectors = eigsh(gram, count, rng=0)
    order = np.argsort(-values, kind="stable")[:count]
    order = order[values[order] > 1e-12 * values.max()]
    return values[order], vectors[:, order]
