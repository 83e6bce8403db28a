"""The escalation ledger, what it adds up to, and the rules."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dashboard import text, units
from dashboard.events import Session
from dashboard.index.queries import Index, Scope
from dashboard.reports import escalations as ledger
from dashboard.reports import rules
from dashboard.reports.escalations import Escalation
from dashboard.reports.rules import RulesReport, RuleUse, Suggestion
from dashboard.reports.sessions import split_filters
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, facts, paragraph
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.views import agents, escalations
from dashboard.ui.views.context import Context

#: The list is the totals of its escalations, and the text is a rules file's error.
Row = Escalation | Suggestion | RuleUse | Session | list[Escalation] | str
_ADVICE = "To stop being asked, add this line to a file in Codex's rules folder. It then runs with no sandbox."


class LedgerScreen(Browser[Row]):
    BINDINGS = bind("filter", "copy")
    HINTS = ("open", "next_tab", "filter", "transcript", "copy", "zoom")
    TABS = ("Ledger", "Summary", "Rules")
    PROMPT = "words, outcome:denied, by:user, project:NAME"
    heading = "Escalations"

    def __init__(self) -> None:
        super().__init__()
        self.list.follows_top = True
        self._records = ledger.Records(Scope(), [])
        self._ledger: list[Escalation] = []
        self._rules = RulesReport([], [], [])
        self._unsandboxed: list[Session] = []
        self._open_requests: object = None

    def subheading(self) -> Line:
        count = len(self._unsandboxed)
        return [(f"⚠ {units.plural(count, 'session')} had no sandbox", "warn")] if count else []

    async def reload(self, index: Index) -> None:
        self._records = await ledger.fetch(index, Scope())
        self._unsandboxed = await index.unsandboxed_sessions()
        self._ledger = self._records.at(self.dash.snapshot.moment)
        self._show()
        self._rules = await rules.load(index, self.dash.settings, self._ledger)
        self._show()

    def redraw(self) -> None:
        """The ledger is long, so it is worked out again only when an outcome may have changed."""
        current = [(row.item.id, row.outcome) for row in self.dash.snapshot.escalations]
        if current != self._open_requests:
            self._open_requests, self._ledger = current, self._records.at(self.dash.snapshot.moment)
            self._show()
        else:
            self.list.redraw()

    def tab_changed(self) -> None:
        self.list.show([], reset=True)
        self._show()

    def typed_changed(self) -> None:
        self._show()

    def _show(self) -> None:
        words, filters = split_filters(self.typed, ("outcome", "by", "project"))
        kept = [row for row in self._ledger if ledger.passes(row, filters)] if filters else self._ledger
        kept = [row for row in kept if text.has_all(escalations.words(row, self.context), words)] if words else kept
        rows: Sequence[Row] = kept
        if self.tab == 1:
            ids = {row.item.id for row in kept}
            suggested = [each for each in self._rules.suggestions if any(row.item.id in ids for row in each.approvals)]
            rows = [kept, *suggested, *self._unsandboxed]
        elif self.tab == 2:
            rows = [
                *self._rules.errors,
                *(u for u in self._rules.uses if text.has_all(f"{u.rule.pattern} {u.rule.decision}", words)),
            ]
        none = (
            "No rules in rules/*.rules. Codex saves one when you approve a prefix."
            if self.tab == 2
            else escalations.EMPTY
        )
        self.list.show(rows, "Nothing matches." if self.typed else none)
        self.update_preview()

    def draw_row(self, row: Row, width: int) -> list[Line]:
        match row:
            case Escalation():
                return escalations.row(row, width, self.context)
            case Suggestion():
                return escalations.suggestion(row, width)
            case RuleUse():
                return escalations.rule(row, width)
            case Session():
                return escalations.unsandboxed(row, width, self.context)
            case str():
                return paragraph(row, width, "bad", [("✗ ", "bad")])
        return [*escalations.totals(row, width), BLANK]

    def row_key(self, row: Row) -> Hashable:
        match row:
            case Escalation():
                return escalations.key(row)
            case Suggestion():
                return row.line
            case RuleUse():
                return row.rule.file, row.rule.line
            case Session():
                return row.id
        return row if isinstance(row, str) else None

    @staticmethod
    def _detail(row: Row, width: int, context: Context) -> list[Line]:
        match row:
            case Escalation():
                return escalations.detail(row, width, context)
            case Suggestion():
                advice = [*paragraph(row.line, width, "info"), *paragraph(_ADVICE, width, "muted")]
                return advice + escalations.matches(row.approvals, width, context)
            case RuleUse():
                return escalations.rule_detail(row, width, context)
            case Session():
                return facts(agents.session_facts(row), width)
            case str():
                return paragraph(f"{row}\n\nNone of this file's rules are shown.", width)
        return escalations.deciders(row, width)

    def show_preview(self, row: Row) -> None:
        self.preview.display_document(lambda width: self._detail(row, width, self.context))

    def open_row(self, row: Row) -> None:
        if isinstance(row, Escalation):
            self.app.push_screen(details.for_row(row))
        else:
            session = chosen[0] if (chosen := self.selection()) else None
            self.app.push_screen(details.Sheet(self.TABS[self.tab], lambda *args: self._detail(row, *args), session))

    def selection(self) -> tuple[Session, int | None] | None:
        match self.list.current:
            case Session() as session:
                return session, None
            case RuleUse(saved_in=Session() as saver, matches=matches):
                return saver, next((row.item.id for row in reversed(matches) if row.session.id == saver.id), None)
            case (Escalation() as row) | Suggestion(approvals=[row, *_]) | RuleUse(matches=[row, *_]):
                return row.session, row.item.id
        return None

    def action_copy(self) -> None:
        row = self.list.current
        self.dash.copy(
            row.line
            if isinstance(row, Suggestion)
            else row.item.text
            if isinstance(row, Escalation)
            else self.preview.whole_text
        )
