"""FactorTS's short cuts in scoring give what the plain way gives, and leave no trace."""

import copy

import numpy as np
import pytest

from kinrank import FactorTS, Ranker

ITEMS = 100


def play(ranker, rounds, seed, pages):
    """Visitors click the items whose number ends as their page's does."""
    rng, rankings = np.random.default_rng(seed), []
    for user, page in rng.integers([20, pages], size=(rounds, 2)).tolist():
        ranking = ranker.rank(user, context={"page": f"page {page}", "odd": page % 2})
        ranker.feedback(ranking, [item for item in ranking.items if item % 10 == page % 10])
        rankings.append((ranking.items, ranking.scores))
    return rankings


def start(**settings):
    return Ranker(np.random.default_rng(0).normal(size=(ITEMS, 5)), FactorTS(), seed=0, **settings)


@pytest.fixture(params=["roomy", "crowded"])
def pages(request, monkeypatch):
    """Where it is crowded, the table keeps evicting pairs, and the directory values."""
    if request.param == "roomy":
        return 4
    monkeypatch.setattr("kinrank.policies.keyed_table.PAIR_ROWS", 64)
    monkeypatch.setattr("kinrank.policies.factor.directory.MOST_VALUES", 8)
    return 12


@pytest.mark.parametrize("removed", [[], [3, 40, 41]])
def test_an_item_scores_the_same_alone_as_in_the_catalogue(pages, removed):
    ranker = start()
    play(ranker, 300, 1, pages)
    ranker.remove_items(removed)
    items = list(ranker.predict())
    for page in range(4):
        context = {"page": f"page {page}", "odd": page % 2}
        together = ranker.record(page, items, context=context).scores
        alone = [ranker.record(page, [item], context=context).scores[0] for item in items]
        assert together == pytest.approx(alone, abs=1e-5)


def test_a_copy_that_has_listed_no_values_yet_goes_on_exactly_alike(pages):
    ranker = start()
    for seed in range(5):
        play(ranker, 60, seed, pages)
        twin = copy.deepcopy(ranker)
        assert play(twin, 60, seed, pages) == play(ranker, 60, seed, pages)


def test_a_context_with_more_values_than_the_directory_holds_is_scored_whole(monkeypatch):
    roomy = start()
    monkeypatch.setattr("kinrank.policies.factor.directory.MOST_VALUES", 8)
    crowded, context = start(), {"basket": [f"item {i}" for i in range(30)]}
    for _ in range(20):
        rankings = [ranker.rank("ann", context=context) for ranker in (roomy, crowded)]
        assert rankings[0].items == rankings[1].items
        assert rankings[0].scores == pytest.approx(rankings[1].scores, abs=1e-6)
        for ranker, ranking in zip((roomy, crowded), rankings, strict=True):
            ranker.feedback(ranking, ranking.items[2])


def test_clicked_items_stay_hidden_after_a_removal_has_moved_them():
    ranker = Ranker(range(10), FactorTS(), seed=0, hide_clicked=True)
    ranker.observe("ann", {9: 1, 2: 1})
    ranker.remove_items([0])
    assert set(ranker.rank("ann", k=10).items) == {1, 3, 4, 5, 6, 7, 8}
