"""How a divided log is cut into intervals, so that their merges do not overshoot."""

import types

import numpy as np
import polars as pl
import pytest

import kinrank
from kinrank import FactorTS, Ranker
from kinrank.core.parallel import schedule
from kinrank.core.parallel.risks import Risks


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


def cuts(frames, parts=8, half_life=None, risks=None):
    """Each interval's rankings and parts."""
    intervals = schedule.intervals(frames, parts, half_life, risks)
    return [(own["first"].sum(), parts) for own, parts in intervals]


def overshoot(risks, rankings):
    return risks.overshoot(risks.sample(rankings))


def after(rankings, fields=(), coordinates_of=lambda _: np.ones(1), half_life=None):
    risks = Risks(fields, coordinates_of, half_life)
    risks.note(risks.sample(rankings))
    return risks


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


@pytest.mark.parametrize(
    ("longest_safe", "later"),
    [
        (150, [(100, 8), (125, 8), (156, 2), (195, 2), (122, 8), (122, 8)]),
        (0, [(100, 2), (125, 2), (156, 2), (195, 2), (122, 2), (122, 2)]),
    ],
)
def test_an_interval_that_would_overshoot_is_halved_or_else_has_two_parts(longest_safe, later):
    risks = types.SimpleNamespace(
        sample=len,
        note=bool,
        sudden_rankings=lambda _: 0,
        overshoot=lambda rankings: 2 if rankings <= longest_safe else 2.1,
    )
    # Half of 156 or of 195 is under the least length. An interval is at most twice the one before.
    assert cuts([frame(1400)], risks=risks)[:7] == [(400, 1), *later]


def test_a_value_that_suddenly_becomes_common_is_learned_undivided_at_first(monkeypatch):
    monkeypatch.setattr(schedule, "SUDDEN_RANKINGS", 50)
    log = pl.concat([frame(625, campaign="none"), frame(1000, campaign="sale")])
    risks = Risks(["campaign"], lambda _: np.ones(1), None)
    # 156 and 195 are over half of the sale's earlier rankings, and so is 244, but 122 is not.
    assert cuts([log], risks=risks)[2:6] == [(125, 8), (156, 1), (195, 1), (122, 8)]


def test_the_shares_of_new_evidence_add_up_over_the_values_of_a_context():
    # With the prior's 1,000 and 3,000 earlier rankings, the next 1,000 are a fifth.
    risks = after(frame(3000, a="x", b="y"), ["a", "b"])
    assert overshoot(risks, frame(1000, a="x", b="y")) == pytest.approx(4 / 5, rel=0.01)
    # A value that has not been seen has only the prior, so they are half of its evidence.
    assert overshoot(risks, frame(1000, a="x", b="new")) == pytest.approx(3 / 5 + 1 / 2, rel=0.01)
    assert overshoot(risks, frame(1000, a="x", b=None)) == pytest.approx(3 / 5, rel=0.01)


def test_evidence_that_has_decayed_no_longer_counts():
    risks = after(frame(4000), half_life=4000)
    assert overshoot(risks, frame(1000)) == pytest.approx(2 * 1000 / (1000 + 2000 + 1000))


@pytest.mark.parametrize(
    ("coordinates", "factor"), [([[1, 1, 1], [-1, -1, -1]], 3), ([[1, 1], [1, -1]], 1)]
)
def test_coordinates_that_move_together_multiply_the_correction(coordinates, factor):
    risks = after(frame(3000, items=(0, 1)), [], lambda item: np.array(coordinates[int(item)]))
    assert overshoot(risks, frame(1000, items=(0, 1))) == pytest.approx(2 / 5 * factor, rel=0.1)


def test_a_log_of_items_that_are_not_in_the_catalogue_can_be_divided():
    log = pl.DataFrame({"ranking_id": range(1000), "item": "b", "position": 1, "clicked": False})
    with pytest.warns(UserWarning, match="not in the catalogue"):
        assert Ranker(["a"], FactorTS()).learn(log, workers=4)["unknown_items"] == 1000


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
def test_many_parts_forecast_as_well_as_one(feature_copies, fields, fields_from, lean, monkeypatch):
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
    assert error(16) < 1.25 * error(1)
