"""`Popular`, on cases worked by hand."""

import numpy as np
import pytest

from kinrank import Popular, Ranker


def taught(policy):
    """In all, a has 6 clicks in 20 exposures, b has 3 in 20, and the shelf's rate is 10 / 50."""
    ranker = Ranker(["a", "b", "c"], policy, seed=0)
    for step in range(10):
        ranker.observe(None, {"a": int(step < 6), "b": 0}, context={"page": "home", "x": step})
        ranker.observe("ann", {"a": 0, "b": int(step < 3)}, context={"Page": "cart"})
    return ranker


def test_rates_are_shrunk_toward_the_shelfs():
    with pytest.warns(UserWarning, match="cannot use context"):
        ranker = taught(Popular())
    # The prior is 2 clicks in 10 exposures.
    assert ranker.predict("ann") == pytest.approx({"a": 8 / 30, "b": 5 / 30, "c": 0.2})


def test_a_segments_rates_are_shrunk_toward_the_items():
    ranker = taught(Popular(by="page"))
    # The prior is 32 clicks, in 120 exposures for a, and in 192 for b.
    home, cart = (ranker.predict(context={"page": page}) for page in ("home", "cart"))
    assert home == pytest.approx({"a": 38 / 130, "b": 32 / 202, "c": 0.2})
    assert cart == pytest.approx({"a": 32 / 130, "b": 35 / 202, "c": 0.2})
    assert ranker.predict(context={"page": "new", "x": 1}) == ranker.predict()


def test_the_noise_is_in_standard_errors():
    ranker = taught(Popular(by="page", exploration=0.5))
    scores = [ranker.rank(candidates=["a"]).scores[0] for _ in range(3000)]
    assert np.std(scores) == pytest.approx(0.5 * (8 / 30 / 30) ** 0.5, rel=0.05)


def test_the_rankers_limit_on_repeats_comes_before_the_policys():
    def lists(**limit):
        ranker = Ranker(["a", "b"], Popular(exploration=0, max_repeats=1), **limit)
        for _ in range(20):
            ranker.observe(None, {"a": 1, "b": 0})
        ranker.observe("ann", {"a": 0})
        return ranker.rank("ann").items

    assert (lists(), lists(max_repeats=2)) == (("b", "a"), ("a", "b"))
