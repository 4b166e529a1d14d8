import math

import pytest

from kinrank import bounds

MEANS = [0.9, 0.7, 0.5, 0.4]


def kl(p, q):
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))


def test_theorem_1_with_bandit_feedback_is_auers_bound():
    expected = sum(8 * math.log(1000) / gap + 4 * gap for gap in (0.2, 0.4, 0.5))
    assert bounds.ucb1(MEANS, 1000) == pytest.approx(expected)


def test_theorem_1_with_full_feedback_is_equation_11():
    expected = 0.5 * 8 * math.log(1000) / 0.2**2 + 4 * 3 * 0.5
    assert bounds.ucb1(MEANS, [1, 1000], [range(4)]) == pytest.approx([6, expected])


def test_theorem_2_takes_each_clusters_widest_gap_and_closest_arm():
    expected = (0.2 / kl(0.7, 0.9) + 0.5 / kl(0.5, 0.9)) * math.log(50)
    assert bounds.thompson(MEANS, 50, [[0, 1], [2, 3]]) == pytest.approx(expected)


def test_arms_with_no_gap_cost_nothing():
    assert bounds.ucb1([0.5, 0.5], 100) == bounds.thompson([0.5, 0.5], 100) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([2], 9), "each of means must be a number from 0 to 1, not 2"),
        (([], 9), "means is empty"),
        ((MEANS, 0), "rounds must be at least 1, not 0"),
        ((MEANS, 9, [[0, 1], [1]]), "clusters that do not overlap"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        bounds.ucb1(*arguments)
