"""The live board: the agents, and four panes of what they have been doing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from dashboard import filters, units
from dashboard.live.snapshot import Activity, Snapshot
from dashboard.model import groups
from dashboard.model.items import ToolCall
from dashboard.model.scope import Scope
from dashboard.model.status import Agent
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import UNLOGGED, EscalationRow
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.row_filter import SEARCHING, OlderRows, Row, RowFilter
from dashboard.ui.screens.board_panes import Panes
from dashboard.ui.screens.hook_page import HOOK_KEYS, HookPage
from dashboard.ui.screens.page import Selection
from dashboard.ui.screens.selected_agent import Selected
from dashboard.ui.views import (
    activity,
    agent_rows,
    board_layout,
    compactions,
    escalations,
    header,
    hooks,
    selected,
    welcome,
)
from dashboard.ui.views.agent_rows import AgentRow, Columns, EndedRow
from dashboard.ui.views.board_layout import FEEDS
from dashboard.ui.views.context import Context
from dashboard.ui.views.header import Tab
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.line_widget import Frame, KeptLines
from dashboard.ui.widgets.pane_view import PaneView
from dashboard.ui.widgets.rows import MARGINS, Rows

T = TypeVar("T")
_PANES = ("Agents", *FEEDS)
_AGENTS_PANE = 0
_FIRST_FEED_PANE = 1


class Board(HookPage, KeptLines):
    BINDINGS = [
        *bind("filter", "zoom", "pause", "pin", "view_pane", "demo", "connect", "why"),
        *(Binding(str(number + 1), f"pane({number})", name) for number, name in enumerate(_PANES)),
    ]
    HINTS = (
        "demo", "requests", "connect", "open", *HOOK_KEYS, "dismiss_failure", "capture", "why", "inbox", "filter",
        "history", "jump", "view_pane", "zoom", "message", "hooks", "escalations", "compactions",
    )  # fmt: skip
    DEFAULT_CLASSES = "-on-agents -no-feeds"  # Adding each later would style every widget again.
    FILTER_PLACEHOLDER = "words, project:NAME, since:2h, outcome:failed"

    def __init__(self) -> None:
        super().__init__()
        self.pinned: str | None = None
        self._columns = Columns()
        self._shows_ended = False
        self._reading_until = 0.0
        self._has_chosen_tab = False
        #: What the four feeds show while they are paused.
        self.paused_snapshot: Snapshot | None = None
        self.agents: Rows[agent_rows.Row] = Rows(self._draw_agent, agent_rows.key, "agents")
        self.agents.keeps_top_in_view = True  # Whoever needs the user is there.
        self.hooks: Rows[hooks.FeedRow] = self._feed(hooks.row, hooks.key, "hooks")
        self.escalations: Rows[EscalationRow] = self._feed(escalations.row, escalations.key, "escalations")
        self.compactions: Rows[CompactionRow] = self._feed(compactions.row, lambda row: row.item.id, "compactions")
        self.activity: Rows[Activity] = self._feed(activity.row, lambda row: row.item.id, "activity")
        self.feeds: list[Rows[Any]] = [self.hooks, self.escalations, self.compactions, self.activity]
        self.panes: list[Rows[Any]] = [self.agents, *self.feeds]
        self._selected = Selected(self, self._agent_at_cursor)
        headings, rule = Bar(self._headings_line, "columns"), Bar(self._selected_line, "whose")
        self._top = Frame(headings, self.agents, rule, self._selected, id="top")
        self._panes = Panes(self, self._top, self.agents, self.feeds)
        self._pane_view = PaneView(self.read_pane)
        self._pane_view.border_title = " Its pane "
        #: What each feed was last drawn from.
        self._feed_inputs: dict[Rows[Any], object] = {}
        self._older_hooks = OlderRows(self._fetch_hooks)
        self._older_escalations = OlderRows(self._fetch_escalations)
        self._older_compactions = OlderRows(self._fetch_compactions)
        self._older_activity = OlderRows(self._fetch_activity)

    async def _fetch_hooks(self, scope: Scope) -> list[HookRun]:
        return (await self.backend.hook_records(scope)).at(self.services.snapshot.live)

    async def _fetch_escalations(self, scope: Scope) -> list[EscalationRow]:
        rows = (await self.backend.escalation_records(scope)).at(self.services.snapshot.live)
        return [row for row in rows if row.item.id != UNLOGGED]

    async def _fetch_compactions(self, scope: Scope) -> list[CompactionRow]:
        return await self.backend.compactions(scope, brief=True)

    async def _fetch_activity(self, scope: Scope) -> list[Activity]:
        return await self.backend.activity(scope)

    def _draw_agent(self, row: agent_rows.Row, width: int) -> list[Line]:
        return agent_rows.row(row, self._columns, width, self.context, self.pinned)

    def _headings_line(self, width: int) -> Line:
        return [(" ", ""), *agent_rows.headings(self._columns, width - MARGINS)] if self.agents.rows else []

    def _agent_at_cursor(self) -> Agent | None:
        row = self.agents.current
        return row.agent if isinstance(row, AgentRow) else None

    def _selected_line(self, width: int) -> Line:
        agent = self._agent_at_cursor()
        return selected.title(agent, width, self.context) if agent else []

    def _feed(self, draw: Callable[[T, int, Context], list[Line]], key: Callable[[T], Hashable], name: str) -> Rows[T]:
        feed: Rows[T] = Rows(lambda row, width: draw(row, width, self.context), key, name)
        feed.follows_top = True
        return feed

    def body(self) -> ComposeResult:
        for number, (pane, name) in enumerate(zip((self._top, *self.feeds), _PANES, strict=True), 1):
            pane.border_title = f"{number} {name}"
        self.hooks.add_class("-current")
        yield Bar(lambda _: header.host_trouble(self.services.snapshot), "hosts")
        yield self._top
        yield Bar(self.tab_line, "tabs")
        yield Container(self.hooks, self.activity, self.escalations, self.compactions, id="feeds")
        yield Bar(lambda width: board_layout.quiet_line(self.services.snapshot, self._panes.opened, width), "quiet")
        yield self._pane_view

    def header_line(self, width: int) -> Line:
        flags = self.services.header_flags()
        if self.paused_snapshot:
            flags.append([("paused", "warn")])
        if self.pinned:
            flags.append([("pinned", "accent")])
        return header.board(self.services.snapshot, flags, width)

    def tab_line(self, width: int) -> Line:
        badges = board_layout.badges(self.services.snapshot)
        return header.tabs(list(map(Tab, FEEDS, badges)), self.tab if self._has_feeds else -1, width)

    def _row_filter(self) -> RowFilter:
        pinned_ids = {self.pinned} if self.pinned else set()
        for agent in self.services.snapshot.agents:
            if agent.session.id == self.pinned:
                pinned_ids.update(member.session.id for member in agent.family())
        return RowFilter(self.filter_input, filters.FOR_BOARD, self.context, frozenset(pinned_ids))

    def filter_changed(self) -> None:
        wanted = self._row_filter()
        will_search = wanted.is_active and not wanted.problem
        for older in (self._older_hooks, self._older_escalations, self._older_compactions, self._older_activity):
            older.reset(will_search=will_search)
        self.workers.cancel_group(self, "older rows")
        if will_search:
            self.load(partial(self._search_older_rows, wanted), "older rows")
        self._redraw_feeds()

    async def _search_older_rows(self, wanted: RowFilter) -> None:
        scope = await self.backend.narrowed(Scope(among=wanted.pinned_ids or None), wanted.typed)
        await asyncio.gather(
            self._older_hooks.search(scope, wanted.hook_run, self._redraw_feeds),
            self._older_escalations.search(scope, wanted.escalation, self._redraw_feeds),
            self._older_compactions.search(scope, wanted.compaction, self._redraw_feeds),
            self._older_activity.search(scope, wanted.activity, self._redraw_feeds),
        )

    def _redraw_feeds(self) -> None:
        self._feed_inputs = {}
        self.redraw()

    def redraw(self) -> None:
        snapshot = self.services.snapshot
        wanted = self._row_filter()
        self._show_agents(snapshot, wanted)
        self._show_feeds(self.paused_snapshot or snapshot, wanted)
        self.set_class(any(host.reason for host in snapshot.hosts), "-host-trouble")
        self._update_hints()
        if self.has_class("-empty") != self._is_empty:
            self.set_class(self._is_empty, "-empty")
            self.agents.has_cursor = not self._is_empty
            self.refresh_hints()
        self._arrange()

    @property
    def _is_being_read(self) -> bool:
        return bool(self.paused_snapshot) or self.services.snapshot.now < self._reading_until

    @property
    def _has_feeds(self) -> bool:
        return bool(self._panes.opened) if self._panes.is_wide else self.tab in self._panes.opened

    def _arrange(self) -> None:
        """While someone reads, no pane shrinks or closes. While they read a feed, none opens beside it either."""
        panes, is_read = self._panes, self._is_being_read
        is_narrowed = self.filter_input or self.pinned
        wanted = {number for number, feed in enumerate(self.feeds) if is_narrowed or feed is self.focused}
        if self._has_chosen_tab and not panes.is_wide:
            wanted.add(self.tab)
        if not (self.paused_snapshot or (is_read and self.focused in self.feeds)):
            wanted |= board_layout.recent(self.services.snapshot)
        panes.open(wanted | panes.opened if is_read else wanted)
        if panes.opened and not (self._has_chosen_tab or is_narrowed):
            self._select_feed(0 if 0 in panes.opened else max(panes.opened))  # The hooks, or else the activity.
        self.set_class(not self._has_feeds, "-no-feeds")
        is_alone = self._is_empty or self.has_class("-zoomed") or not (self._has_feeds or self._pane_view.is_on)
        panes.size(is_alone=is_alone, is_empty=self._is_empty, may_shrink=not is_read)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown | events.MouseScrollDown | events.MouseScrollUp):
            self._reading_until = self.backend.clock() + board_layout.READING_SECONDS
        await super().on_event(event)

    def _update_hints(self) -> None:
        snapshot = self.services.snapshot
        has_work = {
            "requests": groups.longest_waiting_first(snapshot.agents),
            "inbox": snapshot.unseen,
            **{action: self.check_action(action, ()) for action in ("connect", "dismiss_failure", "why", *HOOK_KEYS)},
        }
        idle_hints = {action for action, work in has_work.items() if not work} | self.unusable()
        if idle_hints != self.idle_hints:
            self.idle_hints = idle_hints
            self.refresh_hints()

    @property
    def _is_empty(self) -> bool:
        snapshot = self.services.snapshot
        if snapshot.problem:
            return True
        return snapshot.complete and not (snapshot.agents or snapshot.latest or snapshot.progress)

    def _show_agents(self, snapshot: Snapshot, wanted: RowFilter) -> None:
        everyone = snapshot.agents + snapshot.latest
        shown = list(filter(wanted.agent, everyone)) if self.filter_input else everyone
        rows = agent_rows.rows(shown, folds_ended=not self.filter_input, is_unfolded=self._shows_ended)
        self._columns = Columns.of(rows)
        self.agents.show(rows, "" if rows else self._why_no_agents(snapshot, wanted))
        self._selected.follow()

    def _why_no_agents(self, snapshot: Snapshot, wanted: RowFilter) -> str:
        if self.filter_input:
            return wanted.no_match("No agent matches.")
        titles = list(self.backend.harness_titles().values())
        return welcome.message(snapshot, self.services.settings, titles, self.backend.log_folders())

    def _show_feeds(self, snapshot: Snapshot, wanted: RowFilter) -> None:
        """Draw a feed again only if its inputs changed or it has a running timer, so that an idle board is cheap."""
        context = self.context
        today = units.local(context.now, "%F")  # Rows show a date in place of a time once their day is over.
        shared_inputs = (self.filter_input, wanted.pinned_ids, snapshot.identities, today)

        def is_stale(feed: Rows[T], source: object, *, has_timer: bool = False) -> bool:
            # New inputs replace equal old ones too, so that the next tick compares the same objects, which is quick.
            before, self._feed_inputs[feed] = self._feed_inputs.get(feed), (source, shared_inputs)
            return has_timer or before != self._feed_inputs[feed]

        def matching(latest: list[Row], older: OlderRows[Row], keeps: Callable[[Row], bool]) -> list[Row]:
            return older.with_latest(latest, keeps) if wanted.is_active else latest

        def when_empty(older: OlderRows[Any], unfiltered: str) -> str:
            if older.is_searching:
                return SEARCHING
            return wanted.no_match() if wanted.is_active else unfiltered

        warnings = list(filter(wanted.warning, snapshot.live_warnings))
        is_running = any(run.outcome == "running" for run in snapshot.hooks)
        if is_stale(self.hooks, (snapshot.hooks, warnings), has_timer=is_running):
            runs = matching(snapshot.hooks, self._older_hooks, wanted.hook_run)
            self.hooks.show(hooks.feed(runs, warnings), when_empty(self._older_hooks, hooks.EMPTY_MESSAGE))

        is_pending = any(row.outcome == "pending" for row in snapshot.escalations)
        if is_stale(self.escalations, snapshot.escalations, has_timer=is_pending):
            asked = matching(snapshot.escalations, self._older_escalations, wanted.escalation)
            self.escalations.show(asked, when_empty(self._older_escalations, escalations.EMPTY_MESSAGE))

        if is_stale(self.compactions, snapshot.compactions):
            compacted = matching(snapshot.compactions, self._older_compactions, wanted.compaction)
            self.compactions.show(compacted, when_empty(self._older_compactions, compactions.EMPTY_MESSAGE))

        if is_stale(self.activity, snapshot.activity):
            done = matching(snapshot.activity, self._older_activity, wanted.activity)
            self.activity.show(done, when_empty(self._older_activity, activity.EMPTY_MESSAGE))

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        if self.focused in self.feeds:
            self._has_chosen_tab = True
            self._select_feed(self.feeds.index(self.focused))
        if self.focused in self.panes:
            self.set_class(self.focused is self.agents, "-on-agents")

    def _select_feed(self, tab: int) -> None:
        if tab == self.tab:
            return
        self.tab = tab
        for number, feed in enumerate(self.feeds):
            feed.set_class(number == tab, "-current")
        self.redraw_bars()

    def action_view_pane(self) -> None:
        self.action_pane(_AGENTS_PANE)
        self._pane_view.toggle()
        self._changed_mode()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        self._update_hints()
        if event.rows is self.agents:
            self._pane_view.read_again()
            self._selected.follow()
            self.redraw_bars()

    def action_pane(self, number: int) -> None:
        if number != _AGENTS_PANE and self._pane_view.is_on:
            self._pane_view.toggle()
        self.set_class(number == _AGENTS_PANE, "-on-agents")
        if number != _AGENTS_PANE:
            self._has_chosen_tab = True
            self._select_feed(number - _FIRST_FEED_PANE)
            self._panes.open(self._panes.opened | {number - _FIRST_FEED_PANE})
        self.set_focus(self.panes[number])
        self._arrange()

    def action_tab(self, number: int) -> None:
        """On a narrow screen, changing the feed leaves the focus on the agents."""
        tab = number % len(self.feeds)
        self._has_chosen_tab = True
        if self.focused is self.agents and not self._panes.is_wide and not self.has_class("-zoomed"):
            self._select_feed(tab)
            self._changed_mode()
        else:
            self.action_pane(_FIRST_FEED_PANE + tab)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            is_in_mode = self.pinned or self.paused_snapshot or self.has_class("-zoomed") or self._pane_view.is_on
            return bool(self.query("Input") or is_in_mode)
        if action == "demo":
            return self._is_empty and not self.services.is_demo
        if action == "connect":
            return super().check_action(action, parameters)
        if action == "dismiss_failure":
            return self.focused in (self.agents, self.hooks) and super().check_action(action, parameters)
        if action in (*HOOK_KEYS, "capture"):
            return self.focused is self.hooks and super().check_action(action, parameters)
        if action == "why":
            row = self.activity.current
            return self.focused is self.activity and row is not None and isinstance(row.item.detail, ToolCall)
        return not self._is_empty or action == "press"

    def action_why(self) -> None:
        from dashboard.ui.screens.why import WhyScreen

        if row := self.activity.current:
            self.app.push_screen(WhyScreen(row.item.id))

    def selected_warnings(self) -> list[HookWarning]:
        if self.focused is self.agents:
            agent, warnings = self._agent_at_cursor(), self.services.snapshot.live_warnings
            return [each for each in warnings if agent and each.session and each.session.id == agent.session.id]
        return [self.hooks.current] if isinstance(self.hooks.current, HookWarning) else []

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
        self.filter_changed()
        self._changed_mode()

    def action_demo(self) -> None:
        self.app.exit(True)

    def leave(self) -> None:
        if self.has_class("-zoomed"):
            self.remove_class("-zoomed")
        elif self._pane_view.is_on:
            self._pane_view.toggle()
        elif self.pinned:
            self.pinned = None
            self.filter_changed()
        else:
            self.paused_snapshot = None
        self._changed_mode()

    def _changed_mode(self) -> None:
        self.redraw()
        self.refresh_hints()

    def selected_run(self) -> HookRun | None:
        row = self.hooks.current
        return None if row is None or self.focused is self.agents else hooks.run_of(row)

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

        row = event.rows.current
        if isinstance(row, EndedRow):
            self._shows_ended = not self._shows_ended
            self._changed_mode()
            return
        if isinstance(row, AgentRow):
            self.services.mark_seen(row.agent.session)
        self.app.push_screen(details.for_row(row))
