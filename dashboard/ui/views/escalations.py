"""Requests to leave the sandbox, and what they add up to."""

from __future__ import annotations

import shlex
from collections import Counter

from dashboard import text, units
from dashboard.model.session import Session
from dashboard.reports import escalations
from dashboard.reports.escalations import UNLOGGED, EscalationRow
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading_line, paragraph, spread
from dashboard.ui.views import charts
from dashboard.ui.views.context import ROOMY, Context, second_line

OUTCOMES = {
    "pending": ("◆", "warn bold"),
    "allowed": ("✓", "good"),
    "denied": ("■", "bad"),
    "aborted": ("·", "warn"),
    "abandoned": ("·", "muted"),
    "unconfirmed": ("?", "muted"),
}
EMPTY_MESSAGE = "No escalations. An escalation is an agent's request to do something that its sandbox forbids."
_DECIDERS = {"user": "you", "rule": "rule", "policy": "policy", "auto_review": "review", "hook": "hook"}
_LONG_DECIDERS = {"user": "you", "auto_review": "the auto-reviewer"}
_DECIDED = ("allowed", "denied")
_MEANINGS = {
    "aborted": "cut short; the log cannot say whether before or after approval",
    "abandoned": "never answered, and its turn or process is over",
    "unconfirmed": "written in a script, which did not get to it",
}


def key(row: EscalationRow) -> tuple[int, str]:
    return row.item.id, row.session.id


def filter_text(row: EscalationRow, context: Context) -> str:
    justification = row.item.detail.justification or ""
    return f"{context.snapshot.label(row.session)} {row.outcome} {row.item.text} {justification}"


def decision_note(row: EscalationRow) -> str:
    """A word or two on who decided, or is deciding."""
    if row.outcome == "pending":
        return "in review" if row.item.detail.auto_review else ""
    if row.item.detail.saved_rule:
        return "rule saved"
    if row.decided_by == "rule" and not row.item.detail.requested:
        return "rule, unasked"
    return _DECIDERS.get(row.decided_by or "", "")


def _wait(entry: EscalationRow, width: int, context: Context) -> str:
    if entry.outcome == "pending":
        return units.timer(context.now - entry.item.at)
    return units.duration(entry.wait_ms) if width >= 76 else ""


def _explanation(entry: EscalationRow) -> str | None:
    if entry.outcome == "pending":
        return entry.item.detail.justification
    return entry.reason if entry.outcome == "denied" else None


def row(entry: EscalationRow, width: int, context: Context) -> list[Line]:
    item = entry.item
    glyph, role = OUTCOMES[entry.outcome]
    command = brief(item.detail.host or text.near(entry.session.cwd, item.text), "muted" if role == "muted" else "")
    left = [*context.time_column(item.at, width), (f"{glyph} ", role)]
    right: Line = [(entry.outcome, role)]
    if width >= ROOMY:
        left += [cell(entry.outcome, 9, role), (" ", "")]
        right = [(f"{decision_note(entry)} {_wait(entry, width, context)}".strip(), "muted")]
    left += [context.name_cell(entry.session, width), (" ", ""), command]
    drawn = [spread(left, right, width)]
    if explanation := _explanation(entry):
        drawn.append(second_line(brief(explanation, "muted"), width))
    return drawn


def _decider(entry: EscalationRow) -> str | None:
    if entry.decided_by == "user" and entry.item.detail.inferred:
        return "you, going by how long it was held"
    if entry.decided_by:
        return _LONG_DECIDERS.get(entry.decided_by, entry.decided_by)
    return "the log does not say" if entry.outcome in _DECIDED else None


def _meaning(entry: EscalationRow) -> str | None:
    if entry.item.id == UNLOGGED:
        return "seen live; the log has no record of this prompt"
    if not entry.item.detail.requested:
        return "the agent did not ask to leave the sandbox, and nobody was prompted"
    return _MEANINGS.get(entry.outcome)


def _earlier_failure(entry: EscalationRow) -> str | None:
    failure = entry.item.detail.after_failure
    if not failure:
        return None
    return f"{failure.command}\n{failure.line}"


def detail(entry: EscalationRow, width: int, context: Context) -> list[Line]:
    item, asked = entry.item, entry.item.detail
    glyph, role = OUTCOMES[entry.outcome]
    pairs = [
        ("in", asked.folder if asked.folder != entry.session.cwd else None),
        ("why", asked.justification),
        ("asks for", asked.permissions or asked.host),
        ("meaning", _meaning(entry)),
        ("decided by", _decider(entry)),
        ("risk", entry.risk),
        ("reason", entry.reason),
        ("waited", units.duration(entry.wait_ms)),
        ("exit code", None if item.exit_code is None else str(item.exit_code)),
        ("rule saved", shlex.join(asked.saved_rule or ())),
        ("proposed", shlex.join(asked.prefix_rule or ()) if not asked.saved_rule else None),
        ("after", _earlier_failure(entry)),
        ("session", context.full_name(entry.session)),
        ("when", units.local(item.at)),
    ]
    first: Line = [(f"{glyph} {entry.outcome}", role), (f"  {asked.kind}", "muted")]
    return [first, *paragraph(item.text, width, "bold"), BLANK, *facts(pairs, width)]


def totals(rows: list[EscalationRow], width: int) -> list[Line]:
    """How many escalations had each outcome, and how long agents waited for them."""
    waits = escalations.waits(rows)
    counts = Counter[str](row.outcome for row in rows)
    outcomes = [f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES if counts[outcome]]
    pairs = [
        ("requests", ", ".join(outcomes) or "none"),
        ("waited on you", f"{units.duration(waits.on_user_ms)} over {units.plural(waits.by_user, 'request')}"),
    ]
    if waits.unattributed:
        pairs.append(("decider unknown", f"{units.duration(waits.unattributed_ms)} more over {waits.unattributed:,}"))
    if longest := waits.longest:
        pairs.append(("longest wait", f"{units.duration(longest.wait_ms)} for {longest.item.text[:80]}"))
    return facts(pairs, width)


def deciders(rows: list[EscalationRow], width: int) -> list[Line]:
    """A chart of who allowed or denied these escalations."""
    counted = Counter(_DECIDERS.get(row.decided_by or "", "unknown") for row in rows if row.outcome in _DECIDED)
    most = max(counted.values(), default=0)
    bars: list[Line] = [
        [cell(who, 8), *charts.bar(count, most, max(1, width - 15)), cell(f"{count:,}", 7, "muted", right=True)]
        for who, count in counted.most_common()
    ]
    return [heading_line("Who decided"), *bars]


def unsandboxed(session: Session, width: int, context: Context) -> list[Line]:
    """The row for a session that ran without a sandbox."""
    start = [
        *context.time_column(session.last_activity_at or 0, width),
        ("⚠ ", "warn"),
        context.name_cell(session, width),
        (" ", ""),
    ]
    return [spread([*start, brief(session.title, "muted")], [("no sandbox", "warn")], width)]
