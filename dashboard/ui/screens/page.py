"""What every screen has: a header, key hints, a line to type a filter in, and reports loaded off the event loop."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from dashboard.events import Session
from dashboard.index.queries import Index
from dashboard.ui import bindings
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief, joined, length, spread
from dashboard.ui.views import header
from dashboard.ui.views.context import Context
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import Rows

if TYPE_CHECKING:
    from dashboard.ui.app import Dashboard

#: A report is loaded again at most once in this many times its own duration.
_RELOAD_PATIENCE = 10


class Page(Screen[Any]):
    AUTO_FOCUS = "Rows"
    BINDINGS = bind("back", "next_tab", "previous_tab")
    #: The actions named at the bottom, in order of importance.
    HINTS: ClassVar[tuple[str, ...]] = ()
    TABS: ClassVar[tuple[str, ...]] = ()
    PROMPT = "filter"
    heading = ""

    def __init__(self) -> None:
        super().__init__()
        self.tab = 0
        self.typed = ""
        self._returns_to: Widget | None = None
        self._hints: list[Line] = []
        self._loaded_revision = -1
        self._reload_after = 0.0

    @property
    def dash(self) -> Dashboard:
        return cast("Dashboard", self.app)

    @property
    def context(self) -> Context:
        return Context(self.dash.snapshot, self.dash.settings)

    def compose(self) -> ComposeResult:
        yield Bar(self.header_line, "header")
        if self.TABS:
            yield Bar(self.tab_line, "tabs")
        yield from self.body()
        yield Bar(self._footer_line, "footer")

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def header_line(self, width: int) -> Line:
        """Whoever needs the user stays in sight on every screen."""
        waiting = header.waiting(self.dash.snapshot, brief_form=width < 70)
        return spread(
            [brief(self.heading, "accent bold"), ("  ", ""), *self.subheading()],
            joined([*self.dash.flags(), waiting], "  "),
            width,
        )

    def subheading(self) -> Line:
        return []

    def tab_line(self, width: int) -> Line:
        return header.tabs([(name,) for name in self.TABS], [[] for _ in self.TABS], self.tab, width)

    def _footer_line(self, width: int) -> Line:
        if not self._hints:
            return []
        *hints, last = self._hints
        while hints and length(joined([*hints, last], "  ")) > width:
            hints.pop()
        return joined([*hints, last], "  ")

    def refresh_hints(self) -> None:
        active = bindings.active(self)
        if isinstance(self.focused, Input):
            active = {action: entry for action, entry in active.items() if action not in ("filter", "search")}
            active |= {"open": (["enter"], "accept")}
        self._hints = [
            [
                (active[action][0][0], f"accent @press('{action}')"),
                (f" {active[action][1]}", f"muted @press('{action}')"),
            ]
            for action in (*self.HINTS, "back", "help")
            if action in active
        ]
        self.redraw_bars()

    async def action_press(self, action: str) -> None:
        """Do what an action's key would."""
        if entry := next((entry for entry in self.active_bindings.values() if entry.binding.id == action), None):
            await self.app.run_action(action, entry.node)

    def redraw_bars(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()

    def on_descendant_focus(self) -> None:
        self.refresh_hints()

    def on_screen_resume(self) -> None:
        self.snapshot_changed()
        self.refresh_hints()

    def snapshot_changed(self) -> None:
        """Called each second and on every change, while this screen is on top."""
        revision = self.dash.snapshot.revision
        if revision != self._loaded_revision and time.monotonic() >= self._reload_after and self.dash.monitor.index:
            self._loaded_revision, self._reload_after = revision, float("inf")
            self.load(self._timed_reload, "reload")
        self.redraw()
        self.redraw_bars()

    async def _timed_reload(self, index: Index) -> None:
        began = time.monotonic()
        try:
            await self.reload(index)
        finally:
            self._reload_after = began + (time.monotonic() - began) * _RELOAD_PATIENCE
        self.redraw_bars()

    async def reload(self, index: Index) -> None:
        """Fetch the screen's report, at the start and when the index has changed."""

    def redraw(self) -> None:
        """Show what depends on the snapshot, the tab or the filter."""

    def load(self, work: Callable[[Index], Awaitable[None]], group: str) -> None:
        """Run a query in the background, in place of any earlier one of its group."""
        if index := self.dash.monitor.index:
            self.dash.start(partial(work, index), self, group)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.TABS) or action not in ("next_tab", "previous_tab")

    def action_tab(self, number: int) -> None:
        self.tab = number % len(self.TABS)
        self.tab_changed()
        self.refresh_hints()

    def tab_changed(self) -> None:
        self.redraw()

    def action_next_tab(self) -> None:
        self.action_tab(self.tab + 1)

    def action_previous_tab(self) -> None:
        self.action_tab(self.tab - 1)

    def action_filter(self) -> None:
        if not self.query(Input):
            line = Input(self.typed, self.PROMPT, id="typed", compact=True, select_on_focus=False)
            line.cursor_blink = False
            self.mount(line, before="#footer")
            self._returns_to = self.focused
        self.set_focus(self.query_one(Input))
        if self._returns_to:
            self._returns_to.add_class("-driven")

    def action_search(self) -> None:
        self.action_filter()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self.typed:
            self.typed = event.value
            self.typed_changed()
            self.redraw_bars()

    def typed_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self._leave_input()

    def _leave_input(self) -> None:
        self.query(Rows).remove_class("-driven")
        self.set_focus(self._returns_to)
        if not self.typed:
            self.query(Input).remove()

    def on_key(self, event: events.Key) -> None:
        """The arrows go on moving the list while its filter is typed."""
        if (
            isinstance(self.focused, Input)
            and isinstance(rows := self._returns_to, Rows)
            and event.key in ("up", "down")
        ):
            event.stop()
            (rows.action_up if event.key == "up" else rows.action_down)()

    def action_back(self) -> None:
        if not self.query(Input):
            self.leave()
            return
        self.typed = ""
        self._leave_input()
        self.typed_changed()
        self.redraw_bars()

    def leave(self) -> None:
        self.dismiss()


class SessionActions(Page):
    """For a screen on which something selected belongs to a session."""

    BINDINGS = bind("transcript", "jump", "message", "copy_id", "copy_resume", "resume", "fork")

    def selection(self) -> tuple[Session, int | None] | None:
        """The session, and the item in its transcript."""
        raise NotImplementedError

    def action_transcript(self) -> None:
        if chosen := self.selection():
            self.dash.open_transcript(*chosen)

    def _act(self, action: str) -> None:
        from dashboard.ui import session_actions

        if chosen := self.selection():
            self.dash.start(lambda: session_actions.DEEDS[action](self.dash, chosen[0]))

    def action_jump(self) -> None:
        self._act("jump")

    def action_message(self) -> None:
        self._act("message")

    def action_copy_id(self) -> None:
        self._act("copy_id")

    def action_copy_resume(self) -> None:
        self._act("copy_resume")

    def action_resume(self) -> None:
        self._act("resume")

    def action_fork(self) -> None:
        self._act("fork")
