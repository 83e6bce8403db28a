"""One row in full."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import structs
from textual.app import ComposeResult

from dashboard import units
from dashboard.live.snapshot import Activity
from dashboard.model.items import AnyItem, Body
from dashboard.model.session import Session
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.reports.transcripts.timeline import Entry
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, facts, paragraph
from dashboard.ui.screens.compaction_detail import CompactionDetailScreen
from dashboard.ui.screens.hook_run import FoldedRunsScreen, HookRunScreen
from dashboard.ui.screens.page import Page, Selection, SessionPage
from dashboard.ui.views import activity, agents, escalations, transcript
from dashboard.ui.views.agent_rows import AgentRow
from dashboard.ui.views.context import Context
from dashboard.ui.widgets.pager import Pager


class DetailScreen(SessionPage):
    """A document that is drawn again with each snapshot, so that it stays true while it is open."""

    BINDINGS = bind("copy")
    HINTS = ("request", "transcript", "jump", "message", "copy", "copy_resume")

    def __init__(
        self,
        heading: str,
        draw: Callable[[int, Context], list[Line]],
        session: Session | None,
        item: AnyItem | None = None,
    ) -> None:
        super().__init__()
        self.heading = heading
        self.item = item
        self._draw = draw
        self._session = session
        self.pager = Pager("detail")
        self.idle_hints = {"request"}

    def body(self) -> ComposeResult:
        yield self.pager

    def redraw(self) -> None:
        self.pager.display_document(lambda width: self._draw(width, self.context), reset=False)
        agent = self.services.snapshot.live.agents.get(self._session.id) if self._session else None
        idle_hints = set() if agent and agent.request else {"request"}
        if idle_hints != self.idle_hints:
            self.idle_hints = idle_hints
            self.refresh_hints()

    def selection(self) -> Selection | None:
        if self._session is None:
            return None
        return Selection(self._session, self.item.id if self.item else None)

    def action_copy(self) -> None:
        self.services.copy(self.item.text if self.item else self.pager.whole_text)


class ActivityDetailScreen(DetailScreen):
    def __init__(self, row: Activity) -> None:
        super().__init__(row.item.kind.capitalize(), self._lines, row.session, row.item)
        self._row = row
        self._body = Body()

    async def reload(self) -> None:
        if self._row.session is None:  # An hcom message is not in the index.
            return
        if item := await self.backend.item(self._row.item.id):
            loaded = await self.backend.bodies([item])
            self.item = item
            self._body = loaded[item.id]
            self.redraw()

    def _lines(self, width: int, context: Context) -> list[Line]:
        item = self.item or self._row.item
        session = self._row.session
        about = [
            ("session", context.full_name(session) if session else None),
            ("to", ", ".join(activity.recipients(item))),
            ("when", units.local(item.at)),
        ]
        return [
            *facts(about, width),
            BLANK,
            *transcript.entry_lines(Entry(item), self._body, width, context, unfolded=True),
        ]


def _agent_screen(row: AgentRow) -> DetailScreen:
    def draw(width: int, context: Context) -> list[Line]:
        for agent in context.snapshot.agents + context.snapshot.latest:
            for member in agent.family():
                if member.session.id == row.agent.session.id:
                    return agents.detail(member, width, context)
        ended = structs.replace(row.agent.status, state="ended", evidence=("it has left the board",))
        return agents.detail(structs.replace(row.agent, status=ended), width, context)

    return DetailScreen(row.agent.label, draw, row.agent.session)


def _escalation_screen(row: EscalationRow) -> DetailScreen:
    def draw(width: int, context: Context) -> list[Line]:
        listed = (other for other in context.snapshot.escalations if escalations.key(other) == escalations.key(row))
        return escalations.detail(next(listed, row), width, context)

    return DetailScreen("Escalation", draw, row.session, row.item)


def for_row(row: object) -> Page:
    """The screen that shows a row of the board in full."""
    match row:
        case AgentRow():
            return _agent_screen(row)
        case EscalationRow():
            return _escalation_screen(row)
        case CompactionRow():
            return CompactionDetailScreen(row)
        case Activity():
            return ActivityDetailScreen(row)
        case HookWarning(run=None, message=message):
            return DetailScreen("Hooks that never run", lambda width, _: paragraph(message, width), None)
        case HookWarning(run=HookRun() as run) | [HookRun() as run] | (HookRun() as run):
            return HookRunScreen(run)
        case list():
            return FoldedRunsScreen(row)
    raise TypeError(row)
