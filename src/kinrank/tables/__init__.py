"""The one reader of users' files: items, click logs and ratings."""

from kinrank.tables.ratings import RatingsTable, read_ratings

__all__ = ["RatingsTable", "read_ratings"]
