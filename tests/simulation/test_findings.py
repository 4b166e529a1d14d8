import numpy as np
import pytest

from kinrank.simulation.papers.findings import always_lower, compare


def test_runs_are_compared_in_pairs():
    worlds = np.array([100.0, 900, 400, 50])
    assert compare(worlds, worlds + np.array([5, 6, 4, 5])) == -1
    assert compare(worlds + np.array([5, 6, 4, 5]), worlds) == 1
    assert compare(worlds, worlds + np.array([5, -6, 4, 5])) == 0


@pytest.mark.parametrize(
    ("signs", "verdict"),
    [([-1, -1], "holds"), ([-1, 0], "undecided"), ([-1, 0, 1], "does not hold")],
)
def test_a_claim_holds_only_if_it_holds_everywhere(signs, verdict):
    assert always_lower("claim", signs, "settings").verdict == verdict
