"""A client of Codex's daemon, which knows the exact state of its threads and pushes each change.

It only reads. Calling `thread/resume` would make the daemon send us the user's approval requests.
"""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

import orjson

from dashboard import __version__, text
from dashboard.model.status import ReportedState
from dashboard.sources.values import Json, mapping, parse, string, strings

_FLAGS: dict[str, ReportedState] = {"waitingOnApproval": "approval", "waitingOnUserInput": "answer"}
_TYPES: dict[str, ReportedState] = {"active": "active", "idle": "idle", "systemError": "error"}
logger = logging.getLogger(__name__)


class DaemonError(Exception):
    """The daemon answered a request with an error."""


def socket_path(home: Path) -> str:
    return os.path.realpath(home / "app-server-control/app-server-control.sock")


class DaemonClient:
    """One connection. Make it only once the daemon holds a thread, or Codex writes our name into new rollouts."""

    def __init__(self, path: str, on_change: Callable[[], None]) -> None:
        #: By thread id.
        self.states: dict[str, ReportedState] = {}
        #: Set once the first states are in, or the connection is over.
        self.settled = asyncio.Event()
        self.was_accepted = False
        #: Why the connection failed, if it did.
        self.failure: str | None = None
        self._path = path
        self._on_change = on_change
        self._request_ids = count()
        #: The method of each request that has no answer yet, by its id.
        self._unanswered: dict[int, str] = {}
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        from websockets.exceptions import ConnectionClosed, WebSocketException

        try:
            await self._talk()
        except ConnectionClosed:
            logger.info("The daemon has gone. We connect again when one next holds a thread.")
        except (OSError, TimeoutError, WebSocketException, DaemonError) as error:
            self.failure = text.one_line(str(error) or type(error).__name__, 200)
            logger.warning("Cannot follow Codex's daemon at %s", self._path, exc_info=True)
        finally:
            self.states = {}
            self.settled.set()
            self._on_change()

    async def _talk(self) -> None:
        from websockets.asyncio.client import unix_connect

        connecting = unix_connect(self._path, compression=None, max_size=64 << 20, open_timeout=3, close_timeout=0.2)
        async with connecting as link:
            await link.send(self._request("initialize", {"clientInfo": {"name": "codexdash", "version": __version__}}))
            async for message in link:
                for request in self._handle(mapping(parse(message))):
                    await link.send(request)
                if not self._unanswered:
                    self.settled.set()

    def _request(self, method: str, params: Json) -> str:
        request_id = next(self._request_ids)
        self._unanswered[request_id] = method
        return orjson.dumps({"id": request_id, "method": method, "params": params}).decode()

    def _handle(self, message: Json) -> list[str]:
        """Returns what to send next."""
        if "method" in message:
            if message["method"] in ("thread/status/changed", "thread/closed"):
                params = mapping(message.get("params"))
                self._note_status(string(params.get("threadId")), mapping(params.get("status")))
            return []
        request_id = message.get("id")
        if type(request_id) is not int or request_id not in self._unanswered:
            return []
        method = self._unanswered.pop(request_id)
        if message.get("error") is None:
            return self._handle_result(method, mapping(message.get("result")))
        if method == "thread/read":
            return []  # The thread was unloaded after it was listed.
        reason = string(mapping(message["error"]).get("message")) or "no reason given"
        raise DaemonError(f"it refused {method}: {reason}")

    def _handle_result(self, method: str, result: Json) -> list[str]:
        if method == "initialize":
            self.was_accepted = True
            return ['{"method":"initialized"}', self._request("thread/loaded/list", {})]
        if method == "thread/read":
            thread = mapping(result.get("thread"))
            self._note_status(string(thread.get("id")), mapping(thread.get("status")))
            return []
        requests = [self._request("thread/read", {"threadId": thread_id}) for thread_id in strings(result.get("data"))]
        if cursor := result.get("nextCursor"):
            requests.append(self._request("thread/loaded/list", {"cursor": cursor}))
        return requests

    def _note_status(self, thread_id: str, status: Json) -> None:
        waits = [_FLAGS[flag] for flag in strings(status.get("activeFlags")) if flag in _FLAGS]
        state = waits[0] if waits else _TYPES.get(string(status.get("type")))
        if state:
            self.states[thread_id] = state
        else:
            self.states.pop(thread_id, None)
        self._on_change()
