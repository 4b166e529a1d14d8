"""The server's end of the process that runs `builder.py`."""

import asyncio
import contextlib
import json
import subprocess
import sys
from collections.abc import AsyncGenerator
from typing import IO, cast

import sqlalchemy as sa

from kinrank.service.errors import RefusedError
from kinrank.service.maintenance import builder
from kinrank.service.maintenance.builder import END, FRAME_HEAD, REFUSAL, Frame

IDLE_SECONDS = 300.0  # after which the process ends, until it is next needed


class BuilderProcess:
    """It does one task at a time. If the server is killed, the closed pipes end it too."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def run(self, task: str, shelf: int, upload: bytes = b"") -> AsyncGenerator[Frame]:
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            kind = None
            try:
                await asyncio.to_thread(self._send, task, shelf, upload)
                while (frame := await asyncio.to_thread(self._receive))[0] not in (END, REFUSAL):
                    yield frame
                kind = frame[0]
            except (OSError, EOFError):
                raise RefusedError(
                    503, "the process that writes models ended early, perhaps for want of memory"
                ) from None
            finally:
                if kind is None:
                    self.close()
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close)
        if kind == REFUSAL:
            raise RefusedError(*json.loads(frame[1]))

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            # Freeing a large process's memory takes a while, so another thread waits for that.
            asyncio.get_running_loop().run_in_executor(None, _reap, process)

    def _send(self, task: str, shelf: int, upload: bytes) -> None:
        lines: list[object] = [[task, shelf, len(upload)]]
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", builder.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,  # or Ctrl-C would reach it before the server has finished
            )
            # The URL goes through the pipe, since others can read a process's arguments.
            lines.insert(0, self._database.url.render_as_string(hide_password=False))
        pipe = cast(IO[bytes], self._process.stdin)
        pipe.writelines([*(json.dumps(line).encode() + b"\n" for line in lines), upload])
        pipe.flush()

    def _receive(self) -> Frame:
        kind, size = FRAME_HEAD.unpack(self._read(FRAME_HEAD.size))
        return kind, self._read(size)

    def _read(self, size: int) -> bytes:
        process = self._process
        data = process.stdout.read(size) if process and process.stdout else b""
        if len(data) < size:
            raise EOFError
        return data


def _reap(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        pass
