"""What users taught stays when `max_users` drops them."""

import pytest
from every import OneTaste, each, play, shelf

import kinrank
from kinrank import C4TS, CascadeLinTS, CascadeLinUCB, CLUBCascade, MixtureTS, Ranker

every_sharer = each(
    [MixtureTS(), C4TS(), CLUBCascade(), CascadeLinUCB(), CascadeLinTS(per_user=True)]
)


@every_sharer
def test_one_off_users_teach_as_much_as_without_a_limit(policy):
    world = OneTaste(8, 0.05)
    limited, unlimited = (
        world.serve(Ranker(world.vectors, policy, seed=0, max_users=most), range(4000))
        for most in (100, None)
    )
    for stranger in (None, "new"):
        assert world.quality(limited, stranger) > 0.95 * world.quality(unlimited, stranger)


@each([MixtureTS(), C4TS(split=0.5), CLUBCascade(split=0.5), CascadeLinTS(per_user=True)])
def test_dropping_users_changes_no_one_elses_estimates(policy):
    ranker = Ranker(shelf(6, 2), policy, seed=0)
    for step in range(480):
        ranker.observe(step % 8, {item: (item + step) % 2 for item in range(6)})
    before = [ranker.predict(user) for user in (6, 7, None)]
    ranker._core.adjust(max_users=2)
    assert ranker.clusters() == {6: 0, 7: 1}
    for user, estimates in zip((6, 7, None), before, strict=True):
        assert ranker.predict(user) == pytest.approx(estimates, abs=1e-9)


def test_forgetting_a_user_spares_what_dropped_users_taught():
    limited, pooled = Ranker(shelf(), C4TS(split=1e6), max_users=2), Ranker(shelf(), C4TS())
    for user in range(20):
        limited.observe(user, {user: user % 2})
        if user != 19:
            pooled.observe(None, {user: user % 2})
    limited.forget_user(19)
    assert limited.predict(18) == pytest.approx(pooled.predict(None), abs=1e-9)


@every_sharer
def test_a_saved_ranker_stays_small_and_goes_on_exactly(policy, tmp_path):
    ranker, sizes = Ranker(shelf(), policy, seed=0, max_users=20, half_life=500), []
    for part in range(2):
        play(ranker, 200 + 1000 * part, seed=part, users=range(500))
        ranker.save(tmp_path / "model")
        sizes.append(sum(v.nbytes for v in ranker._core.state().variables.values()))
    assert sizes[1] < 1.5 * sizes[0]
    loaded = kinrank.load(tmp_path / "model")
    users = [None, *range(40)]
    assert play(loaded, 300, users=users) == play(ranker, 300, users=users)
