import numpy as np
import pytest

from kinrank.kernels import cholesky


def definite(dim, rng):
    root = rng.standard_normal((dim + 2, dim))
    return root.T @ root + np.eye(dim)


def factor_of(matrix):
    lower = np.linalg.cholesky(matrix)
    factor = np.ascontiguousarray((lower / np.diag(lower)).T)
    np.fill_diagonal(factor, np.diag(lower) ** 2)
    return factor


@pytest.mark.parametrize("dim", [1, 2, 7, 20, 33])
def test_factors_agree_with_lapack(dim):
    rng = np.random.default_rng(dim)
    matrix, vector = definite(dim, rng), rng.standard_normal(dim)
    factor = np.triu(matrix)
    cholesky.factorise(factor, 1.0)
    np.testing.assert_allclose(factor, factor_of(matrix), atol=1e-10)

    product = np.zeros((dim, dim))
    cholesky.add_product(factor, 2.0, product)
    np.testing.assert_allclose(product, np.triu(2 * matrix), atol=1e-10)

    solved = vector.copy()
    cholesky.solve(factor, solved)
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, vector), atol=1e-10)

    cholesky.update(factor, vector.copy(), 0.7)
    np.testing.assert_allclose(factor, factor_of(matrix + 0.7 * np.outer(vector, vector)), atol=1e-10)


def test_a_long_run_of_updates_does_not_drift():
    vectors = np.random.default_rng(0).random((100_000, 5))
    factor = np.eye(5)
    for vector in vectors.copy():
        cholesky.update(factor, vector, 1.0)
    np.testing.assert_allclose(factor, factor_of(np.eye(5) + vectors.T @ vectors), rtol=1e-9)
