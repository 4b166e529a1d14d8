"""Adds routes to the application, each with who may call it and how large its body may be."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastapi import FastAPI
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Scope

from kinrank.service.http.fast_route import FastRoute
from kinrank.service.http.keys import Access

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

LARGEST_BODY = 2_000_000
MOST_REMEMBERED, LONGEST_REMEMBERED = 4096, 1000  # paths, and characters in each


class Rule(NamedTuple):
    access: Access
    largest_body: int = LARGEST_BODY


class Found(NamedTuple):
    rule: Rule
    route: BaseRoute | None
    scope: Scope  # what the router would add to the request's


# It applies to a request that matches no route, and to a route that was added without a rule.
UNDECLARED = Rule(Access.ADMIN)

_KEY_NAMES = {Access.CLIENT: "client or administration", Access.ADMIN: "administration"}


class RouteTable:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        # A new application has only the routes of the API's description, which hold no data.
        self._rules = {id(route): Rule(Access.PUBLIC) for route in app.routes}
        self._busiest: dict[tuple[str, str, str], Found] = {}  # recent requests' fast routes

    def route(
        self,
        method: str,
        path: str,
        access: Access,
        largest_body: int = LARGEST_BODY,
        **options: Any,
    ) -> Callable[[Endpoint], Endpoint]:
        """A decorator for an endpoint. `options` go to FastAPI's `add_api_route`."""
        key = _KEY_NAMES.get(access)
        described: dict[str, Any] = {"x-key": key} if key else {"security": []}
        described |= options.pop("openapi_extra", {})

        def add(endpoint: Endpoint) -> Endpoint:
            router = self._app.router
            router.add_api_route(
                path, endpoint, methods=[method], openapi_extra=described, **options
            )
            self._rules[id(router.routes[-1])] = Rule(access, largest_body)
            return endpoint

        return add

    def mount(self, path: str, app: ASGIApp, access: Access) -> None:
        self._app.mount(path, app)
        self._rules[id(self._app.routes[-1])] = Rule(access)

    def rule_of(self, route: BaseRoute) -> Rule:
        return self._rules.get(id(route), UNDECLARED)

    def find(self, scope: Scope) -> Found:
        """The route that the router will choose for a request."""
        key = scope["method"], scope.get("root_path", ""), scope["path"]
        if (found := self._busiest.get(key)) is None:
            found = self._search(scope)
            if type(found.route) is FastRoute and len(key[-1]) <= LONGEST_REMEMBERED:
                if len(self._busiest) >= MOST_REMEMBERED:
                    self._busiest.clear()
                self._busiest[key] = found
        return found

    def _search(self, scope: Scope) -> Found:
        found = Found(UNDECLARED, None, {})
        for route in self._app.routes:
            match, matched = route.matches(scope)
            if match is Match.FULL:
                return Found(self.rule_of(route), route, matched)
            # Anyone may be told that a public path does not take this method.
            if match is Match.PARTIAL and self.rule_of(route).access is Access.PUBLIC:
                found = Found(self.rule_of(route), None, {})
        return found

    def has(self, scope: Scope) -> bool:
        return any(route.matches(scope)[0] is not Match.NONE for route in self._app.routes)
