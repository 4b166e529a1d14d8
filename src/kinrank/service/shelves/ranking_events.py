"""The body of a `rank` event, and the answer that follows from it.

The body holds all of the answer, so that a retry gets the same one.
"""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from kinrank.core.feedback import request_base_ranks, request_vectors
from kinrank.core.ranker_core import RankerCore
from kinrank.core.request import Request
from kinrank.ranking import Ranking, explanations_for_json
from kinrank.service.shelves.open_ranking import encode

IMPRESSION = "impression"  # the field that marks a list which another system showed


class Served(NamedTuple):
    """A ranking, and the further fields of its event."""

    ranking: Ranking
    fields: Mapping[str, Any] = MappingProxyType({})


def serve(
    model: RankerCore, request: Request, rules: dict[str, Any] | None, explain: bool
) -> Served:
    """`rules` are the request's, as the client sent them."""
    ranking = model.rank(request)
    fields: dict[str, Any] = {"rules": rules} if rules else {}
    if request.skips_unknown:
        fields["skipped"] = list(ranking.skipped)
    if explain:
        fields["explanations"] = explanations_for_json(model.explain(ranking))
    return Served(ranking, fields)


def ranking_body(served: Served, id: str, needs_confirming: bool) -> dict[str, Any]:
    ranking = served.ranking
    body = {
        "id": id,
        "user": ranking.user,
        "items": list(ranking.items),
        "scores": [score if score < math.inf else None for score in ranking.scores],
        "propensities": ranking.propensities,
        "confirm": needs_confirming,
        **served.fields,
    }
    if vectors := request_vectors(ranking):
        body["vectors"] = encode(vectors)
    if base_ranks := request_base_ranks(ranking):
        body["base_ranks"] = base_ranks
    return body


def answer_of(body: dict[str, Any]) -> dict[str, Any]:
    answer = {"ranking_id": body["id"]}
    if IMPRESSION not in body:
        for name in ("items", "scores", "propensities", "skipped", "explanations"):
            if name in body:
                answer[name] = body[name]
    return answer
