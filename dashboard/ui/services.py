"""What screens and session actions may ask of the app. They depend on this protocol so that they need not import it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from textual.screen import Screen

from dashboard.backend import Backend
from dashboard.live.snapshot import Snapshot
from dashboard.model.session import Session
from dashboard.settings import Settings
from dashboard.ui.lines import Line

Answer = TypeVar("Answer")
Work = Callable[[], Awaitable[None]]


class AppServices(Protocol):
    settings: Settings
    is_demo: bool
    backend: Backend
    snapshot: Snapshot
    #: Messages that could not be sent, by session id.
    drafts: dict[str, str]

    def header_flags(self) -> list[Line]:
        """What every screen's header says about the app itself, such as that it is muted."""

    def show_message(self, message: str, *, is_error: bool = False, seconds: float = ...) -> None:
        """Show a toast."""

    def start(self, work: Work) -> None:
        """Run work in the background. It must not open anything, because keys do not wait for it."""

    def start_action(self, work: Work) -> None:
        """Run what a key asked for. Later keys go to its dialogs or wait for its end, and are dropped if it fails."""

    def load(self, work: Work, screen: Screen[Any], group: str) -> None:
        """Run work for a screen. It ends with the screen, or when more work of its group starts."""

    def hold_keys_while_loading(self, screen: Screen[Any]) -> None:
        """Make later keys wait, for a short time at most, for what a screen is loading now."""

    def copy(self, content: str) -> None:
        """Put a text on the clipboard with its secrets masked, unless the settings say not to, and say so."""

    def copy_unmasked(self, content: str) -> None:
        """Copy an id or a command line, which has to stay exact."""

    def open_transcript(self, session: Session, item_id: int | None, search_text: str = "") -> None:
        """Open a session's transcript, at an item if one is given."""

    def open_changes(self, session: Session) -> None:
        """Open a session's transcript at the files that it changed."""

    def open_bill(self, session: Session) -> None:
        """Open a session's transcript at its bill."""

    def open_history(self, typed: str) -> None:
        """Open the history over the current screen, with a filter, and with the dearest session first."""

    def open_request(self, agent_id: str | None = None) -> None:
        """Open what an agent asks, or with no id the request that has waited longest."""

    def mark_seen(self, session: Session) -> None:
        """Take what has happened in a session out of the inbox."""

    async def ask(self, dialog: Screen[Answer]) -> Answer:
        """Show a dialog, and wait for its answer."""

    def suspend(self) -> AbstractContextManager[None]:
        """Hand the terminal to another program."""
