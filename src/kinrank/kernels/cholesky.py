"""Cholesky factors without square roots: V = UᵀDU, with U unit upper triangular.

A factor is a (d + 1, d) array: U, and D's diagonal as the last row. A symmetric matrix is the
upper triangle of such an array; what lies below means nothing. d is a multiple of `WIDTH`, and
loops start at the block that holds the diagonal.
"""

import math

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, fill, span
from kinrank.kernels.jit import inlined, kernel
from kinrank.kernels.lanes import WIDTH, load, store, total


def matrices(*counts: int, dim: int) -> Floats:
    """Zeroed room for a matrix or factor, or for an array of them."""
    return np.zeros((*counts, dim + 1, dim))


@inlined
def block_of(index: int) -> int:
    return index & -WIDTH


@inlined
def _add_row(matrix: Floats, row: int, source: Floats, scale: float) -> None:
    dim = source.size
    for i in range(block_of(row), dim, WIDTH):
        store(matrix, row * dim + i, load(matrix, row * dim + i) + scale * load(source, i))


@kernel
def add_outer(matrix: Floats, vector: Floats, weight: float) -> None:
    """Add weight·xxᵀ to a matrix."""
    for j in range(vector.size):
        _add_row(matrix, j, vector, weight * vector[j])


@kernel
def add_outers(matrix: Floats, vectors: Floats, weights: Floats) -> None:
    """`add_outer` for each of several vectors, with a 4 × 4 block at a time in registers."""
    dim = matrix.shape[1]
    for j in range(0, dim, WIDTH):
        for i in range(j, dim, WIDTH):
            at = j * dim + i
            a, b = load(matrix, at), load(matrix, at + dim)
            c, d = load(matrix, at + 2 * dim), load(matrix, at + 3 * dim)
            for n in span(0, len(vectors)):
                lead, part = vectors[n, j:], weights[n] * load(vectors[n], i)
                a, b = a + lead[0] * part, b + lead[1] * part
                c, d = c + lead[2] * part, d + lead[3] * part
            store(matrix, at, a)
            store(matrix, at + dim, b)
            store(matrix, at + 2 * dim, c)
            store(matrix, at + 3 * dim, d)


@kernel
def add_product(factor: Floats, scale: float, matrix: Floats) -> None:
    """Add scale·UᵀDU to a matrix."""
    dim = factor.shape[1]
    for j in range(dim):
        row, pivot = factor[j], scale * factor[dim, j]
        for i in range(j, dim):
            _add_row(matrix, i, row, pivot * row[np.uint64(i)])


@inlined
def add_to_diagonal(matrix: Floats, value: float) -> None:
    for i in range(matrix.shape[1]):
        matrix[i, i] += value


@kernel
def set_diagonal(factor: Floats, value: float) -> None:
    """Write the factor of value·I."""
    fill(factor, 0.0)
    add_to_diagonal(factor, 1.0)
    fill(factor[-1], value)


@kernel
def factorise(matrix: Floats, floor: float) -> None:
    """Replace a positive definite matrix with its factor.

    `floor` is a known lower bound on its eigenvalues. It bounds the pivots too, and so keeps a
    matrix that came from a subtraction definite whatever the rounding.
    """
    dim = matrix.shape[1]
    for j in range(dim):
        row = matrix[j]
        # Below the floor, the true row is lost in rounding, and what stands there would only grow.
        inverse = 1.0 / row[j] if row[j] >= floor * (1 - 1e-9) else 0.0
        matrix[dim, j] = max(row[j], floor)
        for i in range(j + 1, dim):
            _add_row(matrix, i, row, -inverse * row[np.uint64(i)])
        for i in range(block_of(j), dim, WIDTH):
            store(row, i, inverse * load(row, i))
        for i in range(block_of(j), j):
            row[i] = 0.0
        row[j] = 1.0


@kernel
def update(factor: Floats, vector: Floats, weight: float) -> None:
    """Turn the factor of V into that of V + weight·xxᵀ, using up the vector x.

    This is method C1 of Gill, Golub, Murray and Saunders (1974).
    """
    dim = vector.size
    pivots = factor[dim]
    for j in range(dim):
        lead = vector[j]
        pivot = pivots[j] + weight * lead * lead
        ratio = weight / pivot
        gain, weight = ratio * lead, ratio * pivots[j]
        pivots[j] = pivot
        for i in range(block_of(j), dim, WIDTH):
            row = load(factor, j * dim + i)
            rest = load(vector, i) - lead * row
            store(vector, i, rest)
            store(factor, j * dim + i, row + gain * rest)


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Replace b with U⁻ᵀb, four rows at a time."""
    for j in range(0, vector.size, WIDTH):
        a, b, c, d = factor[j, j:], factor[j + 1, j:], factor[j + 2, j:], factor[j + 3, j:]
        x = vector[j:]
        p = x[0]
        q = x[1] = x[1] - p * a[1]
        r = x[2] = x[2] - p * a[2] - q * b[2]
        s = x[3] = x[3] - p * a[3] - q * b[3] - r * c[3]
        for i in range(WIDTH, x.size, WIDTH):
            store(
                x, i, load(x, i) - p * load(a, i) - q * load(b, i) - r * load(c, i) - s * load(d, i)
            )


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Replace b with U⁻¹b, four rows at a time."""
    for j in range(vector.size - WIDTH, -1, -WIDTH):
        a, b, c, d = factor[j, j:], factor[j + 1, j:], factor[j + 2, j:], factor[j + 3, j:]
        x = vector[j:]
        p = q = r = s = 0.0 * load(a, 0)
        for i in range(x.size - WIDTH, 0, -WIDTH):
            known = load(x, i)
            p, q = p + known * load(a, i), q + known * load(b, i)
            r, s = r + known * load(c, i), s + known * load(d, i)
        x[3] -= total(s)
        x[2] -= total(r) + x[3] * c[3]
        x[1] -= total(q) + x[3] * b[3] + x[2] * b[2]
        x[0] -= total(p) + x[3] * a[3] + x[2] * a[2] + x[1] * a[1]


@kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Replace b with V⁻¹b."""
    solve_lower(factor, vector)
    for i in range(vector.size):
        vector[i] /= factor[vector.size, i]
    solve_upper(factor, vector)


@kernel
def draw(factor: Floats, vector: Floats, scale: float, rng: Generator) -> None:
    """Replace b with a draw from N(V⁻¹b, scale²·V⁻¹)."""
    solve_lower(factor, vector)
    pivots = factor[vector.size]
    # Noise added between the two solves gets covariance V⁻¹ without an inverse.
    for i in range(vector.size):
        vector[i] = (vector[i] + scale * math.sqrt(pivots[i]) * rng.standard_normal()) / pivots[i]
    solve_upper(factor, vector)


@kernel
def invert(factor: Floats, inverse: Floats) -> None:
    """Write V⁻¹, both triangles, from the last row up (Takahashi's equations)."""
    dim = factor.shape[1]
    fill(inverse, 0.0)
    for j in range(dim - 1, -1, -1):
        lead, row = factor[j], inverse[j]
        for i in range(block_of(j), dim, WIDTH):
            sums = 0.0 * load(row, i)
            for k in span(j + 1, dim):
                sums -= lead[k] * load(inverse[k], i)
            store(row, i, sums)
        corner = 1 / factor[dim, j]
        for k in span(j + 1, dim):
            corner -= lead[k] * row[k]
            inverse[k, j] = row[k]
        row[j] = corner
