"""Compiling a policy's kernels before a request has to wait for them."""

import functools

from kinrank.policies import Policy
from kinrank.ranker import Ranker
from kinrank.service.shelves.open_ranking import OpenRanking


@functools.lru_cache(64)
def warm(policy: Policy) -> None:
    ranker = Ranker({"a": [0.0], "b": [1.0]}, policy)
    showing = OpenRanking(0.0, "user", list(ranker.rank(candidates=["a", "b"]).items), False, "")
    for clicks in ([], [0]):
        showing.teach(ranker, clicks, None)
    ranker.observe("other", {"a": 1})
    ranker.predict()
    ranker.forget_user("user")
