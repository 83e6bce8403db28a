"""The app: it takes snapshots from the monitor, hands them to the screen on top, and raises alerts."""

from __future__ import annotations

import importlib
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen

from dashboard import text
from dashboard.actions import notify
from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.index.schema import DamagedIndexError
from dashboard.live import agents
from dashboard.live.alerts import Alert, Alerts
from dashboard.live.monitor import Monitor
from dashboard.live.snapshot import Snapshot
from dashboard.reports.moment import Moment
from dashboard.settings import Settings
from dashboard.system import tmux
from dashboard.ui import bindings, theme
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.screens.board import WIDE, Board
from dashboard.ui.screens.page import Page
from dashboard.ui.widgets.line_widget import Drawn

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the styles inside the package, and a checkout has them beside it.
_STYLES = _PACKAGE / "styles" if (_PACKAGE / "styles").is_dir() else _PACKAGE.parent / "styles"


class Dashboard(App[bool]):
    """Returns True if the user asked for the demo."""

    TITLE = "codexdash"
    CSS_PATH = [_STYLES / "app.tcss", _STYLES / "board.tcss"]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-tall")]
    COMMAND_PALETTE_BINDING = "ctrl+p"
    BINDINGS = [
        *bind("history", "hooks", "escalations", "compactions", "stats", "palette", "theme", "mute", "help", "quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, settings: Settings, *, is_demo: bool = False, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.settings, self.is_demo, self.muted = settings, is_demo, settings.muted
        self.monitor = Monitor(settings, clock)
        self.snapshot = Snapshot(Moment(clock()))
        #: Messages that could not be sent, by session.
        self.drafts: dict[str, str] = {}
        self._alerts = Alerts(clock(), settings.long_turn_seconds)
        self._window_title: str | None = None
        self._ascii_only = [theme.AsciiOnly()] if settings.ascii else []
        self.animation_level = "none"
        for own in theme.THEMES:
            self.register_theme(own)
        self.ansi_theme_dark, self.ansi_theme_light = map(theme.ansi_colours, theme.THEMES)
        if settings.theme and settings.theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise UserError(f"{settings.place_of('theme')}: no theme is named {settings.theme!r}. Try {names}.")
        chosen = settings.theme or theme.remembered(settings)
        self.theme = chosen if chosen and chosen in self.available_themes else "dark"
        self.palette = theme.Palette(self)

    def get_default_screen(self) -> Screen[Any]:
        return Board()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii_only]

    def on_load(self) -> None:
        self.set_keymap(self.settings.keys)

    def on_mount(self) -> None:
        self.watch(self, "theme", self._theme_changed, init=False)
        self.run_worker(self._follow(), group="monitor")

    def on_unmount(self) -> None:
        if self._window_title:
            self._write(notify.RESTORE_TITLE)

    async def _follow(self) -> None:
        async with aclosing(self.monitor.snapshots()) as snapshots:
            async for snapshot in snapshots:
                if snapshot.notice and snapshot.notice != self.snapshot.notice:
                    self.tell(snapshot.notice)
                self.snapshot = snapshot
                if page := next((s for s in reversed(self.screen_stack) if isinstance(s, Page) and s.is_mounted), None):
                    page.snapshot_changed()
                for alert in self._alerts.due(snapshot):
                    if not self.muted:
                        self._raise(alert)
                self._retitle(snapshot)

    def _write(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def _retitle(self, snapshot: Snapshot) -> None:
        title = f"{agents.summary(snapshot.agents, len(snapshot.failing))} - codexdash"
        if self.settings.title and title != self._window_title:
            shown = title.translate(text.ASCII) if self.settings.ascii else title
            self._write(notify.SAVE_TITLE * (self._window_title is None) + notify.title_sequence(shown))
            self._window_title = title

    def _raise(self, alert: Alert) -> None:
        settings = self.settings
        if settings.toast:
            is_failure = alert.kind in ("error", "loop", "finished_over_failure")
            severity: Any = "error" if is_failure else "information" if alert.kind == "finished" else "warning"
            self.notify(text.clip(alert.message, 120), title=alert.title, severity=severity, markup=False)
        if settings.bell:
            self.bell()
        if settings.desktop:
            self._write(notify.desktop_sequence(alert))
        if settings.alert_command:
            self.start(lambda: notify.run_command(alert, settings))

    def flags(self) -> list[Line]:
        """What every screen's header says of the app itself."""
        progress = self.snapshot.progress
        flags: list[Line] = [[("DEMO", "hit bold")]] if self.is_demo else []
        flags += [[(f"indexing {progress.percent}%", "info")]] if progress else []
        return flags + ([[("muted", "muted")]] if self.muted else [])

    def tell(self, message: str, *, is_error: bool = False) -> None:
        self.notify(
            text.block(message),
            severity="error" if is_error else "information",
            timeout=10 if is_error else 3,
            markup=False,
        )

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run something that may fail in a way that the user should hear of."""
        index = self.monitor.index
        try:
            await work()
        except UserError as error:
            self.tell(str(error), is_error=True)
        except DamagedIndexError as damage:
            self.monitor.report_damage(damage)
        except Exception:
            if self.monitor.index is index:  # Otherwise the index was closed under it, to be rebuilt.
                raise

    def start(self, work: Callable[[], Awaitable[None]], screen: Page | None = None, group: str = "deeds") -> None:
        """A screen's work ends with the screen, or when more of its group is started."""

        guarded: Any = partial(self._guarded, work)
        (screen or self).run_worker(guarded, group=group, exclusive=screen is not None)

    def copy(self, words: str) -> None:
        words = "\n".join("\t".join(map(text.safe, line.split("\t"))) for line in words.split("\n"))
        self.copy_to_clipboard(words)
        self.tell(f"Copied: {text.one_line(words, 80)}")
        if tmux.own_socket():
            from dashboard.actions import panes

            self.start(lambda: panes.copy(words))

    def open_transcript(self, session: Session, item_id: int | None, words: str = "") -> None:
        from dashboard.ui.screens.transcript import TranscriptScreen

        self.push_screen(TranscriptScreen(session, item_id, words))

    def _go_to(self, module: str, name: str) -> None:
        """The main screens lie side by side over the board. Each is imported when it is first wanted."""
        screen = getattr(importlib.import_module(f"dashboard.ui.screens.{module}"), name)
        while len(self.screen_stack) > 1 and not isinstance(self.screen, screen):
            self.pop_screen()
        if not isinstance(self.screen, screen):
            self.push_screen(screen())

    def action_history(self) -> None:
        self._go_to("history", "HistoryScreen")

    def action_hooks(self) -> None:
        self._go_to("hooks", "HooksScreen")

    def action_escalations(self) -> None:
        self._go_to("escalations", "LedgerScreen")

    def action_compactions(self) -> None:
        self._go_to("compactions", "CompactionsScreen")

    def action_stats(self) -> None:
        self._go_to("stats", "StatsScreen")

    def action_help(self) -> None:
        from dashboard.ui.screens.help import HelpScreen

        if isinstance(self.screen, HelpScreen):
            self.pop_screen()
        else:
            self.push_screen(HelpScreen(bindings.active(self.screen), has_panes=isinstance(self.screen, Board)))

    def action_palette(self) -> None:
        self.action_command_palette()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for action, (keys, label) in bindings.active(screen).items():
            if isinstance(screen, Page) and action not in ("up", "down", "page_up", "page_down", "palette"):
                yield SystemCommand(
                    label.capitalize(), " ".join(keys).replace("[", r"\["), partial(screen.action_press, action)
                )
        yield SystemCommand("Choose a theme", "Any of Textual's", self.action_change_theme)

    def action_mute(self) -> None:
        self.muted = not self.muted
        self.screen.query(Drawn).first().redraw()

    def action_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"

    def _theme_changed(self, name: str) -> None:
        self.palette = theme.Palette(self)
        self.run_worker(partial(theme.remember, self.settings, name), thread=True)
        for screen in self.screen_stack:
            screen.query(Drawn).refresh()
