import numpy as np
from scipy import stats

from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.simd import load_run, store, totals_of_8
from kinrank.kernels.hashing import uniform_noise_32


@kernel
def write_totals(values, totals):
    store(totals, 0, totals_of_8(load_run(values, 0, 256)))


@kernel
def write_noise(draws):
    for key in range(len(draws)):
        for start in (0, 32):
            store(draws[key], start, uniform_noise_32(key, start))


def test_each_run_of_eight_lanes_is_summed_into_its_own_place():
    values = np.random.default_rng(0).integers(1000, size=256).astype(np.float32)
    write_totals(values, totals := np.zeros(32, np.float32))
    assert totals.tolist() == values.reshape(32, 8).sum(axis=1).tolist()


def test_the_lanes_noise_is_uniform_with_variance_1_and_uncorrelated():
    write_noise(draws := np.zeros((20_000, 64)))
    assert stats.kstest(draws.ravel(), stats.uniform(-(3**0.5), 12**0.5).cdf).pvalue > 0.001
    # The standard error of each entry is at most 0.007.
    np.testing.assert_allclose(np.cov(draws.T), np.eye(64), atol=0.035)
