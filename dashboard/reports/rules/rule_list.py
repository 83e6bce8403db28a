"""The rules beside the escalations: what each has matched, which open too much, and which would save a prompt."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses import registry
from dashboard.harnesses.base import RuleBook
from dashboard.index.queries import Index
from dashboard.model.config import Rule
from dashboard.model.items import SavedRule
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rules.rule_dangers import dangers
from dashboard.reports.rules.rule_suggestions import Suggestion, suggestions
from dashboard.settings import Settings
from dashboard.sources.config_files import usable_folders


class RuleUse(NamedTuple):
    rule: Rule
    matches: list[EscalationRow]
    warnings: list[str]
    #: The session in which the user saved it.
    saved_in: Session | None
    #: False if a mistake in some file turns it off wherever it would apply.
    in_force: bool = True

    @property
    def place(self) -> str:
        """Its file and line, in short."""
        project = f"{Path(self.rule.project).name}/" if self.rule.project else ""
        return f"{project}{Path(self.rule.file).name}:{self.rule.line}"


class RulesReport(NamedTuple):
    uses: list[RuleUse]
    suggestions: list[Suggestion]
    #: The mistakes that turn all the rules of a home or a project off.
    errors: list[str]
    #: Why some rules are not listed.
    notes: Sequence[str] = ()


async def load(
    index: Index, settings: Settings, escalations: list[EscalationRow], working_folders: Sequence[Path] = ()
) -> RulesReport:
    """It covers the projects of all sessions, and those that `working_folders` are in."""
    savers = await _savers(index)
    folders_by_home = defaultdict(set)
    for session in await index.sessions(Scope()):
        if session.transcript and session.cwd:
            folders_by_home[session.transcript.home].add(session.cwd)
    rows_by_home = defaultdict(list)
    for row in escalations:
        if row.session.transcript and row.item.detail.kind == "command" and row.outcome != "unconfirmed":
            rows_by_home[row.session.transcript.home].append(row)

    def report() -> RulesReport:
        uses: list[RuleUse] = []
        suggested: list[Suggestion] = []
        all_books: list[RuleBook] = []
        for harness in registry.HARNESSES.values():
            homes = harness.rule_books(settings)
            uncovered = []
            for own in homes:
                folders = [*working_folders, *usable_folders(folders_by_home[own.home])]
                books = {"": own} | {str(folder): own.in_folder(folder) for folder in folders}
                matches, unmatched = _match(books, rows_by_home[own.home])
                distinct = list(dict.fromkeys(books.values()))
                uses += _uses(distinct, matches, savers)
                all_books += distinct
                uncovered += unmatched
            if homes:
                suggested += suggestions(uncovered, homes[0])
        errors = _distinct(book.errors for book in all_books)
        return RulesReport(uses, suggested, errors, _distinct(book.notes for book in all_books))

    return await asyncio.to_thread(report)


def _distinct(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(message for messages in lists for message in messages))


async def _savers(index: Index) -> dict[str, Session]:
    """The session that last saved each prefix, by the prefix's `repr`."""
    saves = await index.latest(SavedRule, Scope())
    sessions = await index.sessions_by_id(save.session_id for save in saves)
    return {
        repr(save.detail.prefix): sessions[save.session_id] for save in reversed(saves) if save.session_id in sessions
    }


def _match(
    books: dict[str, RuleBook], rows: list[EscalationRow]
) -> tuple[dict[int, list[EscalationRow]], list[EscalationRow]]:
    """The rows that each rule matches, by its `id`, and those that none does. `books` is by working folder."""
    matches = defaultdict(list)
    unmatched = []
    for row in rows:
        book = books.get(os.path.normpath(row.session.cwd or ""), books[""])
        found = book.matching(row.item.text, row.item.detail.shell)
        for rule in found:
            matches[id(rule)].append(row)
        if not found:
            unmatched.append(row)
    return matches, unmatched


def _uses(books: list[RuleBook], matches: dict[int, list[EscalationRow]], savers: dict[str, Session]) -> list[RuleUse]:
    rules = {id(rule): rule for book in books for rule in book.rules}
    in_force = {id(rule) for book in books if not book.errors for rule in book.rules}
    uses = []
    for key, rule in rules.items():
        allows = rule.decision == "allow"
        warnings = dangers(rule.pattern) if allows else []
        # A harness saves a rule only among the user's own.
        saved_in = savers.get(repr(rule.pattern)) if allows and not rule.project else None
        uses.append(RuleUse(rule, matches.get(key, []), warnings, saved_in, key in in_force))
    return uses
