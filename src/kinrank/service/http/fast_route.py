"""A quicker way into the busiest routes."""

import contextlib
import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

SHELF_NAME = re.compile(r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")


class FastRoute(APIRoute):
    """A route for an endpoint that takes `shelf` and `body`, and returns a `Response`.

    FastAPI's general binding of arguments costs more than ranking does. A plainly valid request
    skips it, and any other goes the usual way, to the usual answer. So does every request to
    a route with dependencies, which only that binding runs.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual, model = super().get_route_handler(), self.endpoint.__annotations__["body"]
        if self.dependant.dependencies:
            return usual

        async def handle(request: Request) -> Response:
            shelf, body = request.path_params["shelf"], None
            is_json = (b"content-type", b"application/json") in request.scope["headers"]
            if is_json and SHELF_NAME.fullmatch(shelf):
                with contextlib.suppress(ValidationError):
                    body = model.model_validate_json(await request.body())
            answer: Response = await (self.endpoint(shelf, body) if body else usual(request))
            return answer

        return handle
