"""Cholesky factors without square roots: V = UᵀDU, with U unit upper triangular.

A factor is a (d + 1, d) array: U, and D's diagonal as the last row. A symmetric matrix is the
upper triangle of such an array; what lies below means nothing. d is a multiple of `WIDTH`, and
loops start at the block that holds the diagonal.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Floats, aligned_zeros, fill, span
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.memory import tail
from kinrank.kernels.compiler.simd import WIDTH, gather, lane, load, square_roots, store, total


def matrices(*counts: int, dim: int) -> Floats:
    """Zeroed room for a matrix or factor, or for an array of them."""
    return aligned_zeros((*counts, dim + 1, dim))


@inlined
def block_of(index: int) -> int:
    return index & -WIDTH


@inlined
def _corner(matrix: Floats, j: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Rows j to j + 3, from column j on."""
    at, one = np.uint64(j), np.uint64(1)
    a, b, c, d = matrix[at], matrix[at + one], matrix[at + one + one], matrix[at + one + one + one]
    return tail(a, j), tail(b, j), tail(c, j), tail(d, j)


@inlined
def _load_block(matrix: Floats, at: int) -> tuple[Any, Any, Any, Any]:
    dim = matrix.shape[1]
    a, b = load(matrix, at), load(matrix, at + dim)
    return a, b, load(matrix, at + 2 * dim), load(matrix, at + 3 * dim)


@inlined
def _store_block(matrix: Floats, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    dim = matrix.shape[1]
    store(matrix, at, a)
    store(matrix, at + dim, b)
    store(matrix, at + 2 * dim, c)
    store(matrix, at + 3 * dim, d)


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
            a, b, c, d = _load_block(matrix, j * dim + i)
            for n in span(0, len(vectors)):
                lead, part = tail(vectors[n], j), weights[n] * load(vectors[n], i)
                a, b = a + lead[0] * part, b + lead[1] * part
                c, d = c + lead[2] * part, d + lead[3] * part
            _store_block(matrix, j * dim + i, a, b, c, d)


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
    for j in range(0, dim, WIDTH):
        _subtract_rows_above(matrix, j)
        _eliminate(matrix, j, floor)


@inlined
def _subtract_rows_above(matrix: Floats, j: int) -> None:
    """Bring rows j to j + 3 up to date, with a 4 × 4 block at a time in registers."""
    dim = matrix.shape[1]
    pivots = matrix[dim]
    for i in range(j, dim if j else 0, WIDTH):
        a, b, c, d = _load_block(matrix, j * dim + i)
        for above in span(0, j):
            row = matrix[above]
            lead, part = tail(row, j), pivots[above] * load(row, i)
            a, b = a - lead[0] * part, b - lead[1] * part
            c, d = c - lead[2] * part, d - lead[3] * part
        _store_block(matrix, j * dim + i, a, b, c, d)


@inlined
def _eliminate(matrix: Floats, j: int, floor: float) -> None:
    """Finish rows j to j + 3, from the factor of their 4 × 4 corner."""
    dim = matrix.shape[1]
    p, q, r, s = _corner(matrix, j)
    pivots = tail(matrix[dim], j)
    pivots[0], by_p = _pivot(p[0], floor)
    pq, pr, ps = by_p * p[1], by_p * p[2], by_p * p[3]
    pivots[1], by_q = _pivot(q[1] - pq * p[1], floor)
    q2, q3 = q[2] - pq * p[2], q[3] - pq * p[3]
    qr, qs = by_q * q2, by_q * q3
    pivots[2], by_r = _pivot(r[2] - pr * p[2] - qr * q2, floor)
    r3 = r[3] - pr * p[3] - qr * q3
    rs = by_r * r3
    pivots[3], by_s = _pivot(s[3] - ps * p[3] - qs * q3 - rs * r3, floor)
    p[0], p[1], p[2], p[3] = 1.0, pq, pr, ps
    q[0], q[1], q[2], q[3] = 0.0, 1.0, qr, qs
    r[0], r[1], r[2], r[3] = 0.0, 0.0, 1.0, rs
    s[0], s[1], s[2], s[3] = 0.0, 0.0, 0.0, 1.0
    for i in range(j + WIDTH, dim, WIDTH):
        a, b, c, d = _load_block(matrix, j * dim + i)
        b = b - pq * a
        c = c - pr * a - qr * b
        d = d - ps * a - qs * b - rs * c
        _store_block(matrix, j * dim + i, by_p * a, by_q * b, by_r * c, by_s * d)


@inlined
def _pivot(value: float, floor: float) -> tuple[float, float]:
    """A pivot, and what its row is multiplied by."""
    # Below the floor, the true row is lost in rounding, and what stands there would only grow.
    return max(value, floor), 1.0 / value if value >= floor * (1 - 1e-9) else 0.0


@kernel
def update(factor: Floats, vector: Floats, weight: float) -> None:
    """Turn the factor of V into that of V + weight·xxᵀ, using up the vector x.

    This is method C1 of Gill, Golub, Murray and Saunders (1974), four rows at a time. Its running
    weight is kept as a sum, `growth`, so that no division has to wait for another.
    """
    dim, growth = vector.size, 1.0
    for j in range(0, dim, WIDTH):
        a, b, c, d = _corner(factor, j)
        x, pivots = tail(vector, j), tail(factor[dim], j)
        p = x[0]
        q = x[1] - p * a[1]
        r = x[2] - p * a[2] - q * b[2]
        s = x[3] - p * a[3] - q * b[3] - r * c[3]
        leads, old = gather(p, q, r, s), load(pivots, 0)
        steps = weight * leads / old
        first = growth + p * lane(steps, 0)
        second = first + q * lane(steps, 1)
        third = second + r * lane(steps, 2)
        before, growth = gather(growth, first, second, third), third + s * lane(steps, 3)
        after = gather(first, second, third, growth)
        store(pivots, 0, old * after / before)
        gains = steps / after
        for i in range(0, x.size, WIDTH):
            rest = _update_row(a, i, load(x, i), p, lane(gains, 0))
            rest = _update_row(b, i, rest, q, lane(gains, 1))
            rest = _update_row(c, i, rest, r, lane(gains, 2))
            store(x, i, _update_row(d, i, rest, s, lane(gains, 3)))


@inlined
def _update_row(row: Floats, at: int, rest: Any, lead: float, gain: float) -> Any:
    old = load(row, at)
    rest = rest - lead * old
    store(row, at, old + gain * rest)
    return rest


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Replace b with U⁻ᵀb, four rows at a time."""
    for j in range(0, vector.size, WIDTH):
        a, b, c, d = _corner(factor, j)
        x = tail(vector, j)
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
        a, b, c, d = _corner(factor, j)
        x = tail(vector, j)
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
    for i in range(0, vector.size, WIDTH):
        store(vector, i, load(vector, i) / load(factor[vector.size], i))
    solve_upper(factor, vector)


@kernel
def solve_four(factor: Floats, columns: Floats) -> None:
    """`solve` for the columns of a (d, 4) array, in little more than the time of one."""
    dim = factor.shape[1]
    for j in range(0, dim, WIDTH):
        at = j * WIDTH
        p, q, r, s = _load_block(columns, at)
        for above in span(0, j):
            row, known = tail(factor[above], j), load(columns[above], 0)
            p, q = p - row[0] * known, q - row[1] * known
            r, s = r - row[2] * known, s - row[3] * known
        a, b, c, _ = _corner(factor, j)
        q = q - a[1] * p
        r = r - a[2] * p - b[2] * q
        _store_block(columns, at, p, q, r, s - a[3] * p - b[3] * q - c[3] * r)
    for j in range(dim - WIDTH, -1, -WIDTH):
        a, b, c, d = _corner(factor, j)
        at, by = j * WIDTH, 1.0 / load(factor[dim], j)
        p, q, r, s = _load_block(columns, at)
        p, q, r, s = lane(by, 0) * p, lane(by, 1) * q, lane(by, 2) * r, lane(by, 3) * s
        for below in range(a.size - 1, WIDTH - 1, -1):
            i, known = np.uint64(below), load(columns, at + below * WIDTH)
            p, q, r, s = p - a[i] * known, q - b[i] * known, r - c[i] * known, s - d[i] * known
        r = r - c[3] * s
        q = q - b[3] * s - b[2] * r
        _store_block(columns, at, p - a[3] * s - a[2] * r - a[1] * q, q, r, s)


@kernel
def draw(factor: Floats, vector: Floats, scale: float, rng: Generator) -> None:
    """Replace b with a draw from N(V⁻¹b, scale²·V⁻¹)."""
    solve_lower(factor, vector)
    finish_draw(factor, vector, scale, rng)


@kernel
def finish_draw(factor: Floats, vector: Floats, scale: float, rng: Generator) -> None:
    """What `draw` does after `solve_lower`, which b = 0 does not need."""
    pivots = factor[vector.size]
    # Noise added between the two solves gets covariance V⁻¹ without an inverse.
    for i in range(0, vector.size, WIDTH):
        a, b = rng.standard_normal(), rng.standard_normal()
        noise, own = gather(a, b, rng.standard_normal(), rng.standard_normal()), load(pivots, i)
        store(vector, i, (load(vector, i) + scale * square_roots(own) * noise) / own)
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
