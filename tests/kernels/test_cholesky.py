import numpy as np
import pytest

from kinrank.kernels import cholesky


def definite(dim, rng):
    root = rng.standard_normal((dim + 2, dim))
    return root.T @ root + np.eye(dim)


def factor_of(matrix):
    lower = np.linalg.cholesky(matrix)
    return np.vstack([(lower / np.diag(lower)).T, np.diag(lower) ** 2])


@pytest.mark.parametrize("dim", [4, 8, 20, 36])
def test_factors_agree_with_lapack(dim):
    rng = np.random.default_rng(dim)
    matrix, vector = definite(dim, rng), rng.standard_normal(dim)
    factor = np.vstack([np.triu(matrix), np.zeros(dim)])
    cholesky.factorise(factor, 1.0)
    np.testing.assert_allclose(factor, factor_of(matrix), atol=1e-10)

    product = cholesky.matrices(dim=dim)
    cholesky.add_product(factor, 2.0, product)
    cholesky.add_outer(product, vector, 3.0)
    expected = 2 * matrix + 3 * np.outer(vector, vector)
    np.testing.assert_allclose(np.triu(product[:dim]), np.triu(expected), atol=1e-10)

    solved = vector.copy()
    cholesky.solve(factor, solved)
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, vector), atol=1e-10)

    columns = rng.standard_normal((dim, 4))
    solved = columns.copy()
    cholesky.solve_four(factor, solved)
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, columns), atol=1e-10)

    cholesky.update(factor, vector.copy(), 0.7)
    np.testing.assert_allclose(
        factor, factor_of(matrix + 0.7 * np.outer(vector, vector)), atol=1e-10
    )


def test_a_long_run_of_updates_does_not_drift():
    vectors = np.random.default_rng(0).random((100_000, 8))
    factor = cholesky.matrices(dim=8)
    cholesky.set_diagonal(factor, 1.0)
    for vector in vectors.copy():
        cholesky.update(factor, vector, 1.0)
    np.testing.assert_allclose(factor, factor_of(np.eye(8) + vectors.T @ vectors), rtol=1e-9)


def test_the_inverse_is_written_in_full():
    points = np.random.default_rng(0).normal(size=(30, 12))
    factor, inverse = cholesky.matrices(2, dim=12)
    factor[:12] = points.T @ points
    cholesky.factorise(factor, 1e-9)
    cholesky.invert(factor, inverse)
    np.testing.assert_allclose(inverse[:12], np.linalg.inv(points.T @ points), atol=1e-12)
