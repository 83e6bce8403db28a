"""A client of Codex's daemon, which knows its threads' exact state and pushes each change.

It only reads. `thread/resume` would make the daemon send us the user's approval requests.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

import orjson

from dashboard import __version__
from dashboard.events import Json
from dashboard.sources.values import mapping, parse, string, strings

_FLAGS = {"waitingOnApproval": "approval", "waitingOnUserInput": "answer"}
_TYPES = {"active": "active", "idle": "idle", "systemError": "error"}


def socket_path(home: Path) -> str:
    return os.path.realpath(home / "app-server-control/app-server-control.sock")


class Daemon:
    """One connection. Make it only once the daemon holds a thread, or our name lands in the user's rollouts."""

    def __init__(self, path: str, on_change: Callable[[], None]) -> None:
        #: By thread: approval, answer, active, idle or error.
        self.states: dict[str, str] = {}
        #: Set once the first states are in, or the connection is over.
        self.settled = asyncio.Event()
        self.answered = False
        self._path, self._on_change = path, on_change
        self._ids = count()
        self._asked: dict[int, str] = {}
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        from websockets.asyncio.client import unix_connect
        from websockets.exceptions import WebSocketException

        try:
            async with unix_connect(
                self._path, compression=None, max_size=64 << 20, open_timeout=3, close_timeout=0.2
            ) as link:
                client = {"name": "codexdash", "version": __version__}
                await link.send(self._request("initialize", {"clientInfo": client}))
                async for message in link:
                    for reply in self._handle(mapping(parse(message))):
                        await link.send(reply)
                    if not self._asked:
                        self.settled.set()
        except (OSError, TimeoutError, WebSocketException):
            pass  # The observer connects again when a daemon next holds a thread.
        finally:
            self.states = {}
            self.settled.set()
            self._on_change()

    def _request(self, method: str, params: Json) -> str:
        self._asked[number := next(self._ids)] = method
        return orjson.dumps({"id": number, "method": method, "params": params}).decode()

    def _handle(self, message: Json) -> list[str]:
        """Returns what to send next."""
        params, result = mapping(message.get("params")), mapping(message.get("result"))
        if "method" in message:
            if message["method"] in ("thread/status/changed", "thread/closed"):
                self._note(string(params.get("threadId")), mapping(params.get("status")))
            return []
        match self._asked.pop(number, None) if type(number := message.get("id")) is int else None:
            case "initialize":
                self.answered = True
                return ['{"method":"initialized"}', self._request("thread/loaded/list", {})]
            case "thread/loaded/list":
                more = [self._request("thread/loaded/list", {"cursor": c})] if (c := result.get("nextCursor")) else []
                return [
                    self._request("thread/read", {"threadId": thread}) for thread in strings(result.get("data"))
                ] + more
            case "thread/read":
                thread = mapping(result.get("thread"))
                self._note(string(thread.get("id")), mapping(thread.get("status")))
        return []

    def _note(self, thread: str, status: Json) -> None:
        flags = (_FLAGS[flag] for flag in strings(status.get("activeFlags")) if flag in _FLAGS)
        if state := next(flags, None) or _TYPES.get(string(status.get("type"))):
            self.states[thread] = state
        else:
            self.states.pop(thread, None)
        self._on_change()
