"""The service on SQLite beside an empty route on the same stack, over 32 loopback connections.

Each connection asks for a list and then reports on it, and waits for every answer.
"""

import asyncio
import contextlib
import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import uvloop

import kinrank
from kinrank.simulation.comparison import draw_scene

CONNECTIONS, USERS, K = 32, 1_000, 4
TURNS, REQUESTS = 10, 50_000  # in each turn, for each server
WINDOW = 5  # seconds: short, so that open rankings reach their steady number early

EMPTY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/v1/shelves/default/{route}")
async def empty():
    return fastapi.Response()
uvicorn.run(app, port=int(sys.argv[-1]), access_log=False, log_level="error", proxy_headers=False)
"""


class Visitor(asyncio.Protocol):
    """A bare client, since a general one would be slower than the servers."""

    def __init__(self, left, waits, done):
        self.left, self.waits, self.done, self.received = left, waits, done, b""

    def connection_made(self, transport):
        self.transport = transport
        self.send({})

    def send(self, answer):
        if not next(self.left, 0):
            self.transport.close()
            return self.done.set_result(None)
        route, body = "rank", {"user": random.randrange(USERS), "k": K}
        if "items" in answer:
            clicked = random.choice(answer["items"]) if random.random() < 0.4 else None
            route, body = "feedback", {"ranking_id": answer["ranking_id"], "clicked": clicked}
        text, self.sent = json.dumps(body), time.perf_counter()
        return self.transport.write(
            f"POST /v1/shelves/default/{route} HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )

    def data_received(self, data):
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if not gap or len(body) < int(head.partition(b"content-length: ")[2].split(b"\r")[0]):
            return
        self.waits.append(time.perf_counter() - self.sent)
        self.received, answer = b"", json.loads(body or b"{}")
        if head[9:12] != b"200" or answer.get("status", "accepted") != "accepted":
            self.done.set_exception(RuntimeError(body))
        else:
            self.send(answer)


async def load(port):
    loop, left, waits = asyncio.get_running_loop(), iter(range(REQUESTS, 0, -1)), []
    ends, start = [loop.create_future() for _ in range(CONNECTIONS)], time.perf_counter()
    for end in ends:
        await loop.create_connection(lambda e=end: Visitor(left, waits, e), "127.0.0.1", port)
    await asyncio.gather(*ends)
    return time.perf_counter() - start, waits


@contextlib.contextmanager
def server(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    process = subprocess.Popen([sys.executable, *arguments, "--port", str(port)], cwd=folder)
    try:
        while process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port, process.pid
    finally:
        process.terminate()
        process.wait()


def megabytes(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def main(folder):
    scene = draw_scene(kinrank.worlds.LowClick(), 0, 0)
    kinrank.Ranker(scene.vectors).save(Path(folder, "start.model"))
    serve = "-m", "kinrank", "serve", "--model", "start.model", "--feedback-window", str(WINDOW)
    with server(folder, "-c", EMPTY) as empty, server(folder, *serve) as service:
        turns, memory = {"Empty route": [], "kinrank": []}, []
        for _ in range(TURNS):
            for results, (port, _) in zip(turns.values(), (empty, service), strict=True):
                results.append(uvloop.run(load(port)))
            memory.append(f"{megabytes(service[1]):.0f}")
    print("| Server | Requests/s | Share | p50, ms | p99, ms |\n| --- | --- | --- | --- | --- |")
    rates = {name: TURNS * REQUESTS / sum(turn[0] for turn in turns[name]) for name in turns}
    for name, rate in rates.items():
        p50, p99 = 1000 * np.quantile([turn[1] for turn in turns[name]], [0.5, 0.99])
        print(
            f"| {name} | {rate:,.0f} | {rate / max(rates.values()):.0%} | {p50:.1f} | {p99:.1f} |"
        )
    print(f"MB in memory after each {REQUESTS:,} requests: {', '.join(memory)}")


if __name__ == "__main__":
    # Beside the checkout, since a temporary folder may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        main(scratch)
