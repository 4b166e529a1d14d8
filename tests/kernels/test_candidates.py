import numpy as np
import pytest

from kinrank.kernels import cholesky
from kinrank.kernels.candidates import TILE, CandidateSet


@pytest.mark.parametrize("items", [1, TILE, 2 * TILE + 3])
@pytest.mark.parametrize("dim", [4, 12])
def test_scores_and_widths_agree_with_numpy_across_tiles(items, dim):
    rng = np.random.default_rng(0)
    vectors, taste = rng.standard_normal((items, dim)), rng.standard_normal(dim)
    matrix = np.eye(dim) + vectors.T @ vectors
    factor, scores = np.vstack([np.triu(matrix), np.zeros(dim)]), np.zeros(3 * TILE)
    cholesky.factorise(factor, 1.0)
    candidates = CandidateSet.of(np.arange(items), vectors)
    candidates.score(taste, scores)
    candidates.add_widths(factor, 3.0, np.zeros((dim, TILE)), scores)
    widths = np.sqrt(((vectors @ np.linalg.inv(matrix)) * vectors).sum(axis=1))
    np.testing.assert_allclose(scores[:items], vectors @ taste + 3 * widths, atol=1e-5)
