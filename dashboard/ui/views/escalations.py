"""Requests to leave the sandbox, the rules that cover them, and what they add up to."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard import text, units
from dashboard.events import Session
from dashboard.reports import escalations
from dashboard.reports.escalations import UNLOGGED, Escalation
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, paragraph, spread
from dashboard.ui.views import charts
from dashboard.ui.views.context import ROOMY, Context

if TYPE_CHECKING:
    from dashboard.reports.rules import RuleUse, Suggestion

OUTCOMES = {
    "pending": ("◆", "warn bold"),
    "allowed": ("✓", "good"),
    "denied": ("✗", "bad"),
    "aborted": ("×", "warn"),
    "abandoned": ("·", "muted"),
    "unconfirmed": ("?", "muted"),
}
EMPTY = "No agent has asked to leave its sandbox. Requests appear here with their outcome."
_DECIDERS = {"user": "you", "rule": "rule", "policy": "policy", "auto_review": "review", "hook": "hook"}
_DECISION_ROLES = {"allow": "good", "prompt": "warn", "forbidden": "bad"}
_MEANINGS = {
    "aborted": "cut short; the log cannot say whether before or after approval",
    "abandoned": "never answered, and its turn or process is over",
    "unconfirmed": "written in a script, which did not get to it",
}


def key(row: Escalation) -> tuple[int, str]:
    return row.item.id, row.session.id


def words(row: Escalation, context: Context) -> str:
    return (
        f"{context.snapshot.label(row.session)} {row.outcome} {row.item.text} {row.item.data.get('justification', '')}"
    )


def note(row: Escalation) -> str:
    if row.outcome == "pending":
        return "in review" if row.item.data.get("auto_review") else ""
    return "rule saved" if row.item.data.get("saved_rule") else _DECIDERS.get(row.decided_by or "", "")


def row(entry: Escalation, width: int, context: Context) -> list[Line]:
    (glyph, role), item = OUTCOMES[entry.outcome], entry.item
    is_pending = entry.outcome == "pending"
    waited = units.timer(context.now - item.at) if is_pending else units.duration(entry.wait_ms) * (width >= 76)
    command = brief(item.data.get("host") or item.text, "muted" if role == "muted" else "")
    start = [*context.when(item.at, width), (f"{glyph} ", role)]
    if width >= ROOMY:
        end: Line = [(f"{note(entry)} {waited}".strip(), "muted")]
        first = spread(
            [*start, cell(entry.outcome, 9, role), (" ", ""), context.who(entry.session, width), (" ", ""), command],
            end,
            width,
        )
    else:
        first = spread([*start, context.who(entry.session, width), (" ", ""), command], [(entry.outcome, role)], width)
    why = item.data.get("justification") if is_pending else entry.reason if entry.outcome == "denied" else None
    return [first, [(" " * (9 if width >= ROOMY else 2), ""), brief(why, "muted")]] if why else [first]


def detail(entry: Escalation, width: int, context: Context) -> list[Line]:
    (glyph, role), item, data = OUTCOMES[entry.outcome], entry.item, entry.item.data
    decider = {"user": "you", "auto_review": "the auto-reviewer"}.get(entry.decided_by or "", entry.decided_by)
    if data.get("inferred") and entry.decided_by == "user":
        decider = "you, going by how long Codex held it"
    failure = data.get("after_failure")
    pairs = [
        ("why", data.get("justification")),
        ("asks for", data.get("permissions") or data.get("host")),
        (
            "meaning",
            "seen live; the log has no record of this prompt" if item.id == UNLOGGED else _MEANINGS.get(entry.outcome),
        ),
        ("decided by", decider or ("the log does not say" if entry.outcome in ("allowed", "denied") else None)),
        ("risk", entry.risk),
        ("reason", entry.reason),
        ("waited", units.duration(entry.wait_ms)),
        ("exit code", None if item.exit_code is None else str(item.exit_code)),
        ("rule saved", shlex.join(data.get("saved_rule", ()))),
        ("proposed", shlex.join(data.get("prefix_rule", ())) if not data.get("saved_rule") else None),
        ("after", failure and f"{failure[0]}\n{failure[1]}"),
        ("session", f"{context.snapshot.label(entry.session)} · {entry.session.title or entry.session.short_id}"),
        ("when", units.local(item.at)),
    ]
    first: Line = [(f"{glyph} {entry.outcome}", role), (f"  {data['kind']}", "muted")]
    return [first, *paragraph(item.text, width, "bold"), BLANK, *facts(pairs, width)]


def totals(rows: list[Escalation], width: int) -> list[Line]:
    waits = escalations.waits(rows)
    counted = [(sum(row.outcome == outcome for row in rows), outcome) for outcome in OUTCOMES]
    longest = waits.longest
    pairs = [
        ("requests", ", ".join(f"{count:,} {outcome}" for count, outcome in counted if count) or "none"),
        ("waited on you", f"{units.duration(waits.on_user_ms)} over {units.plural(waits.by_user, 'request')}"),
        (
            "decider unknown",
            f"{units.duration(waits.unattributed_ms)} more over {waits.unattributed:,}" * bool(waits.unattributed),
        ),
        ("longest wait", longest and f"{units.duration(longest.wait_ms)} for {longest.item.text[:80]}"),
    ]
    return facts(pairs, width)


def deciders(rows: list[Escalation], width: int) -> list[Line]:
    counted = Counter(
        _DECIDERS.get(row.decided_by or "", "unknown") for row in rows if row.outcome in ("allowed", "denied")
    )
    most = max(counted.values(), default=0)
    bars: list[Line] = [
        [cell(who, 8), *charts.bar(count, most, max(1, width - 15)), cell(f"{count:,}", 7, "muted", right=True)]
        for who, count in counted.most_common()
    ]
    return [*heading("Who decided")[1:], *bars]


def suggestion(entry: Suggestion, width: int) -> list[Line]:
    count = f"approved {len(entry.approvals)}× · {units.duration(entry.waited_ms)}"
    first = spread([("+ ", "good"), brief(shlex.join(entry.prefix), "bold")], [(count, "muted")], width)
    return [first, *paragraph(entry.line, width, "info", [("  ", "")])]


def unsandboxed(session: Session, width: int, context: Context) -> list[Line]:
    start = [
        *context.when(session.last_activity_at or 0, width),
        ("⚠ ", "warn"),
        context.who(session, width),
        (" ", ""),
    ]
    return [spread([*start, brief(session.title, "muted")], [("no sandbox", "warn")], width)]


def rule(use: RuleUse, width: int) -> list[Line]:
    found = use.rule
    shown = " ".join(token if isinstance(token, str) else "{" + "|".join(token) + "}" for token in found.pattern)
    start: Line = [cell(found.decision, 10, _DECISION_ROLES[found.decision]), brief(shown, "bold")]
    end = f"{Path(found.file).name}:{found.line} · " * (width >= ROOMY) + units.plural(
        len(use.matches), "match", "matches"
    )
    warned = (line for warning in use.warnings for line in paragraph(warning, width, "warn", [("  ⚠ ", "warn")]))
    return [spread(start, [brief(end, "muted")], width), *warned]


def rule_detail(use: RuleUse, width: int, context: Context) -> list[Line]:
    found, saver = use.rule, use.saved_in
    pairs = [
        ("pattern", json.dumps(found.pattern, ensure_ascii=False)),
        ("decision", found.decision + ", which runs it with no sandbox" * (found.decision == "allow")),
        ("why", found.justification),
        ("file", f"{text.from_home(found.file)}, line {found.line}"),
        ("saved in", saver and f"{saver.project} · {saver.title or ''} · {saver.short_id}"),
        ("too open", "\n".join(use.warnings)),
    ]
    return [*facts(pairs, width), *matches(use.matches, width, context)]


def matches(rows: list[Escalation], width: int, context: Context) -> list[Line]:
    listed = (line for entry in rows[:200] for line in row(entry, width, context))
    return [*heading(units.plural(len(rows), "recorded request")), *listed]
