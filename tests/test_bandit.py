import pytest
from every import every_policy, shelf

from kinrank import Bandit, Ranker


def test_clusters_may_be_unequal_overlapping_and_incomplete():
    bandit = Bandit(range(6), clusters=[[0, 1, 2], [2, "3"]])
    assert [bandit.reveals(arm) for arm in (0, 2, 3, 5)] == [(0, 1, 2), (0, 1, 2, 3), (2, 3), (5,)]


@every_policy
def test_a_bandit_is_a_ranker_with_lists_of_one(policy):
    bandit = Bandit(shelf(6), policy, clusters=[[0, 1, 2], [3, 4]], seed=4)
    ranker = Ranker(shelf(6), policy, seed=4)
    for _ in range(50):
        arm = bandit.select()
        assert ranker.rank(k=1).items == (arm,)
        rewards = {mate: mate / 5 for mate in bandit.reveals(arm)}
        bandit.update(rewards)
        ranker.observe(None, rewards)


@pytest.mark.parametrize(
    ("clusters", "cause"),
    [([["a", "z"]], "unknown item 'z'"), (["a", "b"], "list of lists"), (2, "list of lists")],
)
def test_bad_clusters_name_the_cause(clusters, cause):
    with pytest.raises(ValueError, match=cause):
        Bandit(["a", "b"], clusters=clusters)
