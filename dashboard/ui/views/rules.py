"""The rules that decide about commands, and the rules that would spare the user a prompt."""

from __future__ import annotations

import json
import shlex

from dashboard import text, units
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rules.rule_list import RuleUse
from dashboard.reports.rules.rule_suggestions import Suggestion
from dashboard.ui.lines import Line, brief, cell, facts, heading, paragraph, spread
from dashboard.ui.views import escalations
from dashboard.ui.views.context import ROOMY, Context

_MOST_MATCHES = 200
_DECISION_ROLES = {"allow": "good", "prompt": "warn", "forbidden": "bad"}
_ADVICE = "To stop being asked, add this line to a file in the rules folder."


def suggestion(entry: Suggestion, width: int) -> list[Line]:
    """The row for a rule that would have spared the user these approvals."""
    count = f"approved {len(entry.approvals)}× · {units.duration(entry.waited_ms)}"
    first = spread([("+ ", "good"), brief(shlex.join(entry.prefix), "bold")], [(count, "muted")], width)
    return [first, *paragraph(entry.line, width, "info", [("  ", "")]), *_warning(entry.caveat, width)]


def suggestion_detail(entry: Suggestion, width: int, context: Context) -> list[Line]:
    return [
        *paragraph(entry.line, width, "info"),
        *paragraph(_ADVICE, width, "muted"),
        *paragraph(entry.caveat, width, "warn"),
        *_matches(entry.approvals, width, context),
    ]


def row(use: RuleUse, width: int) -> list[Line]:
    """The row for a rule, with any warnings that it allows too much."""
    found = use.rule
    pattern = " ".join(token if isinstance(token, str) else "{" + "|".join(token) + "}" for token in found.pattern)
    role = _DECISION_ROLES[found.decision] if use.in_force else "muted"
    left = [cell(found.decision, 10, role), brief(pattern, "bold")]
    note = units.plural(len(use.matches), "match", "matches") if use.in_force else "not in force"
    if width >= ROOMY:
        note = f"{use.place} · {note}"
    drawn = [spread(left, [brief(note, "muted" if use.in_force else "bad")], width)]
    for warning in use.warnings:
        drawn += _warning(warning, width)
    return drawn


def problem(message: str, width: int, *, is_error: bool) -> list[Line]:
    """The row for a file that turns the rules off, or whose rules are not all listed."""
    if is_error:
        return paragraph(message, width, "bad", [("✗ ", "bad")])
    return paragraph(message, width, "muted", [("· ", "muted")])


def detail(use: RuleUse, width: int, context: Context) -> list[Line]:
    found, session = use.rule, use.saved_in
    pairs = [
        ("pattern", json.dumps(found.pattern, ensure_ascii=False)),
        ("decision", "allow, which runs it with no sandbox" if found.decision == "allow" else found.decision),
        ("in force", None if use.in_force else "no, because a rules file has a mistake"),
        ("only in", text.from_home(found.project) if found.project else None),
        ("why", found.justification),
        ("file", f"{text.from_home(found.file)}, line {found.line}"),
        ("saved in", f"{session.project} · {session.title or ''} · {session.short_id}" if session else None),
        ("too open", "\n".join(use.warnings)),
    ]
    return [*facts(pairs, width), *_matches(use.matches, width, context)]


def _warning(words: str, width: int) -> list[Line]:
    return paragraph(words, width, "warn", [("  ⚠ ", "warn")])


def _matches(rows: list[EscalationRow], width: int, context: Context) -> list[Line]:
    """The escalations that a rule covers, under a heading."""
    listed = (line for entry in rows[:_MOST_MATCHES] for line in escalations.row(entry, width, context))
    return [*heading(units.plural(len(rows), "recorded request")), *listed]
