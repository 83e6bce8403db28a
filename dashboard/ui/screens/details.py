"""One row in full."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult

from dashboard import units
from dashboard.events import Item, Session
from dashboard.index.queries import Index
from dashboard.live.snapshot import Activity
from dashboard.reports import bodies
from dashboard.reports.bodies import Body
from dashboard.reports.compactions import Compaction
from dashboard.reports.escalations import Escalation
from dashboard.reports.hook_health import HookWarning
from dashboard.reports.hooks import HookRun
from dashboard.reports.timeline import Entry
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, facts, paragraph
from dashboard.ui.screens.compaction_detail import WindowScreen
from dashboard.ui.screens.hook_run import HookRunScreen, PassesScreen
from dashboard.ui.screens.page import Page, SessionActions
from dashboard.ui.views import agents, escalations, transcript
from dashboard.ui.views.agents import AgentRow
from dashboard.ui.views.context import Context
from dashboard.ui.widgets.pager import Pager


class Sheet(SessionActions):
    """A document that is drawn again with each snapshot, so that it stays true while it is open."""

    BINDINGS = bind("copy")
    HINTS = ("transcript", "jump", "message", "copy", "copy_resume")

    def __init__(
        self,
        heading: str,
        draw: Callable[[int, Context], list[Line]],
        session: Session | None,
        item: Item | None = None,
    ) -> None:
        super().__init__()
        self.heading, self._draw, self._session, self.item = heading, draw, session, item
        self.pager = Pager("sheet")

    def body(self) -> ComposeResult:
        yield self.pager

    def redraw(self) -> None:
        self.pager.display_document(lambda width: self._draw(width, self.context), reset=False)

    def selection(self) -> tuple[Session, int | None] | None:
        return (self._session, self.item.id if self.item else None) if self._session else None

    def action_copy(self) -> None:
        self.dash.copy(self.item.text if self.item else self.pager.whole_text)


class ActivitySheet(Sheet):
    def __init__(self, row: Activity) -> None:
        super().__init__(row.item.kind.capitalize(), self._lines, row.session, row.item)
        self._row, self._body = row, Body()

    async def reload(self, index: Index) -> None:
        if self._row.session and (item := await index.item(self._row.item.id)):
            self.item, self._body = item, (await bodies.load(index, [item]))[item.id]
            self.redraw()

    def _lines(self, width: int, context: Context) -> list[Line]:
        item, session = self.item or self._row.item, self._row.session
        about = [
            ("session", session and f"{context.snapshot.label(session)} · {session.title or session.short_id}"),
            ("to", ", ".join(item.data.get("to", ()))),
            ("when", units.local(item.at)),
        ]
        return [
            *facts(about, width),
            BLANK,
            *transcript.entry_lines(Entry(item), self._body, width, context, unfolded=True),
        ]


def _agent(row: AgentRow) -> Sheet:
    def draw(width: int, context: Context) -> list[Line]:
        listed = (member for agent in context.snapshot.agents + context.snapshot.latest for member in agent.family())
        current = next((member for member in listed if member.session.id == row.agent.session.id), None)
        gone = row.agent._replace(status=row.agent.status._replace(state="ended", evidence=("it has left the board",)))
        return agents.detail(current or gone, width, context)

    return Sheet(row.agent.label, draw, row.agent.session)


def _escalation(row: Escalation) -> Sheet:
    def draw(width: int, context: Context) -> list[Line]:
        listed = (other for other in context.snapshot.escalations if escalations.key(other) == escalations.key(row))
        return escalations.detail(next(listed, row), width, context)

    return Sheet("Escalation", draw, row.session, row.item)


def for_row(row: object) -> Page:
    match row:
        case AgentRow():
            return _agent(row)
        case Escalation():
            return _escalation(row)
        case Compaction():
            return WindowScreen(row)
        case Activity():
            return ActivitySheet(row)
        case HookWarning(run=None, message=message):
            return Sheet("Hooks that never run", lambda width, _: paragraph(message, width), None)
        case HookWarning(run=HookRun() as run) | [HookRun() as run] | (HookRun() as run):
            return HookRunScreen(run)
        case list():
            return PassesScreen(row)
    raise TypeError(row)
