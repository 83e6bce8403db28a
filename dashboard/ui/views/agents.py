"""An agent as a row, and in full."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dashboard import units
from dashboard.events import NEEDS_USER, Session, State
from dashboard.live.agents import Agent
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, joined, paragraph, spread
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import Context

STATES: dict[State, tuple[str, str, str]] = {
    "needs_approval": ("◆", "approval", "warn bold"),
    "needs_answer": ("◆", "question", "warn bold"),
    "working": ("●", "working", "good"),
    "running_hooks": ("◐", "hooks", "info"),
    "idle": ("○", "idle", ""),
    "error": ("✗", "error", "bad bold"),
    "ended": ("·", "ended", "muted"),
    "unknown": ("?", "unknown", "muted"),
}
ONE_LINE_WIDTH = 96
_BUSY = ("working", "running_hooks", "error", *NEEDS_USER)


class AgentRow(NamedTuple):
    agent: Agent
    depth: int = 0


def flattened(agent: Agent, depth: int = 0) -> Iterator[AgentRow]:
    """A sub-agent that has finished is left to its parent's detail."""
    yield AgentRow(agent, depth)
    for child in agent.children:
        if any(member.status.state in _BUSY for member in child.family()):
            yield from flattened(child, depth + 1)


def words(agent: Agent) -> str:
    """What a filter is matched against."""
    session, status = agent.session, agent.status
    return f"{agent.label} {session.project} {session.title} {STATES[status.state][1]} {status.detail} {session.id}"


def height(row: AgentRow, width: int) -> int:
    return 1 if row.depth or width >= ONE_LINE_WIDTH else 2


def _state(agent: Agent) -> tuple[str, str]:
    glyph, word, role = STATES[agent.status.state]
    is_guess = not agent.status.certain and agent.status.state != "unknown"
    return f"{glyph} {word}{'?' * is_guess}", role.replace("bold", "") + " italic" if is_guess else role


def _timer(agent: Agent, context: Context) -> str:
    """Only the living tick."""
    elapsed = context.now - agent.status.since
    return units.age(elapsed) if agent.status.state in ("ended", "unknown") else units.timer(elapsed)


def _doing(agent: Agent, context: Context) -> Line:
    status, session = agent.status, agent.session
    if status.state in (*NEEDS_USER, "error"):
        return [brief(status.detail, "bad" if status.state == "error" else "warn")]
    own = (w for w in context.snapshot.warnings if w.active and w.session and w.session.id == session.id)
    if status.state != "ended" and (warning := next(own, None)):
        return [brief(warning.message, "bad")]
    silence = context.now - (session.last_activity_at or context.now)
    is_silent = status.state == "working" and silence >= context.settings.silence_seconds
    quiet: Line = [(f"silent {units.timer(silence)} ", "warn")] if is_silent else []
    return [*quiet, brief(status.detail, "" if status.state in _BUSY else "muted")]


def context_fill(session: Session, context: Context, *, with_gauge: bool, alive: bool = True) -> Line:
    percent = session.context_used_percent
    if percent is None:
        return [(" " * (11 if with_gauge else 5), "")]
    is_full = alive and percent >= context.settings.context_percent
    role = "warn bold" if is_full else "muted"
    return [*([*gauge(percent, role), (" ", "")] if with_gauge else []), (f"{'▲' * is_full}{percent}%".rjust(5), role)]


def row(entry: AgentRow, width: int, context: Context, pinned: str | None) -> list[Line]:
    agent, depth = entry
    session, has_ended = agent.session, agent.status.state == "ended"
    state, role = _state(agent)
    start: Line = [cell(state, 11, role), cell(_timer(agent, context), 5, role, right=True), ("  ", "")]
    name = f"{'▸ ' * (pinned == session.id)}{agent.label}"
    name_role = "muted" if has_ended else "bold"
    branch: Line = [("  " * (depth - 1) + "└ ", "faint")] if depth else []
    nickname = session.nickname or "sub-agent"
    if width < ONE_LINE_WIDTH and depth:
        return [[*start, *branch, brief(nickname, "bold"), ("  ", ""), *_doing(agent, context)]]
    fill = context_fill(session, context, with_gauge=width >= 72, alive=not has_ended)
    if width < ONE_LINE_WIDTH:
        title: Line = [("  ", ""), brief(session.title, "muted")] if width >= 52 else []
        return [spread([*start, brief(name, name_role), *title], fill, width), [("  ", ""), *_doing(agent, context)]]
    who: Line = [*branch, cell(nickname, max(4, 16 - 2 * depth))] if depth else [cell(name, 16, name_role)]
    title = [(" ", ""), cell("" if depth else session.title, (width - 60) // 3, "muted" * has_ended), ("  ", "")]
    compactions = f"↯{session.compactions}" if session.compactions else ""
    end = [
        *fill,
        cell(units.count(session.total_tokens), 6, "muted", right=True),
        cell(compactions, 4, "muted", right=True),
    ]
    return [spread([*start, *who, *title, *_doing(agent, context)], end, width)]


def session_facts(session: Session) -> list[tuple[str, str | None]]:
    tokens, percent = session.tokens, session.context_used_percent
    spent = (
        tokens
        and f"{units.count(session.total_tokens)} ({units.count(tokens[1])} cached, {units.count(tokens[2])} out)"
    )
    counts = (
        (session.prompts, "prompt"), (session.errors, "error"), (session.failed_hooks, "failed hook"),
        (session.escalations, "escalation"), (session.compactions, "compaction"),
    )  # fmt: skip
    program = f"{session.harness} {session.version or ''}".strip()
    return [
        ("folder", session.cwd),
        ("branch", session.branch),
        ("model", f"{session.model} in {program}" if session.model else program),
        ("started", units.local(session.started_at)),
        ("tokens", spent or None),
        ("context", None if percent is None else f"{percent}% of {units.count(session.context_window)}"),
        ("holds", ", ".join(units.plural(*pair) for pair in counts if pair[0])),
        ("sandbox", "none: commands ran unconfined, so nothing had to ask" if session.unsandboxed else None),
        ("archived", "yes" if session.archived else None),
        ("id", session.id),
    ]


def detail(agent: Agent, width: int, context: Context) -> list[Line]:
    session, status = agent.session, agent.status
    state, role = _state(agent)
    lasted = units.timer(context.now - status.since)
    drawn: list[Line] = [
        *paragraph(session.title or "No title", width, "bold"),
        [(state, role), (f"  for {lasted}, since {units.clock(status.since, context.now)}", "muted")],
        *paragraph((session.request_text if status.state in NEEDS_USER else None) or status.detail, width),
        *heading("Evidence" if status.certain else "Evidence (not certain)"),
        *(line for reason in status.evidence for line in paragraph(reason, width, lead=[("• ", "faint")])),
        BLANK,
        *facts(
            [("hcom", agent.identity and agent.identity.display), ("plan", session.plan_step), *session_facts(session)],
            width,
        ),
    ]
    if agent.children:
        drawn += heading("Sub-agents")
        drawn += [
            joined(
                [
                    [cell(_state(child)[0], 11, _state(child)[1])],
                    [brief(child.session.nickname)],
                    _doing(child, context),
                ]
            )
            for child in agent.children
        ]
    return drawn
