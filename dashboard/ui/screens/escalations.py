"""Every escalation, their totals, and the rules that cover them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from dashboard import filters, units
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports import escalations as report
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rules.rule_list import RulesReport, RuleUse
from dashboard.reports.rules.rule_suggestions import Suggestion
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, facts, paragraph
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import agents, escalations, rules
from dashboard.ui.views.context import Context


@dataclass
class Totals:
    """The row that adds these escalations up."""

    escalations: list[EscalationRow]


@dataclass
class RulesError:
    """The row for a rules file that turns the rules off, or whose rules are not all listed."""

    message: str
    is_error: bool = True


#: A session is a row if it ran without a sandbox.
Row = EscalationRow | Totals | Suggestion | Session | RuleUse | RulesError
_LIST_TAB, _SUMMARY_TAB, _RULES_TAB = range(3)
_NO_RULES = "No rules in rules/*.rules. One is saved when you approve a prefix."


class EscalationsScreen(Browser[Row]):
    BINDINGS = bind("filter", "copy")
    HINTS = ("open", "next_tab", "filter", "transcript", "copy", "zoom")
    TABS = ("Ledger", "Summary", "Rules")
    FILTER_PLACEHOLDER = "words, outcome:denied, by:user, since:7d"
    heading = "Escalations"

    def __init__(self) -> None:
        super().__init__()
        self.list.follows_top = True
        self._records = report.EscalationRecords(Scope(), [])
        self._escalations: list[EscalationRow] = []
        self._rules = RulesReport([], [], [])
        self._unsandboxed: list[Session] = []
        self._latest_outcomes: object = None

    def subheading(self) -> Line:
        if self._rules.errors:
            return [("✗ a mistake turns rules off", "bad")]
        count = len(self._unsandboxed)
        return [(f"⚠ {units.plural(count, 'session')} had no sandbox", "warn")] if count else []

    async def reload(self) -> None:
        self._records = await self.backend.escalation_records(Scope())
        self._unsandboxed = await self.backend.unsandboxed_sessions(Scope())
        self._escalations = self._records.at(self.services.snapshot.live)
        self._show()
        self._rules = await self.backend.rules(self._escalations)
        self._show()

    def redraw(self) -> None:
        """The list is long, so it is worked out again only when an outcome may have changed."""
        outcomes = [(row.item.id, row.outcome) for row in self.services.snapshot.escalations]
        if outcomes != self._latest_outcomes:
            self._latest_outcomes = outcomes
            self._escalations = self._records.at(self.services.snapshot.live)
            self._show()
        else:
            self.list.redraw()

    def tab_changed(self) -> None:
        self.list.show([], reset=True)
        self._show()

    def filter_changed(self) -> None:
        self._show()

    def _show(self) -> None:
        wanted = RowFilter(self.filter_input, filters.FOR_ESCALATIONS, self.context)
        kept = list(filter(wanted.escalation, self._escalations)) if wanted.is_active else self._escalations
        rows: Sequence[Row] = kept
        empty_message = escalations.EMPTY_MESSAGE
        if self.tab == _SUMMARY_TAB and not wanted.problem:
            rows = self._summary_rows(kept, wanted)
        elif self.tab == _RULES_TAB:
            rows, empty_message = self._rule_rows(wanted), _NO_RULES
        self.list.show(rows, wanted.no_match() if wanted.is_active else empty_message)
        self.update_preview()

    def _summary_rows(self, kept: list[EscalationRow], wanted: RowFilter) -> list[Row]:
        ids = {row.item.id for row in kept}
        suggested = [each for each in self._rules.suggestions if any(row.item.id in ids for row in each.approvals)]
        unsandboxed = [each for each in self._unsandboxed if wanted.keeps_session(each) and wanted.typed.overlaps(each)]
        return [Totals(kept), *suggested, *unsandboxed]

    def _rule_rows(self, wanted: RowFilter) -> list[Row]:
        """A rule is kept if it has the words, or if it matched an escalation that is kept."""
        if wanted.problem:
            return []
        uses = [
            use
            for use in self._rules.uses
            if (wanted.typed.has_only_words and wanted.typed.keeps_text(f"{use.rule.pattern} {use.rule.decision}"))
            or any(map(wanted.escalation, use.matches))
        ]
        notes = [RulesError(note, is_error=False) for note in self._rules.notes]
        return [*map(RulesError, self._rules.errors), *notes, *uses]

    def draw_row(self, row: Row, width: int) -> list[Line]:
        match row:
            case EscalationRow():
                return escalations.row(row, width, self.context)
            case Suggestion():
                return rules.suggestion(row, width)
            case RuleUse():
                return rules.row(row, width)
            case Session():
                return escalations.unsandboxed(row, width, self.context)
            case RulesError():
                return rules.problem(row.message, width, is_error=row.is_error)
        return [*escalations.totals(row.escalations, width), BLANK]

    def row_key(self, row: Row) -> Hashable:
        match row:
            case EscalationRow():
                return escalations.key(row)
            case Suggestion():
                return row.line
            case RuleUse():
                return row.rule.file, row.rule.line
            case Session():
                return row.id
            case RulesError():
                return row.message
        return None

    @staticmethod
    def _detail(row: Row, width: int, context: Context) -> list[Line]:
        match row:
            case EscalationRow():
                return escalations.detail(row, width, context)
            case Suggestion():
                return rules.suggestion_detail(row, width, context)
            case RuleUse():
                return rules.detail(row, width, context)
            case Session():
                return facts(agents.session_facts(row), width)
            case RulesError():
                return paragraph(row.message, width)
        return escalations.deciders(row.escalations, width)

    def show_preview(self, row: Row) -> None:
        self.preview.display_document(lambda width: self._detail(row, width, self.context))

    def open_row(self, row: Row) -> None:
        if isinstance(row, EscalationRow):
            self.app.push_screen(details.for_row(row))
            return
        selected = self.selection()
        session = selected.session if selected else None
        self.app.push_screen(details.DetailScreen(self.TABS[self.tab], partial(self._detail, row), session))

    def selection(self) -> Selection | None:
        match self.list.current:
            case Session() as session:
                return Selection(session)
            case RuleUse(saved_in=Session() as saved_in, matches=matches):
                item_ids = [row.item.id for row in matches if row.session.id == saved_in.id]
                return Selection(saved_in, item_ids[-1] if item_ids else None)
            case (EscalationRow() as row) | Suggestion(approvals=[row, *_]) | RuleUse(matches=[row, *_]):
                return Selection(row.session, row.item.id)
        return None

    def action_copy(self) -> None:
        row = self.list.current
        if isinstance(row, Suggestion):
            self.services.copy(row.line)
        elif isinstance(row, EscalationRow):
            self.services.copy(row.item.text)
        else:
            self.services.copy(self.preview.whole_text)
