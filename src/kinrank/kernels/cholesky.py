"""Cholesky factors without square roots: V = UᵀDU, with U unit upper triangular.

A factor is one (d, d) array with D on the diagonal and U above it. What lies below is never read.
"""

import math

from numpy.random import Generator

from kinrank.kernels.arrays import Floats, span
from kinrank.kernels.jit import inlined, kernel, summing


@kernel
def factorise(matrix: Floats, floor: float) -> None:
    """Replace a positive definite matrix, given by its upper triangle, with its factor.

    `floor` is a known lower bound on its eigenvalues. It bounds the pivots too, and so keeps a
    matrix that came from a subtraction definite whatever the rounding.
    """
    dim = len(matrix)
    for j in span(0, dim):
        if matrix[j, j] < floor * (1 - 1e-9):
            # The true row is lost in rounding, and what stands there would only grow.
            matrix[j, j] = floor
            for i in span(j + 1, dim):
                matrix[j, i] = 0.0
        inverse = 1.0 / matrix[j, j]
        for i in span(j + 1, dim):
            ratio = matrix[j, i] * inverse
            for k in span(i, dim):
                matrix[i, k] -= ratio * matrix[j, k]
            matrix[j, i] = ratio


@kernel
def add_product(factor: Floats, scale: float, matrix: Floats) -> None:
    """Add scale·UᵀDU to the upper triangle of a matrix."""
    dim = len(factor)
    for j in span(0, dim):
        pivot = scale * factor[j, j]
        matrix[j, j] += pivot
        for i in span(j + 1, dim):
            weight = pivot * factor[j, i]
            matrix[j, i] += weight
            for k in span(i, dim):
                matrix[i, k] += weight * factor[j, k]


@kernel
def update(factor: Floats, vector: Floats, weight: float) -> None:
    """Turn the factor of V into that of V + weight·xxᵀ, using up the vector x.

    This is method C1 of Gill, Golub, Murray and Saunders (1974).
    """
    dim = len(factor)
    for j in span(0, dim):
        lead = vector[j]
        pivot = factor[j, j] + weight * lead * lead
        ratio = weight / pivot
        gain = ratio * lead
        weight = ratio * factor[j, j]
        factor[j, j] = pivot
        for i in span(j + 1, dim):
            rest = vector[i] - lead * factor[j, i]
            vector[i] = rest
            factor[j, i] += gain * rest


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Replace b with U⁻ᵀb."""
    dim = len(factor)
    for j in span(0, dim):
        lead = vector[j]
        for i in span(j + 1, dim):
            vector[i] -= lead * factor[j, i]


@summing
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Replace b with U⁻¹b."""
    dim = len(factor)
    for j in span(0, dim):
        row = dim - 1 - j
        total = 0.0
        for i in span(row + 1, dim):
            total += factor[row, i] * vector[i]
        vector[row] -= total


@kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Replace b with V⁻¹b."""
    solve_lower(factor, vector)
    for i in range(len(factor)):
        vector[i] /= factor[i, i]
    solve_upper(factor, vector)


@kernel
def draw(factor: Floats, vector: Floats, scale: float, rng: Generator) -> None:
    """Replace b with a draw from N(V⁻¹b, scale²·V⁻¹)."""
    solve_lower(factor, vector)
    # Noise added between the two solves gets covariance V⁻¹ without an inverse.
    for i in range(len(factor)):
        vector[i] += scale * math.sqrt(factor[i, i]) * rng.standard_normal()
        vector[i] /= factor[i, i]
    solve_upper(factor, vector)


@inlined
def add_to_diagonal(matrix: Floats, value: float) -> None:
    for i in range(len(matrix)):
        matrix[i, i] += value
