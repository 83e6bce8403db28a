"""The rules beside the escalations: what each has matched, which open too much, and which would save a prompt."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from dashboard.harnesses import registry
from dashboard.harnesses.base import RuleBook
from dashboard.index.queries import Index
from dashboard.model.config import Rule
from dashboard.model.items import SavedRule
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rule_dangers import danger_of, dangers
from dashboard.settings import Settings
from dashboard.sources import shell

#: A prefix is suggested once it has been approved this many times.
_OFTEN = 2
_LONGEST_PREFIX = 3
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


class RuleUse(NamedTuple):
    rule: Rule
    matches: list[EscalationRow]
    warnings: list[str]
    #: The session in which the user saved it.
    saved_in: Session | None


class Suggestion(NamedTuple):
    prefix: list[str]
    #: The rule, as it would be written in a file.
    line: str
    approvals: list[EscalationRow]

    @property
    def waited_ms(self) -> int:
        return sum(row.wait_ms or 0 for row in self.approvals)


class RulesReport(NamedTuple):
    uses: list[RuleUse]
    suggestions: list[Suggestion]
    errors: list[str]


async def load(index: Index, settings: Settings, escalations: list[EscalationRow]) -> RulesReport:
    savers = await _savers(index)
    commands = [row for row in escalations if row.item.detail.kind == "command" and row.outcome != "unconfirmed"]
    report = RulesReport([], [], [])
    for harness in registry.HARNESSES.values():
        books = harness.rule_books(settings)
        uncovered = []
        for book in books:
            own = [row for row in commands if row.session.transcript and row.session.transcript.home == book.home]
            uses, unmatched = _uses(book, own, savers)
            report.uses.extend(uses)
            report.errors.extend(book.errors)
            uncovered += unmatched
        if books:
            report.suggestions.extend(_suggestions(uncovered, books[0]))
    return report


async def _savers(index: Index) -> dict[str, Session]:
    """The session that last saved each prefix, by the prefix's `repr`."""
    saves = await index.latest(SavedRule, Scope())
    sessions = await index.sessions_by_id(save.session_id for save in saves)
    return {
        repr(save.detail.prefix): sessions[save.session_id] for save in reversed(saves) if save.session_id in sessions
    }


def _uses(
    book: RuleBook, rows: list[EscalationRow], savers: dict[str, Session]
) -> tuple[list[RuleUse], list[EscalationRow]]:
    """The use of each rule in a book, and the rows that no rule matches."""
    matches = defaultdict(list)
    unmatched = []
    for row in rows:
        found = book.matching(row.item.text, row.item.detail.shell)
        for rule in found:
            matches[id(rule)].append(row)
        if not found:
            unmatched.append(row)
    uses = []
    for rule in book.rules:
        if rule.decision == "allow":
            uses.append(RuleUse(rule, matches[id(rule)], dangers(rule.pattern), savers.get(repr(rule.pattern))))
        else:
            uses.append(RuleUse(rule, matches[id(rule)], [], None))
    return uses, unmatched


def _suggestions(uncovered: list[EscalationRow], book: RuleBook) -> list[Suggestion]:
    """The prefixes that were approved again and again. One that was ever refused is not offered."""
    approved = defaultdict(list)
    refused: list[list[str]] = []
    for row in uncovered:
        commands = shell.plain_commands(row.item.text) or []
        if row.outcome == "denied":
            refused += commands
        elif row.outcome == "allowed" and row.decided_by in ("user", "auto_review", None) and len(commands) == 1:
            approved[tuple(_prefix(commands[0], row.item.detail.prefix_rule))].append(row)
    found = []
    for words, rows in approved.items():
        prefix = list(words)
        if len(rows) >= _OFTEN and not danger_of(prefix) and all(each[: len(prefix)] != prefix for each in refused):
            found.append(Suggestion(prefix, book.allow_line(prefix), rows))
    return sorted(found, key=lambda suggestion: (-len(suggestion.approvals), suggestion.prefix))


def _prefix(words: list[str], proposed: list[str] | None) -> list[str]:
    """The model's own proposal if that is safe, and otherwise the program with its subcommands."""
    if proposed and words[: len(proposed)] == proposed and not danger_of(proposed):
        return proposed
    has_option = len(words) > 1 and words[1].startswith("-") and words[1] != "-m"
    if has_option and danger_of(words[:1]):
        return words[:1]  # Inline code or an option decides what it does, so no longer prefix is any safer.
    prefix = words[:1]
    for word in words[1:_LONGEST_PREFIX]:
        if not _SUBCOMMAND.fullmatch(word) and not danger_of(prefix):
            break
        prefix.append(word)
    return prefix
