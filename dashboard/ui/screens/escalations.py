"""Every escalation, their totals, and the rules that cover them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from dashboard import text, units
from dashboard.filters import split_filters
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports import escalations as report
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rules import RulesReport, RuleUse, Suggestion
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, facts, paragraph
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import NO_MATCH, Selection
from dashboard.ui.views import agents, escalations
from dashboard.ui.views.context import Context


@dataclass
class Totals:
    """The row that adds these escalations up."""

    escalations: list[EscalationRow]


@dataclass
class RulesError:
    """The row for a rules file that could not be read."""

    message: str


#: A session is a row if it ran without a sandbox.
Row = EscalationRow | Totals | Suggestion | Session | RuleUse | RulesError
_LIST_TAB, _SUMMARY_TAB, _RULES_TAB = range(3)
_NO_RULES = "No rules in rules/*.rules. One is saved when you approve a prefix."
_ADVICE = "To stop being asked, add this line to a file in the rules folder. It then runs with no sandbox."


class EscalationsScreen(Browser[Row]):
    BINDINGS = bind("filter", "copy")
    HINTS = ("open", "next_tab", "filter", "transcript", "copy", "zoom")
    TABS = ("Ledger", "Summary", "Rules")
    FILTER_PLACEHOLDER = "words, outcome:denied, by:user, project:NAME"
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
        words, filters = split_filters(self.filter_input, ("outcome", "by", "project"))
        if self.tab == _LIST_TAB:
            self._show_rows(self._matching(words, filters), escalations.EMPTY_MESSAGE)
        elif self.tab == _SUMMARY_TAB:
            self._show_rows(self._summary_rows(self._matching(words, filters)), escalations.EMPTY_MESSAGE)
        elif self.tab == _RULES_TAB:
            self._show_rows(self._rule_rows(words), _NO_RULES)

    def _show_rows(self, rows: Sequence[Row], empty_message: str) -> None:
        self.list.show(rows, NO_MATCH if self.filter_input else empty_message)
        self.update_preview()

    def _matching(self, words: str, filters: list[tuple[str, str]]) -> list[EscalationRow]:
        kept = self._escalations
        if filters:
            kept = [row for row in kept if report.passes(row, filters)]
        if words:
            kept = [row for row in kept if text.has_all(escalations.filter_text(row, self.context), words)]
        return kept

    def _summary_rows(self, kept: list[EscalationRow]) -> list[Row]:
        ids = {row.item.id for row in kept}
        suggested = [each for each in self._rules.suggestions if any(row.item.id in ids for row in each.approvals)]
        return [Totals(kept), *suggested, *self._unsandboxed]

    def _rule_rows(self, words: str) -> list[Row]:
        uses = [use for use in self._rules.uses if text.has_all(f"{use.rule.pattern} {use.rule.decision}", words)]
        return [*map(RulesError, self._rules.errors), *uses]

    def draw_row(self, row: Row, width: int) -> list[Line]:
        match row:
            case EscalationRow():
                return escalations.row(row, width, self.context)
            case Suggestion():
                return escalations.suggestion(row, width)
            case RuleUse():
                return escalations.rule(row, width)
            case Session():
                return escalations.unsandboxed(row, width, self.context)
            case RulesError():
                return paragraph(row.message, width, "bad", [("✗ ", "bad")])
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
                advice = [*paragraph(row.line, width, "info"), *paragraph(_ADVICE, width, "muted")]
                return advice + escalations.matches(row.approvals, width, context)
            case RuleUse():
                return escalations.rule_detail(row, width, context)
            case Session():
                return facts(agents.session_facts(row), width)
            case RulesError():
                return paragraph(f"{row.message}\n\nNone of this file's rules are shown.", width)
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
