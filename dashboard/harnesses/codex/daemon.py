"""Follows Codex's daemon, which knows the exact state of its threads and pushes each change.

It answers nothing. A subscriber keeps a thread loaded after its terminal has quit, so this subscribes to a thread only
while the thread waits for the user, which is the only way to learn what it asks.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from dashboard import text
from dashboard.harnesses.codex.daemon_link import DaemonError, Link, LinkClosedError, connected
from dashboard.harnesses.codex.daemon_requests import RequestBook
from dashboard.model.actions import RequestDetail
from dashboard.model.status import ReportedState
from dashboard.sources.values import Json, mapping, string, strings

WAITING: tuple[ReportedState, ...] = ("approval", "answer")
_FLAGS: dict[str, ReportedState] = {"waitingOnApproval": "approval", "waitingOnUserInput": "answer"}
_TYPES: dict[str, ReportedState] = {"active": "active", "idle": "idle", "systemError": "error"}
#: How long the daemon gets to send a thread's requests again.
_REPLAY_SECONDS = 1
logger = logging.getLogger(__name__)


def state_in(status: Json) -> ReportedState | None:
    """None for a thread that is not loaded."""
    waits = [_FLAGS[flag] for flag in strings(status.get("activeFlags")) if flag in _FLAGS]
    return waits[0] if waits else _TYPES.get(string(status.get("type")))


class DaemonClient:
    """One connection, which lasts until `task` ends."""

    def __init__(self, path: str, on_change: Callable[[], None]) -> None:
        #: By thread id.
        self.states: dict[str, ReportedState] = {}
        #: Set once the first states and requests are in, or the connection is over.
        self.settled = asyncio.Event()
        self.was_accepted = False
        #: Why the connection failed, if it did.
        self.failure: str | None = None
        self._path = path
        self._on_change = on_change
        self._book = RequestBook()
        #: The waiting threads that we have subscribed to, and those of them whose requests have had time to come.
        self._resumed: set[str] = set()
        self._replayed: set[str] = set()
        #: The daemon subscribes every client to each new sub-agent, without being asked.
        self._unwanted: set[str] = set()
        self._has_news = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def requests(self, thread_id: str) -> list[RequestDetail]:
        return [pending.detail for pending in self._book.of(thread_id)] if self._is_waiting(thread_id) else []

    def expects_requests(self, thread_id: str) -> bool:
        return self._is_waiting(thread_id) and thread_id not in self._replayed

    def _is_waiting(self, thread_id: str) -> bool:
        return self.states.get(thread_id) in WAITING

    async def _run(self) -> None:
        try:
            async with connected(self._path, self._note) as link:
                self.was_accepted = True
                await self._follow(link)
        except LinkClosedError:
            logger.info("The daemon has gone. We connect again when one next holds a thread.")
        except (OSError, DaemonError) as error:
            self.failure = text.one_line(str(error) or type(error).__name__, 200)
            logger.warning("Cannot follow Codex's daemon at %s", self._path, exc_info=True)
        finally:
            self.states = {}
            self.settled.set()
            self._on_change()

    async def _follow(self, link: Link) -> None:
        params: Json | None = {}
        while params is not None:
            page = await link.call("thread/loaded/list", params)
            await asyncio.gather(*(self._read(link, thread_id) for thread_id in strings(page.get("data"))))
            params = {"cursor": page["nextCursor"]} if page.get("nextCursor") else None
        while True:
            self._has_news.clear()
            await self._adjust_subscriptions(link)
            self.settled.set()
            await link.until(self._has_news)

    async def _read(self, link: Link, thread_id: str) -> None:
        def note(result: Json) -> None:
            self._note_status(thread_id, mapping(mapping(result.get("thread")).get("status")))

        with suppress(DaemonError):  # The thread was unloaded after it was listed.
            await link.call("thread/read", {"threadId": thread_id}, note)

    async def _adjust_subscriptions(self, link: Link) -> None:
        for thread_id in self._resumed | self._unwanted:
            if not self._is_waiting(thread_id):
                with suppress(DaemonError):  # The thread has been unloaded, which ends a subscription too.
                    await link.call("thread/unsubscribe", {"threadId": thread_id})
                self._book.forget(thread_id)
                for threads in (self._resumed, self._replayed, self._unwanted):
                    threads.discard(thread_id)
        await asyncio.gather(*(self._subscribe(link, thread_id) for thread_id in self.states.keys() - self._resumed))

    async def _subscribe(self, link: Link, thread_id: str) -> None:
        if not self._is_waiting(thread_id):
            return
        self._resumed.add(thread_id)
        try:
            await self._book.subscribe(link, thread_id)
            with suppress(TimeoutError):  # The thread waits for something that is not sent to us.
                async with asyncio.timeout(_REPLAY_SECONDS):
                    while self._is_waiting(thread_id) and not self._book.of(thread_id):
                        await asyncio.sleep(0.01)
            # The requests are sent in one burst, so one more round trip brings in the rest.
            await self._read(link, thread_id)
        except DaemonError:
            logger.warning("Cannot learn what thread %s asks", thread_id, exc_info=True)
        self._replayed.add(thread_id)
        self._on_change()

    def _note(self, message: Json) -> None:
        method, params = string(message.get("method")), mapping(message.get("params"))
        thread_id = string(params.get("threadId"))
        if method in ("thread/status/changed", "thread/closed"):
            self._note_status(thread_id, mapping(params.get("status")))
        elif thread_id and thread_id not in self._resumed and method.startswith(("turn/", "item/", "hook/")):
            self._unwanted.add(thread_id)
            self._has_news.set()
        if self._book.note(message):
            self._on_change()

    def _note_status(self, thread_id: str, status: Json) -> None:
        if state := state_in(status):
            self.states[thread_id] = state
        else:
            self.states.pop(thread_id, None)
        self._has_news.set()
        self._on_change()
