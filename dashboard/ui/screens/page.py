"""What every screen has: a header, key hints, a line to type a filter in, and reports loaded off the event loop."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Protocol, cast

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from dashboard.backend import Backend
from dashboard.keys import ON_SESSION, SHORT_LABELS
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.ui import bindings, export, session_actions
from dashboard.ui.bindings import Shortcut, bind
from dashboard.ui.lines import Line, brief, joined, length, spread
from dashboard.ui.services import AppServices, Work
from dashboard.ui.views import header, output
from dashboard.ui.views.context import Context
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.pager import Document
from dashboard.ui.widgets.rows import Rows

_VERBS = {"jump": "jump", "view_pane": "view", "message": "send", "interrupt": "interrupt"}


class Selection(NamedTuple):
    session: Session
    #: The item to show in its transcript.
    item_id: int | None = None


class _HasServices(Protocol):
    @property
    def services(self) -> AppServices: ...


def _hint(action: str, shortcut: Shortcut) -> Line:
    on_click, label = f"@press('{action}')", SHORT_LABELS.get(shortcut.label, shortcut.label)
    return [(shortcut.keys[0], f"accent {on_click}"), (f" {label}", f"muted {on_click}")]


class Page(Screen[Any]):
    """The base of every full screen. A subclass gives `body`, and overrides `reload` and `redraw` to fill it."""

    AUTO_FOCUS = "Rows"
    BINDINGS = bind("back", "next_tab", "previous_tab")
    #: The actions named at the bottom, in order of importance.
    HINTS: ClassVar[tuple[str, ...]] = ()
    LAST_HINTS: ClassVar[tuple[str, ...]] = ("back", "help")
    TABS: ClassVar[tuple[str, ...]] = ()
    FILTER_PLACEHOLDER = "filter"
    #: The report is loaded again at most once in this many times its own duration.
    RELOAD_BACKOFF = 10
    #: Whether an alert may cover a part of the screen.
    HAS_TOASTS = True
    heading = ""

    def __init__(self) -> None:
        super().__init__()
        self.tab = 0
        #: What the user has typed as a filter or a search.
        self.filter_input = ""
        self._focused_before_filter: Widget | None = None
        #: The actions in HINTS that have nothing to do now, and so leave their room to others.
        self.idle_hints: set[str] = set()
        self._hints: list[Line] = []
        self._loaded_revision = -1
        self._reload_after = 0.0
        self._is_reloading = False
        self._has_loaded = False
        self._is_filling = True

    @property
    def services(self) -> AppServices:
        return cast(_HasServices, self.app).services

    @property
    def backend(self) -> Backend:
        return self.services.backend

    @property
    def context(self) -> Context:
        return Context(self.services.snapshot, self.services.settings)

    def compose(self) -> ComposeResult:
        yield Bar(self.header_line, "header")
        if self.TABS:
            yield Bar(self.tab_line, "tabs")
        yield from self.body()
        yield Bar(self._footer_line, "footer")

    def body(self) -> ComposeResult:
        """The widgets between the header and the key hints."""
        raise NotImplementedError

    def header_line(self, width: int) -> Line:
        """The heading, and how many agents need the user, so that no screen hides them."""
        left = [brief(self.heading, "accent bold"), ("  ", ""), *self.subheading()]
        waiting = header.waiting(self.services.snapshot, brief_form=width < 70)
        return spread(left, joined([*self.services.header_flags(), waiting], "  "), width)

    def subheading(self) -> Line:
        return []

    def tab_line(self, width: int) -> Line:
        return header.tabs([header.Tab(name) for name in self.TABS], self.tab, width)

    def _footer_line(self, width: int) -> Line:
        """As many hints as fit. The last one always stays."""
        if not self._hints:
            return []
        *hints, last = self._hints
        ends = accumulate((length(hint) + 2 for hint in hints), initial=length(last))
        return joined([*hints[: sum(end <= width for end in list(ends)[1:])], last], "  ")

    def refresh_hints(self) -> None:
        """Name the keys that work now at the bottom of the screen."""
        active = bindings.active(self)
        if isinstance(self.focused, Input):
            active.pop("filter", None)
            active.pop("search", None)
            active["open"] = Shortcut(["enter"], "accept")
        hidden = self.idle_hints | self.unusable()
        named = [action for action in (*self.HINTS, *self.LAST_HINTS) if action not in hidden]
        self._hints = [_hint(action, active[action]) for action in named if action in active]
        self.redraw_bars()

    def unusable(self) -> set[str]:
        """The actions whose keys would only say why they cannot work."""
        return set()

    async def action_press(self, action: str) -> None:
        """Do what an action's key would."""
        for entry in self.active_bindings.values():
            if entry.binding.id == action:
                await self.app.run_action(action, entry.node)
                return

    def redraw_bars(self) -> None:
        for bar in self.walk_children(Bar):
            bar.redraw()

    def on_rows_resized(self) -> None:
        """A bar may describe a list, as column titles and "more below" do."""
        self.redraw_bars()

    def on_descendant_focus(self) -> None:
        self.refresh_hints()

    def on_mount(self) -> None:
        for rows in self.query(Rows):
            rows.is_filling = True

    def on_screen_resume(self) -> None:
        self.snapshot_changed()
        self.refresh_hints()
        if not self._has_loaded:
            self.services.hold_keys_while_loading(self)

    def snapshot_changed(self) -> None:
        """Called each second and on every change, while this screen is on top."""
        self._reload_if_due()
        self.redraw()
        for bar in self.walk_children(Bar):
            if bar.id != "footer":  # It changes only with the hints.
                bar.redraw()
        self._end_filling_if_whole()

    def _reload_if_due(self) -> None:
        snapshot = self.services.snapshot
        if self._has_loaded and type(self).reload is Page.reload:  # All that it shows comes from the snapshot.
            self._loaded_revision = snapshot.revision
        is_due = snapshot.revision != self._loaded_revision and time.monotonic() >= self._reload_after
        if is_due and not self._is_reloading and not snapshot.problem:
            self._loaded_revision = snapshot.revision
            self._is_reloading = True
            self.load(self._timed_reload, "reload")

    async def _timed_reload(self) -> None:
        began = time.monotonic()
        try:
            await self.reload()
        finally:
            self._reload_after = began + (time.monotonic() - began) * self.RELOAD_BACKOFF
            self._is_reloading = False
        self._has_loaded = True
        self.redraw_bars()
        self._end_filling_if_whole()
        if self.is_active:
            self.call_later(self._reload_if_due)  # The index may have changed again in the meantime.

    def _end_filling_if_whole(self) -> None:
        """Once the lists show all that the logs held at the start, each cursor stays with its row."""
        snapshot = self.services.snapshot
        is_current = snapshot.revision == self._loaded_revision and not self._is_reloading
        is_indexing = snapshot.progress and not snapshot.progress.is_archiving
        if self._is_filling and is_current and snapshot.complete and not is_indexing:
            self._is_filling = False
            for rows in self.walk_children(Rows):
                rows.is_filling = False

    async def reload(self) -> None:
        """Fetch the screen's report, at the start and when the index has changed."""

    def redraw(self) -> None:
        """Show what depends on the snapshot, the tab or the filter."""

    def load(self, work: Work, group: str) -> None:
        """Run a query in the background, in place of any earlier one of its group."""
        self.services.load(work, self, group)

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
            field = Input(self.filter_input, self.FILTER_PLACEHOLDER, id="filter", compact=True, select_on_focus=False)
            field.cursor_blink = False
            self.mount(field, before="#footer")
            self._focused_before_filter = self.focused
        self.set_focus(self.query_one(Input))
        if self._focused_before_filter:
            self._focused_before_filter.add_class("-filtering")

    def action_search(self) -> None:
        self.action_filter()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self.filter_input:
            self.filter_input = event.value
            self.filter_changed()
            self.redraw_bars()

    def filter_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self._leave_input()
        self.services.hold_keys_while_loading(self)  # The next keys are meant for what the filter finds.

    def _leave_input(self) -> None:
        self.query(Rows).remove_class("-filtering")
        self.set_focus(self._focused_before_filter)
        if not self.filter_input:
            self.query(Input).remove()

    def on_key(self, event: events.Key) -> None:
        """Let the arrow keys move the list while its filter is being typed."""
        rows = self._focused_before_filter
        if not isinstance(self.focused, Input) or not isinstance(rows, Rows):
            return
        if event.key == "up":
            event.stop()
            rows.action_up()
        elif event.key == "down":
            event.stop()
            rows.action_down()

    def action_back(self) -> None:
        if not self.query(Input):
            self.leave()
            return
        self.filter_input = ""
        self._leave_input()
        self.filter_changed()
        self.redraw_bars()

    def leave(self) -> None:
        """Called for the back key when there is no filter to clear."""
        self.dismiss()


class SessionPage(Page):
    """A page whose selection belongs to a session, with the keys that act on that session."""

    BINDINGS = bind(*ON_SESSION)

    def selection(self) -> Selection | None:
        """What the session keys act on now."""
        raise NotImplementedError

    def _selected_agent(self) -> Agent | None:
        selected = self.selection()
        return session_actions.agent_of(self.services, selected.session) if selected else None

    def unusable(self) -> set[str]:
        agent = self._selected_agent()
        return {action for action, verb in _VERBS.items() if agent is None or verb not in agent.can}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "connect":
            return session_actions.would_connecting_help(self.services)
        return super().check_action(action, parameters)

    def action_connect(self) -> None:
        self.services.start_action(partial(session_actions.connect, self.services))

    def action_transcript(self) -> None:
        if selected := self.selection():
            self.services.open_transcript(selected.session, selected.item_id)

    def action_changes(self) -> None:
        if selected := self.selection():
            self.services.open_changes(selected.session)

    def action_bill(self) -> None:
        if selected := self.selection():
            self.services.open_bill(selected.session)

    def _start_on_selection(self, action: Callable[[AppServices, Session], Awaitable[None]]) -> None:
        if selected := self.selection():
            self.services.start_action(partial(action, self.services, selected.session))

    def action_jump(self) -> None:
        self._start_on_selection(session_actions.jump)

    def action_message(self) -> None:
        self._start_on_selection(session_actions.message)

    def action_request(self) -> None:
        self._start_on_selection(session_actions.open_request)

    def action_interrupt(self) -> None:
        self._start_on_selection(session_actions.interrupt)

    async def read_pane(self) -> Document:
        """The tmux pane of the selected session."""
        selected = self.selection()
        rows = await session_actions.pane_rows(self.services, selected.session) if selected else []
        return lambda width: output.pane(rows, width)

    def action_export(self) -> None:
        if selected := self.selection():
            self.services.start(partial(export.export_session, self.services, selected.session))

    def action_copy_id(self) -> None:
        self._start_on_selection(session_actions.copy_id)

    def action_copy_resume(self) -> None:
        self._start_on_selection(session_actions.copy_resume)

    def action_resume(self) -> None:
        self._start_on_selection(session_actions.resume)

    def action_fork(self) -> None:
        self._start_on_selection(session_actions.fork)
