"""Errors and intervals over many small logs, beside truths that are known."""

import numpy as np
import pytest
from logs import BEST, BEST_VALUE, TASTES, judged, says, served, uniform

import kinrank


def learning_log(seed, lists, tastes):
    vectors = np.column_stack([TASTES.T, np.ones(6)])
    return served(kinrank.Ranker(vectors, seed=seed, explore=0.2), lists, 2, tastes, seed)


def test_intervals_hold_the_truth_and_are_no_wider_than_they_must_be():
    comparisons = [judged(uniform(500, seed=n), {"it": BEST}, kinrank.compare) for n in range(60)]
    rows = np.array([c.reports["it"].estimates["value", "low", "high"] for c in comparisons])
    values, lows, highs = rows[:, [0, 1, 2, 4, 5]].T  # all but item-in-position IPS
    assert (((lows <= BEST_VALUE) & (highs >= BEST_VALUE)).sum(axis=1) >= 52).all()
    errors = np.sqrt(np.mean((values - BEST_VALUE) ** 2, axis=1))
    assert errors.argmin() == 0
    assert np.mean(highs[0] - lows[0]) == pytest.approx(2 * 1.96 * errors[0], rel=0.25)
    assert sum(says(c, "assumption fails") for c in comparisons) <= 3


@pytest.mark.parametrize("users", [2, 1500])
def test_a_logger_that_learns_neither_biases_the_estimate_nor_fails_the_check(users):
    tastes, target = np.tile(TASTES, (users // 2, 1)), {n: BEST[n % 2] for n in range(users)}
    reports = [judged(learning_log(seed, 6000, tastes), target) for seed in range(6)]
    assert np.mean([report.value for report in reports]) == pytest.approx(BEST_VALUE, abs=0.02)
    assert sum(says(report, "assumption fails") for report in reports) <= 1
