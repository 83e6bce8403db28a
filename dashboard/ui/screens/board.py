"""The live board: the agents, and four panes of what they have been doing."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from dashboard import text, units
from dashboard.filters import split_filters
from dashboard.live.snapshot import Activity, Snapshot
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks import HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.screens.page import NO_MATCH, Selection, SessionPage
from dashboard.ui.views import activity, agents, compactions, escalations, header, hooks, welcome
from dashboard.ui.views.agents import AgentRow
from dashboard.ui.views.context import Context
from dashboard.ui.views.header import Tab
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import MARGINS, Rows

T = TypeVar("T")
#: From this width all five panes are shown. Below it, the feeds are tabs.
WIDE = 110
_PANES = ("Agents", "Hooks", "Escalations", "Compactions", "Activity")
_AGENTS_PANE = 0
_FIRST_FEED_PANE = 1


class _BoardFilter:
    """What the typed words, the typed tags and the pinned agent leave on the board."""

    def __init__(self, snapshot: Snapshot, typed: str, pinned: str | None) -> None:
        self._snapshot = snapshot
        self.is_active = bool(typed or pinned)
        self.words, filters = split_filters(typed, ("tag",))
        self.tags = [tag for _, tag in filters]
        #: The pinned session and its sub-agents.
        self.pinned_ids: set[str] = {pinned} if pinned else set()
        for agent in snapshot.agents:
            if agent.session.id == pinned:
                self.pinned_ids.update(member.session.id for member in agent.family())

    def keeps_agent(self, agent: Agent) -> bool:
        """A pin narrows only the feeds, so it plays no part here."""
        if not self._has_tags(agent.session.id, agent.session):
            return False
        return not self.words or text.has_all(agents.filter_text(agent), self.words)

    def keeps_session(self, session: Session) -> bool:
        return not self.is_active or (self._passes_pin(session.id) and self._has_tags(session.id, session))

    def keeps_activity(self, row: Activity) -> bool:
        if row.session:
            return self.keeps_session(row.session)
        if not row.session_ids:
            return not self.pinned_ids and not self.tags
        return any(self._passes_pin(session_id) and self._has_tags(session_id) for session_id in row.session_ids)

    def _passes_pin(self, session_id: str) -> bool:
        return not self.pinned_ids or session_id in self.pinned_ids

    def _has_tags(self, session_id: str, session: Session | None = None) -> bool:
        if not self.tags:
            return True
        identity = self._snapshot.identity(session) if session else self._snapshot.identities.get(session_id)
        return identity is not None and all(text.has_all(identity.tag or "", tag) for tag in self.tags)


class Board(SessionPage):
    BINDINGS = [
        *bind("filter", "zoom", "pause", "pin", "demo"),
        *(Binding(str(number + 1), f"pane({number})", name) for number, name in enumerate(_PANES)),
    ]
    HINTS = ("demo", "open", "filter", "history", "jump", "zoom", "message", "hooks", "escalations", "compactions")
    FILTER_PLACEHOLDER = "filter: words, or tag:NAME"

    def __init__(self) -> None:
        super().__init__()
        self.pinned: str | None = None
        #: What the four feeds show while they are paused.
        self.paused_snapshot: Snapshot | None = None
        self.agents: Rows[AgentRow] = Rows(self._draw_agent, lambda row: row.agent.session.id, "agents")
        self.hooks: Rows[hooks.FeedRow] = self._feed(hooks.row, hooks.key, "hooks")
        self.escalations: Rows[EscalationRow] = self._feed(escalations.row, escalations.key, "escalations")
        self.compactions: Rows[CompactionRow] = self._feed(compactions.row, lambda row: row.item.id, "compactions")
        self.activity: Rows[Activity] = self._feed(activity.row, lambda row: row.item.id, "activity")
        self.feeds: list[Rows[Any]] = [self.hooks, self.escalations, self.compactions, self.activity]
        self.panes: list[Rows[Any]] = [self.agents, *self.feeds]
        #: What each feed was last drawn from.
        self._feed_inputs: dict[Rows[Any], object] = {}

    def _draw_agent(self, row: AgentRow, width: int) -> list[Line]:
        return agents.row(row, width, self.context, self.pinned)

    def _feed(self, draw: Callable[[T, int, Context], list[Line]], key: Callable[[T], Hashable], name: str) -> Rows[T]:
        feed: Rows[T] = Rows(lambda row, width: draw(row, width, self.context), key, name)
        feed.follows_top = True
        return feed

    def body(self) -> ComposeResult:
        for number, (pane, name) in enumerate(zip(self.panes, _PANES, strict=True), 1):
            pane.border_title = f"{number} {name}"
        self.hooks.add_class("-current")
        yield self.agents
        yield Bar(self.tab_line, "tabs")
        yield Container(*self.feeds, id="feeds")

    def header_line(self, width: int) -> Line:
        flags = self.services.header_flags()
        if self.paused_snapshot:
            flags.append([("paused", "warn")])
        if self.pinned:
            flags.append([("pinned", "accent")])
        return header.board(self.services.snapshot, flags, width)

    def tab_line(self, width: int) -> Line:
        snapshot = self.services.snapshot
        tabs = [
            Tab("Hooks", "Hooks", header.hooks_badge(snapshot)),
            Tab("Escalations", "Escal", header.escalations_badge(snapshot)),
            Tab("Compactions", "Compact"),
            Tab("Activity", "Log"),
        ]
        return header.tabs(tabs, self.tab, width)

    def redraw(self) -> None:
        snapshot = self.services.snapshot
        wanted = _BoardFilter(snapshot, self.filter_input, self.pinned)
        self._show_agents(snapshot, wanted)
        self._show_feeds(self.paused_snapshot or snapshot, wanted)
        if self.has_class("-empty") != self._is_empty:
            self.set_class(self._is_empty, "-empty")
            self.agents.has_cursor = not self._is_empty
            self.refresh_hints()

    @property
    def _is_empty(self) -> bool:
        snapshot = self.services.snapshot
        if snapshot.problem:
            return True
        return snapshot.complete and not (snapshot.agents or snapshot.latest or snapshot.progress)

    def _show_agents(self, snapshot: Snapshot, wanted: _BoardFilter) -> None:
        kept = filter(wanted.keeps_agent, snapshot.agents + snapshot.latest)
        rows = [row for agent in kept for row in agents.flattened(agent)]
        self.agents.show(rows, "" if rows else self._why_no_agents(snapshot))
        self._size_agents()

    def _why_no_agents(self, snapshot: Snapshot) -> str:
        if self.filter_input:
            return "No agent matches."
        titles = list(self.backend.harness_titles().values())
        return welcome.message(snapshot, self.services.settings, titles, self.backend.log_folders())

    def _show_feeds(self, snapshot: Snapshot, wanted: _BoardFilter) -> None:
        """Draw a feed again only if its inputs changed or it has a running timer, so that an idle board is cheap."""
        context = self.context
        today = units.local(context.now, "%F")  # Rows show a date in place of a time once their day is over.
        shared_inputs = (self.filter_input, wanted.pinned_ids, snapshot.identities, today)

        def is_stale(feed: Rows[T], source: object, *, has_timer: bool = False) -> bool:
            inputs = (source, shared_inputs)
            if not has_timer and inputs == self._feed_inputs.get(feed):
                return False
            self._feed_inputs[feed] = inputs
            return True

        def show(feed: Rows[T], rows: list[T], filter_text: Callable[[T, Context], str], empty_message: str) -> None:
            if wanted.words:
                rows = [row for row in rows if text.has_all(filter_text(row, context), wanted.words)]
            feed.show(rows, NO_MATCH if wanted.is_active else empty_message)

        warnings = [row for row in snapshot.live_warnings if not row.session or wanted.keeps_session(row.session)]
        is_running = any(run.outcome == "running" for run in snapshot.hooks)
        if is_stale(self.hooks, (snapshot.hooks, warnings), has_timer=is_running):
            runs = [run for run in snapshot.hooks if wanted.keeps_session(run.session)]
            show(self.hooks, hooks.feed(runs, warnings), hooks.filter_text, hooks.EMPTY_MESSAGE)

        is_pending = any(row.outcome == "pending" for row in snapshot.escalations)
        if is_stale(self.escalations, snapshot.escalations, has_timer=is_pending):
            kept_escalations = [row for row in snapshot.escalations if wanted.keeps_session(row.session)]
            show(self.escalations, kept_escalations, escalations.filter_text, escalations.EMPTY_MESSAGE)

        if is_stale(self.compactions, snapshot.compactions):
            kept_compactions = [row for row in snapshot.compactions if wanted.keeps_session(row.session)]
            show(self.compactions, kept_compactions, compactions.filter_text, compactions.EMPTY_MESSAGE)

        if is_stale(self.activity, snapshot.activity):
            kept_activity = [row for row in snapshot.activity if wanted.keeps_activity(row)]
            show(self.activity, kept_activity, activity.filter_text, activity.EMPTY_MESSAGE)

    def _size_agents(self) -> None:
        """Give the agents the lines that they need, up to about half the screen."""
        width, height = self.app.size
        borders = 2 if width >= WIDE else 0
        needed = sum(agents.height(row, width - borders - MARGINS) for row in self.agents.rows)
        most = (height - 2) * 11 // 20 - borders
        lines = max(2, min(needed, most)) + borders
        is_alone = self._is_empty or self.has_class("-zoomed")
        size = "1fr" if is_alone else str(lines)
        if size != str(self.agents.styles.height):
            self.agents.styles.height = size

    def on_resize(self) -> None:
        self._size_agents()

    def on_descendant_focus(self) -> None:
        if self.focused in self.feeds:
            self._select_feed(self.feeds.index(self.focused))
        if self.focused in self.panes:
            self.set_class(self.focused is self.agents, "-on-agents")

    def _select_feed(self, tab: int) -> None:
        self.tab = tab
        for number, feed in enumerate(self.feeds):
            feed.set_class(number == tab, "-current")
        self.redraw_bars()

    def action_pane(self, number: int) -> None:
        self.set_class(number == _AGENTS_PANE, "-on-agents")
        if number != _AGENTS_PANE:
            self._select_feed(number - _FIRST_FEED_PANE)
        self.set_focus(self.panes[number])

    def action_tab(self, number: int) -> None:
        """On a narrow screen, changing the feed leaves the focus on the agents."""
        tab = number % len(self.feeds)
        if self.focused is self.agents and self.size.width < WIDE and not self.has_class("-zoomed"):
            self._select_feed(tab)
        else:
            self.action_pane(_FIRST_FEED_PANE + tab)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return bool(self.query("Input") or self.pinned or self.paused_snapshot or self.has_class("-zoomed"))
        if action == "demo":
            return self._is_empty and not self.services.is_demo
        return not self._is_empty or action == "press"

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self._changed_mode()

    def action_pause(self) -> None:
        if self.paused_snapshot:
            self.paused_snapshot = None
            for feed in self.feeds:
                feed.action_top()
        else:
            self.paused_snapshot = self.services.snapshot
        self._changed_mode()

    def action_pin(self) -> None:
        selected = self.selection()
        if selected and selected.session.id != self.pinned:
            self.pinned = selected.session.id
        else:
            self.pinned = None
        self._changed_mode()

    def action_demo(self) -> None:
        self.app.exit(True)

    def leave(self) -> None:
        if self.has_class("-zoomed"):
            self.remove_class("-zoomed")
        elif self.pinned:
            self.pinned = None
        else:
            self.paused_snapshot = None
        self._changed_mode()

    def _changed_mode(self) -> None:
        self.redraw()
        self.refresh_hints()

    def selection(self) -> Selection | None:
        pane: Rows[Any] = next((feed for feed in self.feeds if feed is self.focused), self.agents)
        row = pane.current
        if row is not None and pane is self.hooks:
            row = hooks.run_of(row)
        if isinstance(row, AgentRow):
            return Selection(row.agent.session)
        if isinstance(row, HookRun | EscalationRow | CompactionRow | Activity) and row.session:
            return Selection(row.session, row.item.id)
        return None

    def on_rows_opened(self, event: Rows.Opened) -> None:
        from dashboard.ui.screens import details

        self.app.push_screen(details.for_row(event.rows.current))
