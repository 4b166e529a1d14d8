"""A quicker way into the busiest routes."""

import re
from collections.abc import Awaitable

from fastapi import Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

SHELF_NAME = re.compile(r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")


class FastRoute(APIRoute):
    """A route for an endpoint that takes `shelf` and `body`, and returns a `Response`.

    FastAPI's routing and binding of arguments cost more than ranking does, so `AccessMiddleware`
    hands a plainly valid request straight to the endpoint. Any other goes the usual way, to the
    usual answer. So does every request to a route with dependencies, which only that binding runs.
    """

    def call(self, shelf: str, content_type: bytes, body: bytes) -> Awaitable[Response] | None:
        """The endpoint's answer, or None if the request must go the usual way."""
        is_plain = content_type == b"application/json" and SHELF_NAME.fullmatch(shelf)
        if not is_plain or self.dependant.dependencies:
            return None
        try:
            parsed = self.endpoint.__annotations__["body"].model_validate_json(body)
        except ValidationError:
            return None
        answer: Awaitable[Response] = self.endpoint(shelf, parsed)
        return answer
