"""The live board: the agents, and four panes of what they have been doing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from dashboard import text, units
from dashboard.events import Session
from dashboard.live.snapshot import Activity, Snapshot
from dashboard.reports.compactions import Compaction
from dashboard.reports.escalations import Escalation
from dashboard.reports.sessions import split_filters
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.screens.page import SessionActions
from dashboard.ui.views import activity, agents, compactions, escalations, header, hooks, welcome
from dashboard.ui.views.agents import AgentRow
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import MARGINS, Rows

WIDE = 110
_PANES = ("Agents", "Hooks", "Escalations", "Compactions", "Activity")
_SHORT_NAMES = ("Hooks", "Escal", "Compact", "Log")


class Board(SessionActions):
    BINDINGS = [
        *bind("filter", "zoom", "pause", "pin", "demo"),
        *(Binding(str(number + 1), f"pane({number})", name) for number, name in enumerate(_PANES)),
    ]
    HINTS = ("demo", "open", "filter", "history", "jump", "zoom", "message", "hooks", "escalations", "compactions")
    PROMPT = "filter: words, or tag:NAME"

    def __init__(self) -> None:
        super().__init__()
        self.pinned: str | None = None
        #: What the four feeds show while they are paused.
        self.frozen: Snapshot | None = None
        self.agents: Rows[AgentRow] = Rows(
            lambda row, width: agents.row(row, width, self.context, self.pinned),
            lambda row: row.agent.session.id,
            "agents",
        )
        self.hooks: Rows[hooks.FeedRow] = self._feed(hooks.row, hooks.key, "hooks")
        self.escalations: Rows[Escalation] = self._feed(escalations.row, escalations.key, "escalations")
        self.compactions: Rows[Compaction] = self._feed(compactions.row, lambda row: row.item.id, "compactions")
        self.activity: Rows[Activity] = self._feed(activity.row, lambda row: row.item.id, "activity")
        self._shown: dict[Rows[Any], object] = {}
        self.panes: list[Rows[Any]] = [self.agents, self.hooks, self.escalations, self.compactions, self.activity]

    def _feed(self, draw: Callable[..., list[Line]], key: Callable[..., Any], name: str) -> Rows[Any]:
        feed: Rows[Any] = Rows(lambda row, width: draw(row, width, self.context), key, name)
        feed.follows_top = True
        return feed

    def body(self) -> ComposeResult:
        for number, (pane, name) in enumerate(zip(self.panes, _PANES, strict=True), 1):
            pane.border_title = f"{number} {name}"
        self.hooks.add_class("-current")
        yield self.agents
        yield Bar(self.tab_line, "tabs")
        yield Container(*self.panes[1:], id="feeds")

    def header_line(self, width: int) -> Line:
        flags: list[Line] = [[("paused", "warn")]] if self.frozen else []
        flags += [[("pinned", "accent")]] if self.pinned else []
        return header.board(self.dash.snapshot, [*self.dash.flags(), *flags], width)

    def tab_line(self, width: int) -> Line:
        snapshot = self.dash.snapshot
        failing, pending = len(snapshot.failing), sum(row.outcome == "pending" for row in snapshot.escalations)
        warned: Line = [("⚠", "warn")] if any(warning.kind == "untrusted" for warning in snapshot.warnings) else []
        badges: list[Line] = [
            [(f"✗{failing}", "bad")] if failing else warned,
            [(f"◆{pending}", "warn")] if pending else [],
            [],
            [],
        ]
        return header.tabs(list(zip(_PANES[1:], _SHORT_NAMES, strict=True)), badges, self.tab, width)

    def redraw(self) -> None:
        snapshot, context = self.dash.snapshot, self.context
        words, tags = split_filters(self.typed, ("tag",))

        def is_tagged(thread: str, session: Session | None = None) -> bool:
            identity = snapshot.identity(session) if session else snapshot.identities.get(thread)
            return all(identity is not None and text.has_all(identity.tag or "", tag) for _, tag in tags)

        rows = [
            row
            for agent in snapshot.agents + snapshot.latest
            if is_tagged(agent.session.id, agent.session) and (not words or text.has_all(agents.words(agent), words))
            for row in agents.flattened(agent)
        ]
        self.agents.show(rows, "No agent matches." if self.typed else welcome.message(snapshot, context.settings))
        self._size_agents()
        self._show_feeds(words, is_tagged)
        if self.has_class("-empty") != self._is_empty:
            self.set_class(self._is_empty, "-empty")
            self.agents.has_cursor = not self._is_empty
            self.refresh_hints()

    @property
    def _is_empty(self) -> bool:
        snapshot = self.dash.snapshot
        return bool(snapshot.problem) or (
            snapshot.complete and not (snapshot.agents or snapshot.latest or snapshot.progress)
        )

    def _show_feeds(self, words: str, is_tagged: Callable[[str, Session | None], bool]) -> None:
        shown, context = self.frozen or self.dash.snapshot, self.context
        pinned = [agent for agent in self.dash.snapshot.agents if agent.session.id == self.pinned]
        family = {member.session.id for agent in pinned for member in agent.family()} | {self.pinned}
        narrowed = bool(self.pinned or self.typed)

        def keeps(session: Session | None, threads: frozenset[str] = frozenset()) -> bool:
            about = [session.id] if session else threads or [""]
            return any((not self.pinned or thread in family) and is_tagged(thread, session) for thread in about)

        def show(
            pane: Rows[Any], view: Any, source: object, rows: Callable[[], list[Any]], *, ticks: bool = False
        ) -> None:
            """An idle board leaves a feed alone, but for a timer in it or a new day."""
            occasion = (source, self.typed, family, shown.identities, units.local(context.now, "%F"))
            if ticks or occasion != self._shown.get(pane):
                self._shown[pane] = occasion
                kept = [row for row in rows() if not words or text.has_all(view.words(row, context), words)]
                pane.show(kept, "Nothing matches." if narrowed else view.EMPTY)

        def kept(rows: list[Any]) -> list[Any]:
            return (
                [row for row in rows if keeps(row.session, getattr(row, "threads", frozenset()))] if narrowed else rows
            )

        warnings = [warning for warning in shown.live_warnings if not warning.session or keeps(warning.session)]
        is_running = any(run.outcome == "running" for run in shown.hooks)
        is_pending = any(row.outcome == "pending" for row in shown.escalations)
        show(
            self.hooks,
            hooks,
            (shown.hooks, warnings),
            lambda: hooks.feed(kept(shown.hooks), warnings),
            ticks=is_running,
        )
        show(self.escalations, escalations, shown.escalations, lambda: kept(shown.escalations), ticks=is_pending)
        show(self.compactions, compactions, shown.compactions, lambda: kept(shown.compactions))
        show(self.activity, activity, shown.activity, lambda: kept(shown.activity))

    def _size_agents(self) -> None:
        """The agents get what they need, up to about half the screen."""
        width, height = self.app.size
        borders = 2 if width >= WIDE else 0
        needed = sum(agents.height(row, width - borders - MARGINS) for row in self.agents.rows) or 2
        wanted = max(2, min(needed, (height - 2) * 11 // 20 - borders)) + borders
        is_alone = self._is_empty or self.has_class("-zoomed")
        if (size := "1fr" if is_alone else str(wanted)) != str(self.agents.styles.height):
            self.agents.styles.height = size

    def on_resize(self) -> None:
        self._size_agents()

    def on_descendant_focus(self) -> None:
        if self.focused in self.panes[1:]:
            self._make_current(self.panes.index(self.focused) - 1)
        if self.focused in self.panes:
            self.set_class(self.focused is self.agents, "-on-agents")

    def _make_current(self, tab: int) -> None:
        self.tab = tab
        for number, pane in enumerate(self.panes[1:]):
            pane.set_class(number == tab, "-current")
        self.redraw_bars()

    def action_pane(self, number: int) -> None:
        self.set_class(not number, "-on-agents")
        if number:
            self._make_current(number - 1)
        self.set_focus(self.panes[number])

    def action_tab(self, number: int) -> None:
        """Narrow, the tabs change under the agents, who keep the keyboard."""
        if self.focused is self.agents and self.size.width < WIDE and not self.has_class("-zoomed"):
            self._make_current(number % 4)
        else:
            self.action_pane(number % 4 + 1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return bool(self.query("Input") or self.pinned or self.frozen or self.has_class("-zoomed"))
        if action == "demo":
            return self._is_empty and not self.dash.is_demo
        return not self._is_empty or action == "press"

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self._changed_mode()

    def action_pause(self) -> None:
        self.frozen = None if self.frozen else self.dash.snapshot
        for pane in () if self.frozen else self.panes[1:]:
            pane.action_top()
        self._changed_mode()

    def action_pin(self) -> None:
        chosen = self.selection()
        self.pinned = chosen[0].id if chosen and chosen[0].id != self.pinned else None
        self._changed_mode()

    def action_demo(self) -> None:
        self.dash.exit(True)

    def leave(self) -> None:
        if self.has_class("-zoomed"):
            self.remove_class("-zoomed")
        elif self.pinned:
            self.pinned = None
        else:
            self.frozen = None
        self._changed_mode()

    def _changed_mode(self) -> None:
        self.redraw()
        self.refresh_hints()

    def selection(self) -> tuple[Session, int | None] | None:
        pane = self.focused if self.focused in self.panes else self.agents
        row = pane.current if isinstance(pane, Rows) else None
        if isinstance(row, AgentRow):
            return row.agent.session, None
        row = hooks.run_of(row) if pane is self.hooks and row is not None else row
        return (row.session, row.item.id) if row and row.session else None

    def on_rows_opened(self, event: Rows.Opened) -> None:
        from dashboard.ui.screens import details

        self.app.push_screen(details.for_row(event.rows.current))
