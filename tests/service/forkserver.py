"""Starts `kinrank serve` in a fraction of a second, by forking a process that has loaded it all.

Run as a script, this is that process. It reads one order from each line, as JSON, and answers it.
multiprocessing's own forkserver cannot preload a module from a folder that pytest put on the path.
"""

import contextlib
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from unittest import mock


class ForkServer:
    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        self._read()
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def order(self, name, *arguments):
        """Have it call a method of `Children`."""
        print(json.dumps([name, arguments]), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self):
        return json.loads(self._process.stdout.readline())


class Replica:
    """A server that keeps its port through restarts. It knows only what it reads from `db`."""

    def __init__(self, forks, db, port, folder):
        self.url, self._forks = f"http://127.0.0.1:{port}", forks
        self._arguments, self._log = ["--db", db, "--port", str(port)], folder / f"{port}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._forks.order("kill", self._pid)

    def start(self):
        self._log.write_text("")
        self._pid = self._forks.order("start", self._arguments, str(self._log))
        while "Ready" not in self._log.read_text():
            assert self._forks.order("is_running", self._pid), self._log.read_text()
            time.sleep(0.01)

    def kill(self):
        said = self._log.read_text()
        assert self._forks.order("kill", self._pid) == -signal.SIGKILL, f"It had ended: {said}"
        assert "Traceback" not in said, said


class Children:
    def __init__(self):
        self.running = set()

    def start(self, arguments, log):
        if pid := os.fork():
            self.running.add(pid)
            return pid
        try:
            file = os.open(log, os.O_WRONLY | os.O_APPEND)
            os.dup2(file, 1)
            os.dup2(file, 2)
            serve(*arguments)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def is_running(self, pid):
        if pid in self.running and os.waitpid(pid, os.WNOHANG)[0]:
            self.running.remove(pid)
        return pid in self.running

    def kill(self, pid):
        """Its exit code, or None if it had ended by itself."""
        if not self.is_running(pid):
            return None
        os.kill(pid, signal.SIGKILL)
        self.running.remove(pid)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def serve(*arguments):
    from kinrank.cli import app

    app(["serve", *arguments], standalone_mode=False)


def load_everything():
    """Go through a whole start, short of serving, which would leave threads that a fork loses."""
    import psycopg  # noqa: F401
    import sqlalchemy.dialects.postgresql.psycopg  # noqa: F401
    import uvicorn.loops.uvloop
    import uvicorn.protocols.http.httptools_impl  # noqa: F401
    from rigs import build_here

    from kinrank.service import server
    from kinrank.service.maintenance import lease
    from kinrank.service.maintenance.builder_process import BuilderProcess
    from kinrank.service.shelves import upkeep
    from kinrank.service.storage import files

    # Kills should meet snapshots. Unlike an assignment, a patch fails if the name has gone.
    mock.patch.multiple(upkeep, SNAPSHOT_EVENTS=200, SNAPSHOT_SECONDS=0.2).start()
    mock.patch.multiple(lease, SECONDS=0.5).start()
    mock.patch.multiple(files, PART_BYTES=10_000).start()
    # The builder's own process would take longer to start than a server lives here.
    mock.patch.object(BuilderProcess, "run", build_here).start()
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(server, "run") as run:
        serve("--db", f"sqlite:///{folder}/empty.db", "--port", "0")
    # Describing the API is half of what is left of a start.
    app = run.call_args.args[0]
    mock.patch.object(type(app), "openapi", return_value=app.openapi()).start()
    gc.freeze()  # a collection would make each child copy every page


def main():
    for name in [name for name in os.environ if name.startswith("KINRANK_")]:
        del os.environ[name]
    load_everything()
    children = Children()
    try:
        print("null", flush=True)
        for line in sys.stdin:
            name, arguments = json.loads(line)
            print(json.dumps(getattr(children, name)(*arguments)), flush=True)
    finally:
        for pid in list(children.running):
            children.kill(pid)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
