"""What every request passes first: keys, origin and size."""

import contextlib
import dataclasses
import hmac
import ipaddress
import time
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinrank.service.errors import RefusedError
from kinrank.service.http.metrics import Metrics

LARGEST_BODY = 2_000_000
LARGEST_ITEMS_BODY = 64_000_000
SHORTEST_KEY = 16

_OPEN = ("/", "/healthz", "/docs", "/openapi.json")
_CLIENT = ("rank", "feedback", "observations")


@dataclasses.dataclass(frozen=True, repr=False)
class Keys:
    client: str
    admin: str

    @classmethod
    def checked(cls, client: str | None, admin: str | None, host: str) -> "Keys | None":
        names = "KINRANK_CLIENT_KEY and KINRANK_ADMIN_KEY"
        if client is None and admin is None:
            if not is_loopback(host):
                raise ValueError(f"to listen on {host}, which others can reach, set {names}")
            return None
        keys = client or "", admin or ""
        typable = all(key.isascii() and key.isprintable() and " " not in key for key in keys)
        if not typable or min(map(len, keys)) < SHORTEST_KEY or client == admin:
            raise ValueError(
                f"set both {names}, to different keys of at least {SHORTEST_KEY} ASCII characters"
            )
        return cls(*keys)

    def role(self, authorization: bytes) -> str | None:
        scheme, _, key = authorization.partition(b" ")
        client, admin = (
            hmac.compare_digest(key, own.encode()) for own in (self.client, self.admin)
        )
        if scheme.lower() != b"bearer":
            return None
        return "admin" if admin else "client" if client else None


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class AccessMiddleware:
    def __init__(self, app: ASGIApp, keys: Keys | None, metrics: Metrics) -> None:
        self._app, self._keys, self._metrics = app, keys, metrics
        self._host = b"localhost"  # the last one that passed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, headers = time.perf_counter(), dict(scope["headers"])

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "other")
                self._metrics.count(route, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            if self._keys:
                _check_key(self._keys, scope, headers)
            else:
                self._check_origin(headers)
            items = scope["method"] == "PUT" and scope["path"].endswith("/items")
            body = await _body(receive, headers, LARGEST_ITEMS_BODY if items else LARGEST_BODY)
        except RefusedError as refusal:
            return await refuse(refusal)(scope, receive, counting)
        pending = [body]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return await self._app(scope, replay, counting)

    def _check_origin(self, headers: dict[bytes, bytes]) -> None:
        """Without keys, a page elsewhere could post here, or point its own name at this address."""
        host = headers.get(b"host", b"localhost")
        if host != self._host:
            name = ""
            with contextlib.suppress(ValueError):
                name = urlsplit(f"//{host.decode()}").hostname or ""
            if not is_loopback(name):
                raise RefusedError(403, "without keys, the service answers only to localhost")
            self._host = host
        if headers.get(b"origin", b"http://" + host) != b"http://" + host:
            raise RefusedError(403, "without keys, the service answers only its own pages")


def refuse(refusal: RefusedError) -> JSONResponse:
    again = {"Retry-After": "1"}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: again, 503: again}.get(refusal.status)
    detail = refusal.detail.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, refusal.status, headers)


def _check_key(keys: Keys, scope: Scope, headers: dict[bytes, bytes]) -> None:
    path, role = scope["path"], keys.role(headers.get(b"authorization", b""))
    scope["admitted"] = role == "admin"
    if role == "admin" or path in _OPEN or path.startswith("/static/"):
        return
    if role is None:
        raise RefusedError(401, "send a key, as Authorization: Bearer KEY")
    parts = path.split("/")
    if not (scope["method"] == "POST" and len(parts) == 5 and parts[-1] in _CLIENT):
        raise RefusedError(403, "this needs the administration key")


async def _body(receive: Receive, headers: dict[bytes, bytes], limit: int) -> Message:
    size, parts = int(headers.get(b"content-length", 0)), []
    received, more = 0, size <= limit
    while more and received <= limit:
        message = await receive()
        if message["type"] != "http.request":
            return message
        parts.append(message.get("body", b""))
        received, more = received + len(parts[-1]), message.get("more_body", False)
    if max(size, received) > limit:
        raise RefusedError(413, f"the body may have at most {limit:,} bytes")
    return {"type": "http.request", "body": b"".join(parts)}
