"""The one reader of users' files: items, click logs and ratings."""

from kinrank.inputs.formats.options import File
from kinrank.inputs.tables.items import Items, read_items
from kinrank.inputs.tables.likes import svd_features
from kinrank.inputs.tables.log import Log, read_log
from kinrank.inputs.tables.ratings import RatingsTable, read_ratings

__all__ = [
    "File",
    "Items",
    "Log",
    "RatingsTable",
    "read_items",
    "read_log",
    "read_ratings",
    "svd_features",
]
