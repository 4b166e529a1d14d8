import numpy as np
import polars as pl
import pytest

from kinrank.tables import read_log, svd_features

# Four users like item 10, one likes item 2, and nobody item 3: the singular values are 2 and 1.
RATINGS = pl.DataFrame(
    {"user": list("abcdea"), "item": [10, 10, 10, 10, 2, 3], "rating": [5, 5, 5, 4, 5, 1]}
)
LOG = RATINGS.select("user", "item", position=1, clicked=pl.col("rating") > 3)
VECTORS = np.array([[0, 0.5], [0, 0], [1, 0]])


@pytest.mark.parametrize(
    "source",
    [RATINGS, RATINGS.reverse(), LOG, read_log(LOG), pl.concat([LOG, LOG[0]]), LOG.drop("user")],
    ids=["ratings", "reversed", "log", "opened log", "repeated click", "anonymous"],
)
def test_ratings_and_clicks_give_the_same_features(source):
    items = svd_features(source, 2)
    assert (items.ids, items.feature_names) == ((2, 3, 10), ("svd[0]", "svd[1]"))
    assert items.vectors == pytest.approx(VECTORS)


def test_a_like_is_strictly_above_the_threshold():
    items = svd_features(RATINGS.rename({"rating": "n"}), 2, threshold=4, columns={"rating": "n"})
    assert items.vectors[0] == pytest.approx([0, 3**-0.5])


@pytest.mark.parametrize(
    ("source", "threshold", "message"),
    [
        (RATINGS, 5, "No rating is above 5"),
        (RATINGS, float("nan"), "threshold must be"),
        (LOG, 1, "threshold is for ratings"),
        (LOG.with_columns(clicked=False), None, "no clicks"),
        (LOG.with_columns(rating=1), None, "both ratings and clicks"),
    ],
)
def test_a_source_without_clear_likes_is_refused(source, threshold, message):
    with pytest.raises(ValueError, match=message):
        svd_features(source, threshold=threshold)
