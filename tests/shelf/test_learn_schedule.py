"""How a divided log is cut into intervals, so that their merges do not overshoot."""

import types

import numpy as np
import polars as pl
import pytest

import kinrank
from kinrank import FactorTS, Ranker
from kinrank.core.parallel import schedule
from kinrank.core.parallel.overshoot import Overshoot


@pytest.fixture(autouse=True)
def _short_intervals(monkeypatch):
    monkeypatch.setattr(schedule, "LEAST_RANKINGS", 100)


def frame(lists, rows=1, items=(0,), **context):
    """Checked rows, as the schedule gets them."""
    log = pl.DataFrame(
        {
            "ranking_id": np.arange(lists).repeat(rows),
            "position": np.tile(np.arange(rows) + 1, lists),
            "item": np.resize(items, lists * rows),
            "clicked": False,
        }
    ).with_columns(pl.lit(value).alias(f"context.{name}") for name, value in context.items())
    return pl.concat(kinrank.read_log(log)._for_learning(True)._batches(10**6))


def cuts(frames, parts=8, half_life=None, correction=None):
    """Each interval's rankings and parts. `correction` is a function of an interval's rows."""
    overshoot = correction and types.SimpleNamespace(of=lambda f: correction(len(f)), note=len)
    intervals = schedule.intervals(frames, parts, half_life, overshoot)
    return [(own["first"].sum(), parts) for own, parts in intervals]


@pytest.mark.parametrize("rows", [7, 1000, 10**6])
def test_an_interval_is_a_quarter_of_the_log_before_it_wherever_the_frames_end(rows):
    frames = frame(900, rows=3, items=(0, 1, 2)).iter_slices(rows)
    assert cuts(frames) == [(400, 1), (100, 8), (125, 8), (156, 8), (119, 8)]


def test_an_interval_is_at_most_a_quarter_of_the_half_life():
    assert cuts([frame(800)], half_life=440) == [(400, 1), (100, 8), (110, 8), (110, 8), (80, 8)]
    assert cuts([frame(900)], half_life=399) == [(400, 1), (400, 1), (100, 1)]


def test_an_interval_has_only_whole_rankings_that_fit_in_memory(monkeypatch):
    monkeypatch.setattr(schedule, "PART_ROWS", 400)
    log = frame(700, rows=3, items=(0, 1, 2))
    assert cuts(log.iter_slices(50), parts=2)[:2] == [(266, 1), (266, 1)]
    monkeypatch.setattr(schedule, "PART_ROWS", 1)
    assert cuts(log[:6].iter_slices(1), parts=2) == [(1, 1), (1, 1)]


def test_an_interval_that_would_overshoot_is_halved_or_else_has_two_parts():
    halved = cuts([frame(1400)], correction=lambda rows: rows / 75)
    # A quarter of 625 and of 781 is over 150, and half of that is under the least length.
    assert halved[:5] == [(400, 1), (100, 8), (125, 8), (156, 2), (195, 2)]
    assert halved[5:7] == [(244 // 2, 8), (274 // 2, 8)]
    assert {parts for _, parts in cuts([frame(1400)], 2, correction=lambda _: 1 / 0)} == {1, 2}


def test_the_shares_of_new_evidence_add_up_over_the_values_of_a_context():
    # With the prior's 1,000 and 3,000 earlier rankings, the next 1,000 are a fifth.
    overshoot = Overshoot(["a", "b"], lambda _: np.ones(1), None)
    overshoot.note(frame(3000, a="x", b="y"))
    assert overshoot.of(frame(1000, a="x", b="y")) == pytest.approx(4 / 5, rel=0.01)
    # A value that has not been seen has only the prior, so they are half of its evidence.
    assert overshoot.of(frame(1000, a="x", b="new")) == pytest.approx(3 / 5 + 1 / 2, rel=0.01)
    assert overshoot.of(frame(1000, a="x", b=None)) == pytest.approx(3 / 5, rel=0.01)


def test_evidence_that_has_decayed_no_longer_counts():
    overshoot = Overshoot([], lambda _: np.ones(1), half_life=4000)
    overshoot.note(frame(4000))
    assert overshoot.of(frame(1000)) == pytest.approx(2 * 1000 / (1000 + 2000 + 1000))


@pytest.mark.parametrize(
    ("coordinates", "factor"), [([[1, 1, 1], [-1, -1, -1]], 3), ([[1, 1], [1, -1]], 1)]
)
def test_coordinates_that_move_together_multiply_the_correction(coordinates, factor):
    overshoot = Overshoot([], lambda item: np.array(coordinates[int(item)]), None)
    overshoot.note(frame(3000, items=(0, 1)))
    assert overshoot.of(frame(1000, items=(0, 1))) == pytest.approx(2 / 5 * factor, rel=0.1)


def hard_log(features, fields, fields_from, lean, lists=150_000):
    """Lists of one item, whose appeal depends on the device. Each field repeats the device."""
    rng = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(2 - rng.normal(0, 0.3, (2, 8)) @ features[:, :8].T))
    shares = np.arange(1.0, len(features) + 1) ** -lean
    items = rng.choice(len(features), lists, p=shares / shares.sum())
    devices = rng.integers(2, size=lists)
    clicked = rng.random(lists) < chances[devices, items]
    log = pl.DataFrame({"item": items, "position": 1, "clicked": clicked, "device": devices})
    copy = pl.when(pl.col("ranking_id") >= fields_from * lists).then("device")
    copies = (copy.alias(f"context.f{n}") for n in range(fields))
    log = log.with_row_index("ranking_id").with_columns(copies).drop("device")
    return log, chances, shares / shares.sum()


@pytest.mark.parametrize(
    ("feature_copies", "fields", "fields_from", "lean"),
    [(7, 16, 0, 0), (1, 30, 0, 0), (1, 10, 0.5, 0), (1, 10, 0, 3)],
    ids=["correlated features", "correlated fields", "late fields", "a few items"],
)
def test_many_parts_do_not_diverge(feature_copies, fields, fields_from, lean, monkeypatch):
    monkeypatch.setattr(schedule, "LEAST_RANKINGS", 5000)
    features = np.tile(np.random.default_rng(1).standard_normal((40, 8)), feature_copies)
    log, chances, shares = hard_log(features, fields, fields_from, lean)

    def error(workers):
        ranker = Ranker(features, FactorTS(), seed=0)
        ranker.learn(log, workers=workers)
        contexts = ({f"f{n}": device for n in range(fields)} for device in (0, 1))
        forecasts = [list(ranker.predict(context=context).values()) for context in contexts]
        return (np.abs(forecasts - chances) @ shares).mean()

    # Merges that overshoot have from 4 to 27 times the error of one worker on these logs.
    assert error(16) < 2 * error(1)
