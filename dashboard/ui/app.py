"""The app: it takes snapshots from the backend, hands them to the screen on top, and raises alerts."""

from __future__ import annotations

import asyncio
import logging
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.driver import Driver
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.theme import ThemeProvider
from textual.worker import WorkerFailed

from dashboard import text
from dashboard.actions import clipboard, notify
from dashboard.backend import Backend, NewBackend
from dashboard.errors import UserError
from dashboard.keys import EVERYWHERE
from dashboard.live.alerts import Alert, Alerts
from dashboard.live.snapshot import Snapshot
from dashboard.model import groups
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import LiveState
from dashboard.settings import Settings
from dashboard.ui import bindings, export, input_queue, theme
from dashboard.ui.bindings import bind
from dashboard.ui.dialogs import CommandPrompt
from dashboard.ui.lines import Line
from dashboard.ui.screens.board import Board
from dashboard.ui.screens.board_panes import WIDE
from dashboard.ui.screens.page import Page
from dashboard.ui.services import Answer, AppServices, Work
from dashboard.ui.widgets.line_widget import LineWidget

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the styles inside the package, and a checkout has them beside it.
_STYLES = _PACKAGE / "styles" if (_PACKAGE / "styles").is_dir() else _PACKAGE.parent / "styles"
#: The toast of any other kind of alert is a warning.
_SEVERITIES: dict[str, SeverityLevel] = {
    "error": "error",
    "loop": "error",
    "finished_over_failure": "error",
    "finished": "information",
}
#: Mounting a toast at once would hold up the same news on the screen itself.
_TOAST_DELAY_SECONDS = 0.05
_NOT_IN_PALETTE = ("up", "down", "page_up", "page_down", "palette")
logger = logging.getLogger(__name__)


class Dashboard(App[bool]):
    """Provides `AppServices` to the screens. Running it returns True if the user asked for the demo."""

    TITLE = "codexdash"
    CSS_PATH = [_STYLES / "app.tcss", _STYLES / "board.tcss"]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-tall")]
    COMMAND_PALETTE_BINDING = "ctrl+p"
    BINDINGS = [
        *bind(*EVERYWHERE),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(
        self,
        settings: Settings,
        new_backend: NewBackend = Backend,
        *,
        is_demo: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.is_demo = is_demo
        self.muted = settings.muted
        self.backend = new_backend(settings, self.show_message, None, clock)
        self.snapshot = Snapshot(LiveState(clock()))
        self.drafts: dict[str, str] = {}
        self._alerts = Alerts(clock(), settings.long_turn_seconds)
        self.input_queue = input_queue.InputQueue(self, super().on_event)
        self._board_is_ready = asyncio.Event()
        self._window_title: str | None = None
        self._ascii_only = [theme.AsciiOnly()] if settings.ascii else []
        self.animation_level = "none"
        self._set_up_themes(settings)
        self.palette = theme.Palette(self)

    @property
    def services(self) -> AppServices:
        """The app as screens see it. The return type makes mypy check it against the protocol."""
        return self

    def _set_up_themes(self, settings: Settings) -> None:
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.ansi_theme_dark = theme.ansi_colours(theme.DARK)
        self.ansi_theme_light = theme.ansi_colours(theme.LIGHT)
        if settings.theme and settings.theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise UserError(f"{settings.place_of('theme')}: no theme is named {settings.theme!r}. Try {names}.")
        chosen = settings.theme or theme.load_choice(settings)
        self.theme = chosen if chosen and chosen in self.available_themes else "dark"

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from dashboard.ui.driver import TerminalDriver

        return TerminalDriver

    def refresh_css(self, animate: bool = True) -> None:
        """Before there is a screen, Textual would parse the styles once for its own theme and again for ours."""
        if self.screen_stack:
            super().refresh_css(animate)
        else:
            self.stylesheet.set_variables(self.get_css_variables())

    def get_default_screen(self) -> Screen[Any]:
        return Board()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii_only]

    def on_load(self) -> None:
        self.set_keymap(self.settings.keys)

    def on_mount(self) -> None:
        self.watch(self, "theme", self._theme_changed, init=False)
        self.run_worker(self.backend.follow(self._take_snapshot, with_costs=True), group="monitor")
        self.input_queue.hold_for(self.run_worker(self._board_is_ready.wait), self.screen, input_queue.LOAD_SECONDS)

    async def on_event(self, event: events.Event) -> None:
        if input_queue.is_ordered(event):
            await self.input_queue.put(event)
        else:
            await super().on_event(event)

    def pop_screen(self) -> AwaitComplete:
        """Textual would cancel the screen's work only after removing the widgets that the work fills."""
        self.workers.cancel_node(self.screen)
        return super().pop_screen()

    async def on_unmount(self) -> None:
        self.workers.cancel_all()
        await self.backend.close()
        if self._window_title:
            self._write(notify.RESTORE_TITLE)

    def _handle_exception(self, error: Exception) -> None:
        """Textual passes every unhandled error here, and then ends the app."""
        logger.error("The dashboard failed", exc_info=error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)

    async def _take_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        if snapshot.agents or snapshot.latest or snapshot.complete or snapshot.problem:
            self._board_is_ready.set()
        for screen in reversed(self.screen_stack):
            if isinstance(screen, Page) and screen.is_mounted:
                screen.snapshot_changed()
                break
        for alert in self._alerts.due(snapshot):
            if not self.muted:
                self._announce(alert)
        self._update_window_title(snapshot)

    def _write(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def _update_window_title(self, snapshot: Snapshot) -> None:
        title = f"{groups.summary(snapshot.agents, len(snapshot.failing), snapshot.hosts)} - codexdash"
        if self.settings.title and title != self._window_title:
            shown = title.translate(text.ASCII) if self.settings.ascii else title
            save_original = notify.SAVE_TITLE if self._window_title is None else ""
            self._write(save_original + notify.title_sequence(shown))
            self._window_title = title

    def _announce(self, alert: Alert) -> None:
        settings = self.settings
        if settings.toast:
            self.set_timer(_TOAST_DELAY_SECONDS, partial(self._toast, alert))
        if settings.bell:
            self.bell()
        if settings.desktop or settings.alert_command:
            self.start(lambda: self._send_out(alert))

    def _toast(self, alert: Alert) -> None:
        """By now the app may be closing, and have no screen."""
        if self.screen_stack and (not isinstance(self.screen, Page) or self.screen.HAS_TOASTS):
            severity = _SEVERITIES.get(alert.kind, "warning")
            self.notify(text.clip(alert.message, 120), title=alert.title, severity=severity, markup=False)

    async def _send_out(self, alert: Alert) -> None:
        if self.settings.redact:
            alert = await asyncio.to_thread(notify.masked, alert)
        if self.settings.desktop:
            self._write(notify.desktop_sequence(alert))
        if self.settings.alert_command:
            await notify.run_command(alert, self.settings)

    def header_flags(self) -> list[Line]:
        flags: list[Line] = []
        if self.is_demo:
            flags.append([("DEMO", "hit bold")])
        if progress := self.snapshot.progress:
            flags.append([(f"{progress.task} {progress.percent}%", "info")])
        for state, mark, role in (("lost", "⚠", "bad"), ("connecting", "…", "muted")):
            if names := [host.name for host in self.snapshot.hosts if host.state == state]:
                flags.append([(f"{mark} {names[0] if len(names) == 1 else f'{len(names)} hosts'}", role)])
        if self.muted:
            flags.append([("muted", "muted")])
        return flags

    def show_message(self, message: str, *, is_error: bool = False, seconds: float = 3) -> None:
        self.notify(
            text.block(message),
            severity="error" if is_error else "information",
            timeout=10 if is_error else seconds,
            markup=False,
        )

    async def _run_reporting_errors(self, work: Work) -> None:
        try:
            await work()
        except UserError as error:
            self.show_message(str(error), is_error=True)

    def start(self, work: Work) -> None:
        guarded: Any = partial(self._run_reporting_errors, work)  # Textual's type for a worker rejects this.
        self.run_worker(guarded, group="actions")

    def start_action(self, work: Work) -> None:
        async def act() -> None:
            try:
                await work()
            except UserError as error:
                self.input_queue.discard()  # Those keys may have been meant for a dialog that will not open now.
                self.show_message(str(error), is_error=True)

        self.input_queue.hold_for(self.run_worker(act, group="actions"), self.screen)

    def load(self, work: Work, screen: Screen[Any], group: str) -> None:
        if self.is_running and screen in self.screen_stack:  # A screen still gets messages while it is being removed.
            guarded: Any = partial(self._run_reporting_errors, work)
            screen.run_worker(guarded, group=group, exclusive=True)

    def hold_keys_while_loading(self, screen: Screen[Any]) -> None:
        for worker in self.workers:
            if worker.node is screen:
                self.input_queue.hold_for(worker, screen, input_queue.LOAD_SECONDS)

    def mark_seen(self, session: Session) -> None:
        async def mark() -> None:
            scope = Scope(session_id=session.id)
            if await self.backend.unseen(scope):
                await self.backend.mark_seen(scope)

        self.start(mark)

    async def ask(self, dialog: Screen[Answer]) -> Answer:
        return await self.push_screen_wait(dialog)

    def copy(self, content: str) -> None:
        async def mask_and_copy() -> None:
            masked = await export.masked(self, content)
            self._put_on_clipboard(masked.text, f"Copied, with {masked.summary} masked" if masked.masks else "Copied")

        if self.settings.redact:
            self.run_worker(mask_and_copy, group="masking", exclusive=True)  # type: ignore[arg-type]
        else:
            self.copy_unmasked(content)

    def copy_unmasked(self, content: str) -> None:
        self.workers.cancel_group(self, "masking")  # An earlier copy must not arrive after this one.
        self._put_on_clipboard(content, "Copied")

    def _put_on_clipboard(self, content: str, outcome: str) -> None:
        safe_lines = ["\t".join(map(text.safe, line.split("\t"))) for line in content.split("\n")]
        safe_content = "\n".join(safe_lines)
        self.copy_to_clipboard(safe_content)
        self.show_message(f"{outcome}: {text.one_line(safe_content, 80)}")
        self.start(lambda: clipboard.copy(safe_content))

    # Each screen is imported when it is first opened, so that the board starts sooner.

    def open_transcript(self, session: Session, item_id: int | None, search_text: str = "") -> None:
        from dashboard.ui.screens.transcript import TranscriptScreen

        self.push_screen(TranscriptScreen(session, item_id, search_text))

    def open_changes(self, session: Session) -> None:
        from dashboard.ui.screens.transcript import CHANGES_TAB, TranscriptScreen

        self.push_screen(TranscriptScreen(session, tab=CHANGES_TAB))

    def open_bill(self, session: Session) -> None:
        from dashboard.ui.screens.transcript import BILL_TAB, TranscriptScreen

        self.push_screen(TranscriptScreen(session, tab=BILL_TAB))

    def open_history(self, typed: str) -> None:
        from dashboard.ui.screens.history import HistoryScreen

        self.push_screen(HistoryScreen(typed, "cost"))

    def open_request(self, agent_id: str | None = None) -> None:
        from dashboard.ui.screens.request import RequestScreen

        self.push_screen(RequestScreen(agent_id))

    def action_requests(self) -> None:
        if groups.longest_waiting_first(self.snapshot.agents):
            self.open_request()
        else:
            self.input_queue.discard()  # Those keys were meant for a request.
            self.show_message("No agent is waiting for you.")

    def _open_main_screen(self, screen_type: type[Page]) -> None:
        """Go back to this screen if it is open. Otherwise open it directly over the board."""
        while len(self.screen_stack) > 1 and not isinstance(self.screen, screen_type):
            self.pop_screen()
        if not isinstance(self.screen, screen_type):
            self.push_screen(screen_type())

    def action_inbox(self) -> None:
        from dashboard.ui.screens.inbox import InboxScreen

        self._open_main_screen(InboxScreen)

    def action_history(self) -> None:
        from dashboard.ui.screens.history import HistoryScreen

        self._open_main_screen(HistoryScreen)

    def action_hooks(self) -> None:
        from dashboard.ui.screens.hooks import HooksScreen

        self._open_main_screen(HooksScreen)

    def action_escalations(self) -> None:
        from dashboard.ui.screens.escalations import EscalationsScreen

        self._open_main_screen(EscalationsScreen)

    def action_compactions(self) -> None:
        from dashboard.ui.screens.compactions import CompactionsScreen

        self._open_main_screen(CompactionsScreen)

    def action_stats(self) -> None:
        from dashboard.ui.screens.stats import StatsScreen

        self._open_main_screen(StatsScreen)

    def action_help(self) -> None:
        from dashboard.ui.screens.help import HelpScreen

        if isinstance(self.screen, HelpScreen):
            self.pop_screen()
        else:
            self.push_screen(HelpScreen(bindings.active(self.screen), has_panes=isinstance(self.screen, Board)))

    def action_palette(self) -> None:
        self.action_command_palette()

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, CommandPrompt):
            self.push_screen(CommandPrompt())

    def search_themes(self) -> None:
        self.push_screen(CommandPrompt([ThemeProvider], placeholder="Search for themes…"))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, Page):
            for action, shortcut in bindings.active(screen).items():
                if action not in _NOT_IN_PALETTE:
                    keys = " ".join(shortcut.keys).replace("[", r"\[")  # The palette reads this text as markup.
                    yield SystemCommand(shortcut.label.capitalize(), keys, partial(screen.action_press, action))
        yield SystemCommand("Choose a theme", "Any of Textual's", self.action_change_theme)

    def action_mute(self) -> None:
        self.muted = not self.muted
        header = self.screen.query(LineWidget).first()
        header.redraw()

    def action_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"

    def _theme_changed(self, name: str) -> None:
        self.palette = theme.Palette(self)
        self.run_worker(partial(theme.save_choice, self.settings, name), thread=True)
        for screen in self.screen_stack:
            screen.query(LineWidget).refresh()
