"""Real processes, killed while clients keep sending and retrying."""

import contextlib
import itertools
import random
import resource
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from every import shelf
from rigs import KEYS, Calls, as_ranker, eventually, journal, stored_model, tallies

from kinrank.service.shelves.shelf import Shelf

ITEMS = {f"i{row}": vector for row, vector in enumerate(shelf(12).tolist())}
POLICIES = {"counts": "Thompson", "mixture": "MixtureTS"}


class Client:
    """Retries each request until it is acknowledged, and tallies what it was told."""

    def __init__(self, number, servers):
        self.number, self.servers, self.rng = number, servers, random.Random(number)
        self.shelf = list(POLICIES)[number % 2]
        self.exposures, self.clicks, self.rankings = Counter(), Counter(), 0
        self.http = httpx2.Client(timeout=None, trust_env=False)

    def post(self, route, **body):
        while True:
            url = f"{self.rng.choice(self.servers).url}/v1/shelves/{self.shelf}/{route}"
            with contextlib.suppress(httpx2.TransportError):
                response = self.http.post(url, json=body)
                if response.status_code != 503:
                    return response.raise_for_status().json()
            time.sleep(0.05)

    def run(self, stop):
        while not stop.is_set():
            id, user = f"{self.number}/{self.rankings}", self.rng.randrange(9)
            items = self.post("rank", user=user, k=3, ranking_id=id)["items"]
            slots = self.rng.sample([None, 0, 1, 2], self.rng.randrange(3))
            for slot in slots:
                clicked = None if slot is None else items[slot]
                status = self.post("feedback", ranking_id=id, clicked=clicked)["status"]
                assert status in ("accepted", "duplicate")
            clicks = [slot for slot in slots if slot is not None]
            self.exposures.update(items[: max(clicks, default=2) + 1])
            self.clicks.update(items[slot] for slot in clicks)
            self.rankings += 1
            if self.rng.random() < 0.2:
                self.post("observations", user=user, rewards={"i0": 1}, id=id)
                self.exposures["i0"] += 1
                self.clicks["i0"] += 1
        self.http.close()


def on(server, name):
    return Calls(server.calls.http, f"/v1/shelves/{name}")


def knowledge(model):
    return model.clusters(), [model.predict(user) for user in (None, *range(9))]


def weather(servers, url, disasters):
    for name, policy in POLICIES.items():
        on(servers[0], name).stock(ITEMS, policy=policy, half_life=None, feedback_window=86_400)
    clients, stop, rng = [Client(n, servers) for n in range(4)], threading.Event(), random.Random(0)

    def progress():
        return sum(client.rankings for client in clients)

    with ThreadPoolExecutor(len(clients)) as pool:
        tasks = [pool.submit(client.run, stop) for client in clients]
        try:
            for disaster in [*disasters, lambda: None]:
                goal = progress() + rng.randrange(20, 120)
                eventually(lambda: progress() >= goal or any(t.done() for t in tasks))  # noqa: B023
                disaster()
        finally:
            stop.set()
        for task in tasks:
            task.result()

    for name, server in zip(POLICIES, itertools.cycle(servers)):
        own = [client for client in clients if client.shelf == name]
        on(server, name).end_windows()
        overviews = [on(each, name)("GET", "/overview") for each in servers]
        assert overviews[0] == overviews[-1]
        assert overviews[0]["stats"]["rankings"] == sum(client.rankings for client in own)
        with journal(url, name) as rows:
            replayed = Shelf(rows.id)
            assert replayed.catch_up(rows)
            assert rows.snapshot > 0
        assert knowledge(stored_model(url, name)) == knowledge(as_ranker(replayed.model))
        # An erasure writes out the model that the server holds in memory.
        on(server, name)("DELETE", "/users/nobody")
        assert knowledge(stored_model(url, name)) == knowledge(as_ranker(replayed.model))
        if name == "counts":
            exposures, clicks = (
                sum((getattr(client, part) for client in own), Counter())
                for part in ("exposures", "clicks")
            )
            assert tallies(as_ranker(replayed.model)) == {
                i: (n, clicks[i]) for i, n in exposures.items()
            }


def restarting(server):
    def restart():
        server.kill()
        server.start()

    return restart


def test_twenty_kills_lose_nothing_and_count_nothing_twice(serve, url):
    server = serve("--db", url)
    weather([server], url, [restarting(server)] * 20)


def test_replicas_converge_through_their_own_restarts_and_the_databases(serve, postgres):
    url = postgres.new_database()
    servers = [serve("--db", url) for _ in range(2)]

    def restart_postgres():
        postgres.crash()
        eventually(lambda: servers[0].calls.http.get("/healthz").status_code == 503)
        on(servers[1], "counts").rank(status=503)
        postgres.start()
        for server in servers:
            eventually(lambda: server.calls.http.get("/v1/shelves/counts").is_success)  # noqa: B023

    weather(servers, url, [restarting(servers[1]), restarting(servers[0]), *[restart_postgres] * 2])
    first, second = (on(server, "mixture") for server in servers)
    assert first.rank(user=1)["scores"] != second.rank(user=1)["scores"]
    ranking = first.rank(user="leaving")
    assert second.feedback(ranking, [0]) == "accepted"
    first("DELETE", "/users/leaving")
    assert (second.feedback(ranking, [1]), second.stats()["users"]) == ("unknown", 9)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux's prlimit")
def test_a_full_disk_gives_503_until_there_is_room(serve, tmp_path):
    server = serve()
    server.calls.stock(["A"])
    ranking = server.calls.rank()
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))

    def refused_and_unhealthy():
        # Reading still works, so the service is unhealthy only shortly after a failed write.
        server.calls("POST", "/feedback", 503, ranking_id=ranking["ranking_id"], clicked="A")
        return server.calls.http.get("/healthz").status_code == 503

    eventually(refused_and_unhealthy)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    eventually(lambda: server.calls.http.get("/healthz").is_success)
    assert server.calls.feedback(ranking, [0]) == "accepted"
    assert tallies(stored_model(f"sqlite:///{tmp_path}/kinrank.db")) == {"A": (1, 1)}


def test_the_command_starts_a_shelf_keeps_its_file_to_itself_and_stops_cleanly(serve, tmp_path):
    (tmp_path / "items.csv").write_text("id;title;kind\n007;Goldfinger;film\n8;Emma;book\n")
    arguments = "--items", "items.csv", "--categories", "kind"
    server = serve(*arguments, KINRANK_EXPLORE="0.5", **KEYS)
    server.calls.http.headers["Authorization"] = f"Bearer {KEYS['KINRANK_ADMIN_KEY']}"
    server.calls("PUT", "/items", items=[{"id": 9, "title": "Up", "kind": "film"}])
    assert (server.calls("GET")["explore"], len(server.calls.rank()["items"])) == (0.5, 3)
    second = serve(*arguments)
    assert second.process.wait() == 1
    assert "another kinrank server" in second.said()
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait() == 0
    assert not any(words in server.said() for words in ("Traceback", *KEYS.values()))
    assert server.start().calls.stats()["open"] == 1
    assert "goes on as it was" in server.said()
