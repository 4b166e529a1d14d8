"""Compiles a policy's kernels before a request has to wait for them."""

import contextlib
import functools

import numpy as np

from kinrank.core.click_models import Cascade, PositionBased
from kinrank.core.ranker_core import RankerCore
from kinrank.core.request import Request
from kinrank.core.settings import Settings
from kinrank.inputs.context import NO_CONTEXT
from kinrank.inputs.items import Listing
from kinrank.policies import Policy
from kinrank.service.shelves.open_ranking import OpenRanking

_ITEMS = Listing(
    ["a", "b", "c", "d"],
    np.array([[0.0], [1.0], [0.5], [0.25]]),
    text={"brand": ["x", "x", "y", "z"], "price": ["9", "8", "2", "1"]},
)


@functools.lru_cache(64)
def precompile(policy: Policy) -> None:
    """Make each kind of call that the service makes, on tiny models."""
    for click_model in (Cascade(), PositionBased([1.0, 0.5, 0.25])):
        # Any shelf can start to keep users' histories, and saving those has kernels of its own.
        model = RankerCore.start(_ITEMS, Settings(policy, click_model, hide_clicked=True), 0)
        _learn(model)
        _rank_with_rules(model)
        model.explain(model.record("user", ["a", "b"], NO_CONTEXT))
        model.estimates(None)
        model.copy().forget_user("user")
        with contextlib.suppress(ValueError):  # not every policy can merge users
            model.merge_users("visitor", "user", follow=False)


def _learn(model: RankerCore) -> None:
    for user in ("user", "visitor"):
        model.rank(Request(user, 2, ["a", "b"]))
        ranking = OpenRanking("", 0.0, user, ["d", "a"])
        for clicks in ([], [0]):
            ranking.apply(model, clicks, None)


def _rank_with_rules(model: RankerCore) -> None:
    where = {"brand": {"not": "w"}, "price": {"min": 0}}
    for user in (None, "user"):
        for value in (None, "price"):
            model.rank(Request(user, 3, where=where, value=value))
            model.rank(Request(user, 3, max_per={"brand": 1}, value=value))
            model.rank(Request(user, 3, pin={2: "c"}, value=value))
    with contextlib.suppress(ValueError):  # not every policy takes base scores
        model.explain(model.rank(Request("user", 2, base_scores={"a": 1.0, "b": 2.0})))
