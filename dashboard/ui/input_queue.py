"""Gives the app one key at a time, each only when the one before it has had its whole effect.

Textual sends a key to whatever has the focus as the key arrives. Keys that arrive together would then miss the line or
the screen that the first of them opens, and run as commands on the screen below it.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from textual import events
from textual.app import App
from textual.command import CommandPalette
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input
from textual.worker import Worker

#: A screen that takes longer than this to load gets its keys anyway, so that the user can leave it.
LOAD_SECONDS = 2.0
_POLL_SECONDS = 0.005


class _Hold(NamedTuple):
    worker: Worker[Any]
    screen: Screen[Any]
    deadline: float


def is_ordered(event: events.Event) -> bool:
    """Whether this is a key, a paste or a click that has just come from the terminal."""
    is_input = isinstance(event, events.InputEvent | events.Paste) and not isinstance(event, events.MouseMove)
    return is_input and not event.is_forwarded


class InputQueue:
    def __init__(self, app: App[Any], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._waiting: deque[events.Event] = deque()
        self._holds: list[_Hold] = []
        self._is_scheduled = False

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    async def put(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and event.key == "ctrl+c":  # As in a shell, it overtakes what was typed ahead.
            self.discard()
            await self._deliver(event)
            return
        self._waiting.append(event)
        if not self._is_scheduled:
            await self._deliver_next()

    def hold_for(self, worker: Worker[Any], screen: Screen[Any], seconds: float = math.inf) -> None:
        """Keep keys from a screen until some work has ended. A dialog over that screen still gets them."""
        self._holds.append(_Hold(worker, screen, time.monotonic() + seconds))

    def discard(self) -> None:
        self._waiting.clear()

    async def _deliver_next(self) -> None:
        """This runs as one of the app's own messages, so the app is never in the middle of another."""
        self._is_scheduled = False
        if not self._waiting:
            return
        is_held = self._is_held(self._waiting[0])
        if not is_held and not self._has_messages_in_flight():
            is_typing = self._is_letter(self._waiting[0])
            await self._deliver(self._waiting.popleft())
            # A letter in an input opens nothing, so the letters after it can follow at once.
            while is_typing and self._waiting and self._is_letter(self._waiting[0]):
                await self._deliver(self._waiting.popleft())
        if self._waiting:
            self._is_scheduled = True
            delay = _POLL_SECONDS if is_held else 0
            asyncio.get_running_loop().call_later(delay, self._app.call_later, self._deliver_next)

    def _is_letter(self, event: events.Event) -> bool:
        return isinstance(event, events.Key) and event.is_printable and isinstance(self._app.focused, Input)

    def _is_held(self, event: events.Event) -> bool:
        screen, now = self._app.screen, time.monotonic()
        self._holds = [hold for hold in self._holds if not hold.worker.is_finished and now < hold.deadline]
        if isinstance(screen, CommandPalette):
            # Letters need not wait for the palette's search, but a key that chooses among its results must.
            is_searching = any(worker.node is screen and not worker.is_finished for worker in self._app.workers)
            return is_searching and not self._is_letter(event)
        return any(hold.screen is screen for hold in self._holds)

    def _has_messages_in_flight(self) -> bool:
        widgets = self._app.screen.walk_children(Widget, with_self=True)
        return _has_messages(self._app) or any(not widget.is_mounted or _has_messages(widget) for widget in widgets)


def _has_messages(pump: MessagePump) -> bool:
    # Textual takes the next message out of the queue early, to see whether it replaces the current one.
    return pump.is_running and (pump.message_queue_size > 0 or pump._pending_message is not None)
