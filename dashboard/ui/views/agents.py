"""An agent's state and work in a few words, and the agent in full."""

from __future__ import annotations

import math
from typing import NamedTuple

from dashboard import text, units
from dashboard.model import groups
from dashboard.model.cost import Cost, dollars
from dashboard.model.hosts import bare
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, State
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, joined, paragraph
from dashboard.ui.views.context import Context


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
_LARGE_CONTEXT = 50_000
BUSY = ("working", "running_hooks", "error", *NEEDS_USER)


def filter_text(agent: Agent) -> str:
    """What a filter is matched against."""
    session, status = agent.session, agent.status
    state = f"{STATES[status.state].word} {groups.group_of(agent)}"
    return f"{agent.label} {session.harness} {session.name} {session.title} {state} {status.detail} {session.id}"


def state_of(agent: Agent) -> tuple[str, str]:
    """The state's text and role. A guess has a question mark and is in italics."""
    glyph, word, role = STATES[agent.status.state]
    if (group := groups.group_of(agent)) in ("stopped", "looping"):
        return f"{groups.GLYPHS[group]} {group}", "bad bold"
    if not agent.status.certain and agent.status.state != "unknown":
        return f"{glyph} {word}?", role.replace("bold", "") + " italic"
    return f"{glyph} {word}", role


def doing(agent: Agent, context: Context, *, with_warnings: bool = True) -> Line:
    status, session = agent.status, agent.session
    detail = text.near(session.cwd, status.detail)
    if status.state in (*NEEDS_USER, "error"):
        return [brief(detail, "bad" if status.state == "error" else "warn")]
    if with_warnings and (warning := _warning(agent, context)):
        return [brief(text.near(session.cwd, warning), "bad")]
    if status.state == "idle" and session.open_questions:
        return [brief(detail, "warn")]
    if status.state == "idle" and session.turn.outcome == "completed" and session.turn.closing_question:
        return [brief(f'"{text.without_markdown(session.turn.closing_question)}"')]
    if status.state not in BUSY:
        return [brief(text.without_markdown(detail), "muted")]
    silence = context.now - (session.last_activity_at or context.now)
    if status.state == "working" and silence >= context.settings.silence_seconds:
        return [(f"silent {units.timer(silence)} ", "warn"), brief(detail)]
    return [brief(detail)]


def _warning(agent: Agent, context: Context) -> str:
    if agent.warnings:
        return agent.warnings[0].message
    warnings = context.snapshot.warnings if agent.status.state != "ended" else []
    own = (each for each in warnings if each.active and each.session and each.session.id == agent.session.id)
    return next((each.message for each in own), "")


def cache_words(agent: Agent, context: Context, *, is_brief: bool = False) -> str:
    """For an idle agent with a large context: how long its cache stays warm, and what resuming costs after that."""
    window, costs = agent.session.context, context.snapshot.costs
    if agent.status.state != "idle" or window.warm_until is None or (window.used or 0) < _LARGE_CONTEXT:
        return ""
    usd = costs.resuming.get(agent.session.id) if costs else None
    minutes = math.ceil((window.warm_until - context.now) / 60)
    if minutes > 0:
        return f"cache {minutes}m" + (f", then {dollars(usd)}" if usd and not is_brief else "")
    return (f"resume {dollars(usd)}" if is_brief else f"cold, {dollars(usd)} to resume") if usd else "cache cold"


def harness_word(session: Session) -> str:
    return session.harness.partition("-")[0]


def _tokens_spent(session: Session) -> str | None:
    tokens = session.tokens
    if tokens is None:
        return None
    total, output = (tokens.bound + units.count(count) for count in (tokens.total, tokens.output))
    return f"{total} ({units.count(tokens.cached_input)} cached, {output} out)"


def session_facts(session: Session, cost: Cost | None = None) -> list[tuple[str, str | None]]:
    """A session's labels and values, for `facts`."""
    percent = session.context.used_percent
    counts = {
        "prompt": session.counts.prompts,
        "error": session.counts.errors,
        "failed hook": session.counts.failed_hooks,
        "escalation": session.counts.escalations,
        "compaction": session.counts.compactions,
        "commit": session.counts.commits,
    }
    program = f"{session.harness} {session.version or ''}".strip()
    return [
        ("host", session.host),
        ("folder", text.from_home(session.cwd or "")),
        ("repository", text.from_home(session.repository or "") if session.repository != session.cwd else None),
        ("branch", session.branch),
        ("model", f"{session.model} in {program}" if session.model else program),
        ("started", units.local(session.started_at)),
        ("worked", units.duration(session.worked_ms or None)),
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
    state, role = state_of(agent)
    lasted = units.timer(context.now - status.since)
    request = session.request.text if session.request and status.state in NEEDS_USER else None
    drawn = paragraph(session.title or "No title", width, "bold")
    drawn.append([(state, role), (f"  for {lasted}, since {units.clock(status.since, context.now)}", "muted")])
    drawn += paragraph(request or status.detail, width)
    for each_warning in agent.warnings:
        drawn += paragraph(each_warning.message, width, "bad", [("⚠ ", "bad")])
    for each in context.snapshot.changes.collisions.get(session.id, ()):
        warning = f"{text.near(session.cwd, each.path)} was also edited by {context.full_name(each.other)}"
        drawn += paragraph(warning, width, "warn", [("⚠ ", "warn")])
    drawn += heading("Evidence" if status.certain else "Evidence (not certain)")
    for reason in status.evidence:
        drawn += paragraph(reason, width, lead=[("- ", "faint")])
    hcom_name = agent.identity.display if agent.identity else None
    own = [("cache", cache_words(agent, context)), *session_facts(session, context.snapshot.cost(session))]
    drawn += [
        BLANK,
        *facts([("terminal", agent.seat.in_words), ("hcom", hcom_name), ("plan", session.turn.plan_step), *own], width),
    ]
    if agent.children:
        drawn += heading("Sub-agents")
        drawn += [_sub_agent_line(child, context) for child in agent.children]
    return drawn


def _sub_agent_line(agent: Agent, context: Context) -> Line:
    state, role = state_of(agent)
    return joined([[cell(state, 11, role)], [brief(agent.session.lineage.nickname)], doing(agent, context)])
