import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kinrank.kernels.topk import top_k

SCORES = st.lists(st.sampled_from([-math.inf, math.inf, 0.0]) | st.floats(-5, 5), max_size=120)


@given(SCORES, st.integers(1, 130), st.integers(0, 2**53))
def test_top_k_agrees_with_sorting(scores, k, salt):
    best = np.zeros(k, np.int64)
    chosen = best[: top_k(np.array(scores), k, salt, best)].tolist()
    expected = sorted((s for s in scores if s > -math.inf), reverse=True)[:k]
    assert [scores[i] for i in chosen] == expected
    assert len(set(chosen)) == len(chosen)
