"""Compiles a policy's kernels before a request has to wait for them."""

import functools

from kinrank.core.ranker_core import RankerCore
from kinrank.core.request import Request
from kinrank.core.settings import Settings
from kinrank.inputs.items import parse_items
from kinrank.policies import Policy
from kinrank.service.shelves.open_ranking import OpenRanking


@functools.lru_cache(64)
def precompile(policy: Policy) -> None:
    """Make each kind of call that the service makes, on a tiny model."""
    # Any shelf can start to keep users' histories, and saving those has kernels of its own.
    settings = Settings(policy, hide_clicked=True)
    model = RankerCore.start(parse_items("items", {"a": [0.0], "b": [1.0]}), settings, 0)
    items = model.rank(Request("user", 2, ["a", "b"])).items
    ranking = OpenRanking("", 0.0, "user", list(items))
    for clicks in ([], [0]):
        ranking.apply(model, clicks, None)
    model.estimates(None)
    model.copy().forget_user("user")
