"""Follows Codex's daemon, which knows the exact state of its threads and pushes each change.

It answers nothing. A subscriber keeps a thread loaded after its terminal has quit, so this subscribes to a thread only
during a turn: while the thread waits for the user, to learn what it asks, and throughout if hook runs are recorded.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING

from dashboard import text
from dashboard.harnesses.codex.daemon_link import DaemonError, Link, LinkClosedError, connected, sent_at
from dashboard.harnesses.codex.daemon_requests import RequestBook
from dashboard.model.actions import RequestDetail
from dashboard.model.status import ReportedState
from dashboard.sources.values import Json, mapping, string, strings

if TYPE_CHECKING:
    from dashboard.harnesses.codex.daemon_hooks import HookRecorder

WAITING: tuple[ReportedState, ...] = ("approval", "answer")
_FLAGS: dict[str, ReportedState] = {"waitingOnApproval": "approval", "waitingOnUserInput": "answer"}
_TYPES: dict[str, ReportedState] = {"active": "active", "idle": "idle", "systemError": "error"}
#: How long the daemon gets to send a thread's requests again.
_REPLAY_SECONDS = 1
#: A new thread cannot be subscribed to until it has a rollout, and one that makes a title never has one.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 30
#: A thread is unloaded a minute after its turn at the soonest, so news that is this fresh shows that it is loaded.
_FRESH_SECONDS = 2
_STALL_SECONDS = 10
#: These make up nearly all that a busy turn sends to a subscriber.
_UNWANTED = (
    "item/agentMessage/delta", "item/plan/delta", "item/reasoning/summaryTextDelta", "item/reasoning/summaryPartAdded",
    "item/reasoning/textDelta", "item/commandExecution/outputDelta", "item/commandExecution/terminalInteraction",
    "item/fileChange/outputDelta", "item/fileChange/patchUpdated", "item/mcpToolCall/progress", "item/completed",
    "rawResponseItem/completed", "rawResponse/completed", "turn/diff/updated", "turn/plan/updated",
    "thread/tokenUsage/updated", "thread/sample/textDelta", "thread/realtime/outputAudio/delta",
    "thread/realtime/transcript/delta", "thread/realtime/item/transcript/delta", "account/rateLimits/updated",
)  # fmt: skip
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
        self._recorder: HookRecorder | None = None
        #: When the daemon sent each thread's state.
        self._sent_at: dict[str, float] = {}
        #: The threads that a task attends to, each with the event that tells that task of a new state.
        self._attended: dict[str, asyncio.Event] = {}
        #: The waiting threads whose requests have had time to come.
        self._replayed: set[str] = set()
        #: The daemon subscribes every client to each new sub-agent, without being asked.
        self._unasked: set[str] = set()
        self._helpers: set[asyncio.Task[None]] = set()
        self._has_news = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def record_hooks(self, make_recorder: Callable[[], HookRecorder]) -> None:
        """From now on, stay subscribed through each turn. A second call changes nothing."""
        if self._recorder is None:
            self._recorder = make_recorder()
            self._has_news.set()

    def requests(self, thread_id: str) -> list[RequestDetail]:
        return [pending.detail for pending in self._book.of(thread_id)] if self._is_waiting(thread_id) else []

    def expects_requests(self, thread_id: str) -> bool:
        return self._is_waiting(thread_id) and thread_id not in self._replayed

    def _is_waiting(self, thread_id: str) -> bool:
        return self.states.get(thread_id) in WAITING

    def _is_wanted(self, thread_id: str) -> bool:
        return self._is_waiting(thread_id) or (self._recorder is not None and self.states.get(thread_id) == "active")

    async def _run(self) -> None:
        try:
            async with connected(self._path, self._note, _UNWANTED) as link:
                self.was_accepted = True
                try:
                    await self._follow(link)
                finally:
                    for helper in self._helpers:
                        helper.cancel()
                    # Whatever ended the connection has ended these too, and it is reported below.
                    await asyncio.gather(*self._helpers, return_exceptions=True)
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
        is_recording = False
        while True:
            self._has_news.clear()
            for helper in [helper for helper in self._helpers if helper.done()]:
                self._helpers.remove(helper)
                helper.result()
            if self._recorder and not is_recording:
                is_recording = True
                self._start(self._recorder.run(link))
                self._start(link.hang_up_if_stalled(_STALL_SECONDS))
            for thread_id in {*filter(self._is_wanted, self.states), *self._unasked} - self._attended.keys():
                self._attended[thread_id] = asyncio.Event()
                self._start(self._attend(link, thread_id))
            if not any(map(self.expects_requests, self.states)):
                self.settled.set()
            await link.until(self._has_news)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        helper = asyncio.create_task(work)
        helper.add_done_callback(lambda _: self._has_news.set())
        self._helpers.add(helper)

    async def _read(self, link: Link, thread_id: str) -> None:
        def note(result: Json) -> None:
            self._note_status(thread_id, mapping(mapping(result.get("thread")).get("status")), time.time())

        try:
            await link.call("thread/read", {"threadId": thread_id}, note)
        except DaemonError:
            self._note_status(thread_id, {}, time.time())  # The thread has been unloaded since we heard of it.

    async def _attend(self, link: Link, thread_id: str) -> None:
        """One task makes all the calls about a thread, so that no subscription can overtake its own end."""
        changed, is_subscribed, retry_seconds = self._attended[thread_id], False, _FIRST_RETRY_SECONDS
        while self._is_wanted(thread_id):
            changed.clear()
            must_subscribe = self.expects_requests(thread_id) or not (is_subscribed or self._is_waiting(thread_id))
            if not must_subscribe:
                await changed.wait()
            elif abs(time.time() - self._sent_at[thread_id]) > _FRESH_SECONDS:
                # Subscribing would load the thread again if it has ended since then.
                await self._read(link, thread_id)
            elif self._is_waiting(thread_id):
                is_subscribed = await self._learn_requests(link, thread_id) or is_subscribed
            elif not (is_subscribed := await _listen(link, thread_id)):
                with suppress(TimeoutError):  # It is time to try again.
                    await asyncio.wait_for(changed.wait(), retry_seconds)
                retry_seconds = min(2 * retry_seconds, _LAST_RETRY_SECONDS)
        with suppress(DaemonError):  # The thread has been unloaded, which ends a subscription too.
            await link.call("thread/unsubscribe", {"threadId": thread_id})
        self._book.forget(thread_id)
        self._replayed.discard(thread_id)
        self._unasked.discard(thread_id)
        del self._attended[thread_id]
        if self._recorder:
            self._recorder.note_leaving(thread_id)

    async def _learn_requests(self, link: Link, thread_id: str) -> bool:
        """Returns whether it has subscribed."""
        is_subscribed = False
        try:
            await self._book.subscribe(link, thread_id)
            is_subscribed = True
            with suppress(TimeoutError):  # The thread waits for something that is not sent to us.
                async with asyncio.timeout(_REPLAY_SECONDS):
                    while self._is_waiting(thread_id) and not self._book.of(thread_id):
                        await asyncio.sleep(0.01)
            # The requests are sent in one burst, so one more round trip brings in the rest.
            await self._read(link, thread_id)
        except DaemonError:
            logger.warning("Cannot learn what thread %s asks", thread_id, exc_info=True)
        if self._is_waiting(thread_id):
            self._replayed.add(thread_id)
        self._has_news.set()
        self._on_change()
        return is_subscribed

    def _note(self, message: Json) -> None:
        method, params = string(message.get("method")), mapping(message.get("params"))
        thread_id = string(params.get("threadId"))
        if method in ("thread/status/changed", "thread/closed"):
            self._note_status(thread_id, mapping(params.get("status")), sent_at(message) or 0)
        elif thread_id and thread_id not in self._attended and method.startswith(("turn/", "item/", "hook/")):
            self._unasked.add(thread_id)
            self._has_news.set()
        if self._recorder and method in ("hook/started", "hook/completed"):
            self._recorder.note(thread_id, message)
        if self._book.note(message):
            self._on_change()

    def _note_status(self, thread_id: str, status: Json, at: float) -> None:
        if state := state_in(status):
            self.states[thread_id], self._sent_at[thread_id] = state, at
        else:
            self.states.pop(thread_id, None)
            self._sent_at.pop(thread_id, None)
        if state not in WAITING:
            self._replayed.discard(thread_id)
        if changed := self._attended.get(thread_id):
            changed.set()
        self._has_news.set()
        self._on_change()


async def _listen(link: Link, thread_id: str) -> bool:
    """Returns whether it has subscribed."""
    try:
        await link.call("thread/resume", {"threadId": thread_id, "excludeTurns": True})
    except DaemonError as error:
        logger.debug("Cannot listen to thread %s yet: %s", thread_id, error)
        return False
    return True
