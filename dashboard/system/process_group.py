"""Runs a program in a process group of its own, hands on its output as it comes, and leaves nothing of it behind."""

from __future__ import annotations

import asyncio
import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, cast

from dashboard.errors import UserError
from dashboard.model.rerun import Chunk

#: With this much output unread, the program has to wait.
_MOST_UNREAD_BYTES = 1 << 20
#: A process that left the group can hold the outputs open for ever, so they get only this long to close.
_LAST_OUTPUT_SECONDS = 0.5
_OUTPUTS = (1, 2)
Cause = Literal["exited", "timed out", "stopped"]


class Exit(NamedTuple):
    cause: Cause
    #: It is negative for death by a signal.
    code: int
    duration_ms: int


class ProcessGroup(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport
    _timer: asyncio.TimerHandle

    def __init__(self, seconds: float, *, waits_for_outputs: bool) -> None:
        self._seconds = seconds
        self._waits_for_outputs = waits_for_outputs
        self._loop = asyncio.get_running_loop()
        self._began = time.monotonic()
        self._open = set(_OUTPUTS)
        self._unread: list[Chunk] = []
        self._unread_bytes = 0
        self._has_news = asyncio.Event()
        self._is_over = asyncio.Event()
        self._cause: Cause | None = None
        self._duration_ms = 0

    async def start(self, argv: Sequence[str], folder: str, env: Mapping[str, str], stdin: bytes) -> None:
        try:
            await self._loop.subprocess_exec(lambda: self, *argv, cwd=folder, env=env, start_new_session=True)
        except OSError as error:
            raise UserError(f"Cannot run {argv[0]} in {folder}: {error.strerror}") from error
        except ValueError as error:
            raise UserError(f"Cannot run {argv[0]}: {error}") from error
        except asyncio.CancelledError:
            self.stop()
            raise
        feed = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        feed.write(stdin)
        feed.close()

    async def read(self, seconds: float) -> tuple[list[Chunk], Exit | None]:
        """Wait that long at most for more output or for the end. The end comes with the last of the output."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_news.wait()
        chunks, self._unread, self._unread_bytes = self._unread, [], 0
        if self._cause and self._is_over.is_set():
            return chunks, Exit(self._cause, self._transport.get_returncode() or 0, self._duration_ms)
        self._has_news.clear()
        self._resume_reading()
        return chunks, None

    def stop(self) -> None:
        self._end("stopped")

    async def ended(self) -> None:
        await self._is_over.wait()

    def _output(self, descriptor: int) -> asyncio.ReadTransport:
        return cast(asyncio.ReadTransport, self._transport.get_pipe_transport(descriptor))

    def _resume_reading(self) -> None:
        for descriptor in self._open:
            self._output(descriptor).resume_reading()

    def _end(self, cause: Cause) -> None:
        if self._cause or not hasattr(self, "_transport"):
            return
        self._cause = cause
        self._duration_ms = round((time.monotonic() - self._began) * 1000)
        # The group may be gone already. If only zombies are left in it, macOS calls that a lack of permission.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), signal.SIGKILL)
        self._resume_reading()
        self._timer.cancel()
        self._timer = self._loop.call_later(_LAST_OUTPUT_SECONDS, self._finish)

    def _finish(self) -> None:
        self._timer.cancel()
        self._transport.close()
        self._is_over.set()
        self._has_news.set()

    def _check(self) -> None:
        if self._transport.get_returncode() is None:
            return
        if not self._open or not self._waits_for_outputs:
            self._end("exited")
        if not self._open:
            self._finish()

    # asyncio calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._timer = self._loop.call_later(self._seconds, self._end, "timed out")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._unread.append(Chunk("stdout" if fd == 1 else "stderr", data))
        self._unread_bytes += len(data)
        self._has_news.set()
        if self._unread_bytes > _MOST_UNREAD_BYTES and not self._cause:
            self._output(fd).pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        self._check()

    def process_exited(self) -> None:
        self._check()
