"""A page on which a key agrees to something, and so must have been meant for what is on the screen."""

from __future__ import annotations

from textual import events
from textual.message import Message

from dashboard.ui.key_guard import KeyGuard
from dashboard.ui.screens.page import Page

TOO_SOON = "That key came too soon. Press it again."


class GuardedPage(Page):
    HAS_TOASTS = False

    def __init__(self) -> None:
        super().__init__()
        self.guard = KeyGuard()

    def note_shown(self) -> None:
        self.app.clear_notifications()  # A toast could cover a part of it.
        self.guard.show(Message().time)  # This is the clock that stamps each key.

    def on_key(self, event: events.Key) -> None:
        self.guard.note_key(event.key, event.time)
        self.call_after_refresh(self.redraw_bars)

    async def action_press(self, action: str) -> None:
        self.guard.note_key(action, Message().time)
        await super().action_press(action)

    def on_rows_moved(self) -> None:
        self.redraw_bars()
