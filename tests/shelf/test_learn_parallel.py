"""Learning a log on several threads. The cluster's tests are with those of `simulate`."""

import signal
import threading

import numpy as np
import polars as pl
import pytest
from every import each, shelf
from logs import open_traffic, written_in_parts

import kinrank
from kinrank import FactorTS, Popular, Ranker, Thompson
from kinrank.core.parallel import interval, schedule
from kinrank.inputs.formats import parquet
from kinrank.policies import keyed_table

ITEMS = 30


@pytest.fixture(autouse=True)
def _short_intervals(monkeypatch):
    monkeypatch.setattr(schedule, "LEAST_RANKINGS", 50)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 1000)


def learned(log, policy, workers, **settings):
    ranker = Ranker(shelf(ITEMS), policy, seed=0, **settings)
    ranker.learn(log, workers=workers)
    return ranker


def histories(ranker):
    history, users = ranker._core._engine.visit.history, ranker._core._users
    return {u: np.array(history.marks_of(users.find(u))).tolist() for u in users.known()}


def forecasts(ranker, users=(None,)):
    contexts = (
        [{"page": page} for page in ("home", "cart")] if ranker._core.uses_context else [None]
    )
    return np.array([list(ranker.predict(u, context=c).values()) for u in users for c in contexts])


@each([Thompson(), Popular(by="page")])
@pytest.mark.parametrize("half_life", [None, 700])
def test_counts_merge_exactly_and_so_does_all_that_is_kept_beside_them(policy, half_life):
    log = open_traffic(3000, ITEMS).with_columns(earned=pl.col("clicked") * pl.col("item") * 1.5)
    log = log if policy._uses_context else log.drop("context.page")
    log = log.with_columns(item=pl.col("item").replace(7, 99))
    one, many = (
        Ranker(range(ITEMS), policy, half_life=half_life, hide_clicked=True) for _ in range(2)
    )
    # The second log finds its users known.
    for _ in range(2):
        assert many.learn(log, workers=3) == one.learn(log)
    np.testing.assert_allclose(forecasts(many), forecasts(one), rtol=1e-10)
    assert list(histories(many).items()) == list(histories(one).items())
    ours, theirs = many._core.state(), one._core.state()
    np.testing.assert_allclose(ours.earnings, theirs.earnings, rtol=1e-10)
    np.testing.assert_array_equal(ours.fingerprints.sample, theirs.fingerprints.sample)
    assert ours.variables["log_decay"] == theirs.variables["log_decay"]


@pytest.mark.parametrize(("workers", "half_life"), [(2, None), (8, None), (3, 2000)])
def test_factor_ts_learns_nearly_what_one_worker_does(workers, half_life):
    log = open_traffic(8000, ITEMS).with_columns(base_rank=pl.col("item") + 1)
    one, many = (learned(log, FactorTS(), n, half_life=half_life) for n in (1, workers))
    users = [None, *list(one.clusters())[::50]]
    errors = np.abs(np.log(forecasts(many, users) / forecasts(one, users)))
    assert 0 < errors.mean() < 0.1 * np.log(forecasts(one, users)).std()
    assert histories(many) == histories(one)


def test_a_users_taste_is_carried_from_one_interval_to_the_next():
    rng = np.random.default_rng(0)
    users, items = rng.integers(6, size=3000), rng.integers(2, size=3000)
    log = pl.DataFrame({"user": users, "item": items, "position": 1, "clicked": users % 2 == items})
    ranker = Ranker(np.eye(2), FactorTS())
    ranker.learn(log.with_row_index("ranking_id"), workers=4)
    assert all(ranker.predict(user)[user % 2] > 0.9 for user in range(6))


def test_an_item_that_stops_being_clicked_falls_to_its_mean_rate_and_no_further():
    # Item 0 has 40 clicks in 200 exposures, and then none in the 3,000 of one interval.
    rng, early, between, late = np.random.default_rng(0), 200, 19_000, 3000
    items = np.concatenate([[0] * early, rng.integers(1, ITEMS, size=between), [0] * late])
    clicked = np.concatenate(
        [np.arange(early) % 5 == 0, rng.random(between) < 0.05, [False] * late]
    )
    log = pl.DataFrame({"item": items, "position": 1, "clicked": clicked})
    ranker = Ranker(range(ITEMS), FactorTS())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "LEAST_RANKINGS", int((early + between) * schedule.SHARE))
        ranker.learn(log.with_row_index("ranking_id"), workers=8)
    assert ranker.predict()[0] == pytest.approx(40 / 3200, rel=0.4)


def test_the_same_users_stay_under_max_users(tmp_path):
    log = open_traffic(2000, ITEMS)
    one, many = (learned(log, FactorTS(), workers, max_users=40) for workers in (1, 3))
    assert many.clusters() == one.clusters()
    assert histories(many) == histories(one)
    many.save(tmp_path / "model")
    assert histories(kinrank.load(tmp_path / "model")) == histories(one)


def test_full_tables_of_context_stay_valid(monkeypatch, tmp_path):
    monkeypatch.setattr(keyed_table, "PAIR_ROWS", 16)
    pages = (pl.col("ranking_id") * 7 % 11).alias("context.page")
    log = open_traffic(3000, ITEMS).with_columns(pages)
    for policy in (Popular(by="page"), FactorTS()):
        learned(log, policy, 4).save(tmp_path / "model")
        chances = kinrank.load(tmp_path / "model").predict(context={"page": 3}).values()
        assert all(0 < chance < 0.6 for chance in chances)


def test_the_model_depends_on_neither_the_rows_order_nor_their_files(tmp_path):
    log = open_traffic(3000, ITEMS)
    sources = log, log.sample(fraction=1, shuffle=True, seed=0), written_in_parts(log, tmp_path)
    states = [learned(source, FactorTS(), 3)._core.state().variables for source in sources]
    for state in states[1:]:
        np.testing.assert_equal(state, states[0])


def test_a_bad_cell_in_a_late_file_is_named_and_nothing_is_learned(tmp_path):
    log = open_traffic(3000, ITEMS)
    log[8000, "position"] = -1
    ranker = Ranker(shelf(ITEMS), FactorTS())
    with pytest.raises(ValueError, match=r"row 1 of part-8\.parquet, column 'position'"):
        ranker.learn(written_in_parts(log, tmp_path), workers=2)
    assert not ranker.clusters()


def test_what_one_file_shows_of_a_column_holds_for_all_of_them(tmp_path):
    log = open_traffic(3000, ITEMS).with_columns(pl.col("position") - 1, base_rank=1)
    log[[4000, 8000], "base_rank"] = 0
    with pytest.warns(UserWarning, match="base_rank is left out.*part-4") as warned:
        ranker = learned(written_in_parts(log, tmp_path), FactorTS(), 2)
    assert len(warned) == 1
    expected = learned(open_traffic(3000, ITEMS), FactorTS(), 2)
    np.testing.assert_array_equal(forecasts(ranker), forecasts(expected))


@pytest.mark.parametrize("fault", [MemoryError, KeyboardInterrupt])
def test_a_failure_leaves_the_intervals_that_were_whole(fault, monkeypatch):
    log, calls, learn_part = open_traffic(2000, ITEMS), [], interval.learn_part
    main = threading.get_ident()

    def failing(part):
        calls.append(part)
        if len(calls) == 6 and fault is MemoryError:
            raise MemoryError
        if len(calls) == 6:
            signal.pthread_kill(main, signal.SIGINT)
        return learn_part(part)

    monkeypatch.setattr(interval, "learn_part", failing)
    ranker = Ranker(shelf(ITEMS), FactorTS(), seed=0)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(fault):
        ranker.learn(log, workers=2)
    signal.signal(signal.SIGINT, earlier)
    monkeypatch.setattr(interval, "learn_part", learn_part)
    clicks = log.filter("clicked")["ranking_id"]
    last = clicks[ranker._core.state().fingerprints.clicked_lists - 1]
    ends = np.cumsum(
        [len(frame) for frame, _ in schedule.intervals(kinrank.read_log(log).batches(), 2, None)]
    )
    whole = learned(log[: ends[ends > 3 * last][0]], FactorTS(), 2)
    np.testing.assert_equal(ranker._core.state().variables, whole._core.state().variables)
    assert ranker.clusters() == whole.clusters()


@each([kinrank.MixtureTS(), kinrank.C4TS(), kinrank.CascadeLinUCB()])
def test_a_policy_that_cannot_merge_says_so(policy):
    ranker = Ranker(shelf(ITEMS), policy)
    for arguments in ({"workers": 2}, {"client": "tcp://127.0.0.1:1"}):
        with pytest.raises(ValueError, match="cannot learn on several workers; FactorTS"):
            ranker.learn(open_traffic(10, ITEMS), **arguments)
    assert not ranker.clusters()


@pytest.mark.parametrize("workers", [0, 1.5, True, None, 10**6])
def test_workers_must_be_a_count(workers):
    with pytest.raises(ValueError, match="workers must be a whole number from 1 to 1,024"):
        Ranker(["a"]).learn(open_traffic(10, ITEMS), workers=workers)
