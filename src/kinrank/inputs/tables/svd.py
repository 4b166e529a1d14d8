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


def default_threshold(table: RatingsTable) -> float:
    """The rating above which an item is liked: 3 for MovieLens, 5 for Jester, else mid-range."""
    if table.layout != "plain":
        return {"movielens": 3.0, "jester": 5.0}[table.layout]
    ratings = table.frame["rating"].to_numpy()
    return float(ratings.min() / 2 + ratings.max() / 2)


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
