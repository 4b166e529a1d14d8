"""The worlds in which `kinrank.simulate` compares policies. Each run draws a world of its own."""

from kinrank.worlds.arms import Arms
from kinrank.worlds.ratings import Ratings
from kinrank.worlds.synthetic import ClusteredUsers, LowClick
from kinrank.worlds.visitors import Visitors

__all__ = ["Arms", "ClusteredUsers", "LowClick", "Ratings", "Visitors"]
