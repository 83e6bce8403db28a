"""An agent as a row, and in full."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dashboard import text, units
from dashboard.model.cost import Cost
from dashboard.model.hosts import bare
from dashboard.model.news import count_for
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, State
from dashboard.ui.lines import BLANK, Line, Span, brief, cell, facts, heading, joined, paragraph, spread
from dashboard.ui.views import changes
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import ROOMY, Context


class StateLook(NamedTuple):
    glyph: str
    word: str
    role: str


STATES: dict[State, StateLook] = {
    "needs_approval": StateLook("◆", "approval", "warn bold"),
    "needs_answer": StateLook("◆", "question", "warn bold"),
    "working": StateLook("●", "working", "good"),
    "running_hooks": StateLook("◐", "hooks", "info"),
    "idle": StateLook("○", "idle", ""),
    "error": StateLook("✗", "error", "bad bold"),
    "ended": StateLook("·", "ended", "muted"),
    "unknown": StateLook("?", "unknown", "muted"),
}
ONE_LINE_WIDTH = 96
_COST_WIDTH = 110
_BUSY = ("working", "running_hooks", "error", *NEEDS_USER)


class AgentRow(NamedTuple):
    agent: Agent
    depth: int = 0


def flattened(agent: Agent, depth: int = 0) -> Iterator[AgentRow]:
    """Rows for an agent and its busy sub-agents. Those that have finished are shown only in its detail."""
    yield AgentRow(agent, depth)
    for child in agent.children:
        if any(member.status.state in _BUSY for member in child.family()):
            yield from flattened(child, depth + 1)


def filter_text(agent: Agent) -> str:
    """What a filter is matched against."""
    session, status = agent.session, agent.status
    state = STATES[status.state].word
    return f"{agent.label} {session.harness} {session.project} {session.title} {state} {status.detail} {session.id}"


def height(row: AgentRow, width: int) -> int:
    """How many lines `row` draws."""
    return 1 if row.depth or width >= ONE_LINE_WIDTH else 2


def _state(agent: Agent) -> tuple[str, str]:
    """The state's text and role. A guess has a question mark and is in italics."""
    glyph, word, role = STATES[agent.status.state]
    if not agent.status.certain and agent.status.state != "unknown":
        return f"{glyph} {word}?", role.replace("bold", "") + " italic"
    return f"{glyph} {word}", role


def _timer(agent: Agent, context: Context) -> str:
    """A running timer for a live agent, and a rough age for any other."""
    elapsed = context.now - agent.status.since
    return units.age(elapsed) if agent.status.state in ("ended", "unknown") else units.timer(elapsed)


def _doing(agent: Agent, context: Context) -> Line:
    status, session = agent.status, agent.session
    if status.state in (*NEEDS_USER, "error"):
        return [brief(status.detail, "bad" if status.state == "error" else "warn")]
    if status.state != "ended":
        for warning in context.snapshot.warnings:
            if warning.active and warning.session and warning.session.id == session.id:
                return [brief(warning.message, "bad")]
    if status.state == "idle" and session.open_questions:
        return [brief(status.detail, "warn")]
    doing = brief(status.detail, "" if status.state in _BUSY else "muted")
    silence = context.now - (session.last_activity_at or context.now)
    if status.state == "working" and silence >= context.settings.silence_seconds:
        return [(f"silent {units.timer(silence)} ", "warn"), doing]
    return [doing]


def _remark(agent: Agent, context: Context, width: int) -> Line:
    """That another agent edits the same file, or else what an agent that has finished changed."""
    board = context.snapshot.changes
    if collisions := board.collisions.get(agent.session.id):
        latest = max(collisions, key=lambda each: each.at)
        name = latest.path.rpartition("/")[2]
        other = text.one_line(latest.other.title or latest.other.short_id, 24)
        words = f'⚠ {name} also by "{other}"' if width >= ONE_LINE_WIDTH + 24 else f"⚠ {name} shared"
        return [(text.one_line(words, width // 2), "warn")]
    totals = board.totals.get(agent.session.id)
    return changes.totals(totals) if totals and agent.status.state in ("idle", "ended") else []


def _context_fill(agent: Agent, context: Context, *, with_gauge: bool) -> Line:
    percent = agent.session.context.used_percent
    if percent is None:
        blank_width = 11 if with_gauge else 5
        return [(" " * blank_width, "")]
    is_full = agent.status.state != "ended" and percent >= context.settings.context_percent
    role = "warn bold" if is_full else "muted"
    label = f"▲{percent}%" if is_full else f"{percent}%"
    figure = (label.rjust(5), role)
    return [*gauge(percent, role), (" ", ""), figure] if with_gauge else [figure]


def _state_columns(agent: Agent, context: Context) -> Line:
    state, role = _state(agent)
    dot = "•" if count_for(agent, context.snapshot.unseen) else " "
    return [cell(state, 11, role), cell(_timer(agent, context), 5, role, right=True), (" ", ""), (dot, "info")]


def harness_word(session: Session) -> str:
    return session.harness.partition("-")[0]


def _harness_cell(session: Session | None, width: int) -> Span:
    """In a narrow pane it has only the first two letters."""
    name = harness_word(session) if session else ""
    return cell(name, 7, "muted") if width >= ROOMY else cell(name[:2], 3, "muted")


def _name(entry: AgentRow, pinned: str | None) -> tuple[str, str]:
    """The name's text and role."""
    agent = entry.agent
    if entry.depth:
        return agent.session.lineage.nickname or "sub-agent", "bold"
    name = f"▸ {agent.label}" if pinned == agent.session.id else agent.label
    return name, "muted" if agent.status.state == "ended" else "bold"


def row(entry: AgentRow, width: int, context: Context, pinned: str | None, *, with_harness: bool = False) -> list[Line]:
    start = _state_columns(entry.agent, context)
    if with_harness:
        start.append(_harness_cell(None if entry.depth else entry.agent.session, width))
    if entry.depth:
        start.append(("  " * (entry.depth - 1) + "└ ", "faint"))
    if width < ONE_LINE_WIDTH:
        return _narrow_row(entry, start, width, context, pinned)
    return [_wide_row(entry, start, width, context, pinned)]


def _narrow_row(entry: AgentRow, start: Line, width: int, context: Context, pinned: str | None) -> list[Line]:
    agent = entry.agent
    name, name_role = _name(entry, pinned)
    first = [*start, brief(name, name_role)]
    doing: Line = [("  ", ""), *_doing(agent, context)]
    if entry.depth:
        return [first + doing]
    second = spread(doing, _remark(agent, context, width), width)
    if width >= 52:
        first += [("  ", ""), brief(agent.session.title, "muted")]
    return [spread(first, _context_fill(agent, context, with_gauge=width >= 72), width), second]


def _wide_row(entry: AgentRow, start: Line, width: int, context: Context, pinned: str | None) -> Line:
    agent, session = entry.agent, entry.agent.session
    name, name_role = _name(entry, pinned)
    name_cell = cell(name, max(4, 16 - 2 * entry.depth)) if entry.depth else cell(name, 16, name_role)
    title = "" if entry.depth else session.title
    title_cell = cell(title, (width - 60) // 3, "muted" if agent.status.state == "ended" else "")
    compactions = f"↯{session.counts.compactions}" if session.counts.compactions else ""
    remark = _remark(agent, context, width)
    right = [
        *([*remark, ("  ", "")] if remark else []),
        *_context_fill(agent, context, with_gauge=True),
        cell(units.count(session.total_tokens), 6, "muted", right=True),
        *_cost_column(session, context, width),
        cell(compactions, 4, "muted", right=True),
    ]
    return spread([*start, name_cell, (" ", ""), title_cell, ("  ", ""), *_doing(agent, context)], right, width)


def _cost_column(session: Session, context: Context, width: int) -> Line:
    if width < _COST_WIDTH:
        return []
    cost = context.snapshot.cost(session)
    return [cell(cost.label if cost else "", 8, "muted", right=True)]


def _tokens_spent(session: Session) -> str | None:
    tokens = session.tokens
    if tokens is None:
        return None
    return f"{units.count(tokens.total)} ({units.count(tokens.cached_input)} cached, {units.count(tokens.output)} out)"


def session_facts(session: Session, cost: Cost | None = None) -> list[tuple[str, str | None]]:
    """A session's labels and values, for `facts`."""
    percent = session.context.used_percent
    counts = {
        "prompt": session.counts.prompts,
        "error": session.counts.errors,
        "failed hook": session.counts.failed_hooks,
        "escalation": session.counts.escalations,
        "compaction": session.counts.compactions,
    }
    program = f"{session.harness} {session.version or ''}".strip()
    return [
        ("host", session.host),
        ("folder", session.cwd),
        ("branch", session.branch),
        ("model", f"{session.model} in {program}" if session.model else program),
        ("started", units.local(session.started_at)),
        ("tokens", _tokens_spent(session)),
        ("cost", cost.in_words if cost else None),
        ("context", None if percent is None else f"{percent}% of {units.count(session.context.size)}"),
        ("holds", ", ".join(units.plural(count, noun) for noun, count in counts.items() if count)),
        ("sandbox", "none: commands ran unconfined, so nothing had to ask" if session.unsandboxed else None),
        ("archived", "yes" if session.transcript and session.transcript.archived else None),
        ("id", bare(session.id)),
    ]


def detail(agent: Agent, width: int, context: Context) -> list[Line]:
    session, status = agent.session, agent.status
    state, role = _state(agent)
    lasted = units.timer(context.now - status.since)
    request = session.request.text if session.request and status.state in NEEDS_USER else None
    drawn = paragraph(session.title or "No title", width, "bold")
    drawn.append([(state, role), (f"  for {lasted}, since {units.clock(status.since, context.now)}", "muted")])
    drawn += paragraph(request or status.detail, width)
    for path, other, _ in context.snapshot.changes.collisions.get(session.id, ()):
        drawn += paragraph(f"{path} was also edited by {context.full_name(other)}", width, "warn", [("⚠ ", "warn")])
    drawn += heading("Evidence" if status.certain else "Evidence (not certain)")
    for reason in status.evidence:
        drawn += paragraph(reason, width, lead=[("• ", "faint")])
    hcom_name = agent.identity.display if agent.identity else None
    own = session_facts(session, context.snapshot.cost(session))
    drawn += [BLANK, *facts([("hcom", hcom_name), ("plan", session.turn.plan_step), *own], width)]
    if agent.children:
        drawn += heading("Sub-agents")
        drawn += [_sub_agent_line(child, context) for child in agent.children]
    return drawn


def _sub_agent_line(agent: Agent, context: Context) -> Line:
    state, role = _state(agent)
    return joined([[cell(state, 11, role)], [brief(agent.session.lineage.nickname)], _doing(agent, context)])
