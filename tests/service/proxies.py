"""An HTTP server on loopback that stands between a `Client` and the service, or for the service."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG_UP = None  # an answer: the connection is closed without a word


class Received(NamedTuple):
    path: str
    headers: dict
    data: bytes
    port: int  # the caller's, which tells connections apart

    @property
    def body(self):
        return json.loads(self.data)


class Answer(NamedTuple):
    status: int
    data: bytes = b""
    headers: tuple = ()


@contextlib.contextmanager
def proxy(answer, tls=None):
    """Yields a URL, at which `answer` turns each `Received` into an `Answer`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self):
            with contextlib.suppress(OSError):  # the caller has given up
                super().handle()

        def do_POST(self):
            data = self.rfile.read(int(self.headers["Content-Length"]))
            given = answer(Received(self.path, dict(self.headers), data, self.client_address[1]))
            self.close_connection = given is HANG_UP
            if given is not HANG_UP:
                self.send_response(given.status)
                for name, value in (
                    {"Content-Length": len(given.data)} | dict(given.headers)
                ).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(given.data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
