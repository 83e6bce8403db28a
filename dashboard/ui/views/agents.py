"""An agent as a row, and in full."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dashboard import text, units
from dashboard.model import groups
from dashboard.model.cost import Cost, dollars
from dashboard.model.hosts import bare
from dashboard.model.news import count_for
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, State
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, joined, length, paragraph, spread
from dashboard.ui.views import changes
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import Context, name_cell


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
#: From this width a row has room for both the name and the title.
_TITLE_WIDTH = 56
#: How much of a title is in view at the least.
_LEAST_OF_TITLE = 11
_NAME_WIDTH = 18
_COLLISION_WIDTH = 144
_COST_WIDTH = 110
_LARGE_CONTEXT = 50_000
_BUSY = ("working", "running_hooks", "error", *NEEDS_USER)


class AgentRow(NamedTuple):
    agent: Agent
    depth: int = 0
    title: str = ""
    #: Whether another agent has the same name, so that only the title tells them apart.
    has_namesake: bool = False


def rows(board: list[Agent]) -> list[AgentRow]:
    """Rows for the agents and their busy sub-agents. Those that have finished are shown only in an agent's detail."""
    names = Counter(agent.label for agent in board)
    starts = Counter(map(_name_and_start_of_title, board))
    found = []
    for agent in board:
        title = agent.session.title or ""
        if starts[_name_and_start_of_title(agent)] > 1:
            title = f"{agent.session.short_id[-4:]} {title}"
        found += [AgentRow(agent, 0, title, names[agent.label] > 1), *_busy_children(agent, 1)]
    return found


def _name_and_start_of_title(agent: Agent) -> tuple[str, str]:
    return agent.label, (agent.session.title or "")[:_LEAST_OF_TITLE]


def _busy_children(agent: Agent, depth: int) -> Iterator[AgentRow]:
    for child in agent.children:
        if any(member.status.state in _BUSY for member in child.family()):
            yield AgentRow(child, depth)
            yield from _busy_children(child, depth + 1)


def filter_text(agent: Agent) -> str:
    """What a filter is matched against."""
    session, status = agent.session, agent.status
    state = f"{STATES[status.state].word} {groups.group_of(agent)}"
    return f"{agent.label} {session.harness} {session.name} {session.title} {state} {status.detail} {session.id}"


def height(row: AgentRow, width: int) -> int:
    """How many lines `row` draws."""
    return 1 if row.depth or width >= ONE_LINE_WIDTH else 2


def _state(agent: Agent) -> tuple[str, str]:
    """The state's text and role. A guess has a question mark and is in italics."""
    glyph, word, role = STATES[agent.status.state]
    if (group := groups.group_of(agent)) in ("stopped", "looping"):
        return f"{groups.GLYPHS[group]} {group}", "bad bold"
    if not agent.status.certain and agent.status.state != "unknown":
        return f"{glyph} {word}?", role.replace("bold", "") + " italic"
    return f"{glyph} {word}", role


def _timer(agent: Agent, context: Context) -> str:
    """A running timer for a live agent, and a rough age for any other."""
    elapsed = context.now - agent.status.since
    if groups.group_of(agent) == "looping":  # Its state starts afresh with each block.
        elapsed = context.now - (agent.session.turn.started_at or agent.status.since)
    return units.age(elapsed) if agent.status.state in ("ended", "unknown") else units.timer(elapsed)


def _doing(agent: Agent, context: Context) -> Line:
    status, session = agent.status, agent.session
    if status.state in (*NEEDS_USER, "error"):
        return [brief(status.detail, "bad" if status.state == "error" else "warn")]
    if agent.warnings:
        return [brief(agent.warnings[0].message, "bad")]
    if status.state != "ended":
        for warning in context.snapshot.warnings:
            if warning.active and warning.session and warning.session.id == session.id:
                return [brief(warning.message, "bad")]
    if status.state == "idle" and session.open_questions:
        return [brief(status.detail, "warn")]
    if status.state not in _BUSY:
        return [brief(text.without_markdown(status.detail), "muted")]
    doing = brief(status.detail)
    silence = context.now - (session.last_activity_at or context.now)
    if status.state == "working" and silence >= context.settings.silence_seconds:
        return [(f"silent {units.timer(silence)} ", "warn"), doing]
    return [doing]


def _remark(agent: Agent, context: Context, width: int) -> Line:
    """That another agent edits the same file, or else what waiting costs and what the agent changed."""
    board = context.snapshot.changes
    if collisions := board.collisions.get(agent.session.id):
        latest = max(collisions, key=lambda each: each.at)
        name = latest.path.rpartition("/")[2]
        other = text.one_line(latest.other.title or latest.other.short_id, 24)
        words = f'⚠ {name} also by "{other}"' if width >= _COLLISION_WIDTH else f"⚠ {name}"
        return [(text.one_line(words, width // 2), "warn")]
    totals = board.totals.get(agent.session.id)
    changed = changes.totals(totals) if totals and agent.status.state in ("idle", "ended") else []
    cache: Line = [(words, "muted")] if (words := cache_words(agent, context, is_brief=width < _TITLE_WIDTH)) else []
    return joined([changed, cache], "  ") if width >= _COLLISION_WIDTH else cache or changed


def cache_words(agent: Agent, context: Context, *, is_brief: bool = False) -> str:
    """For an idle agent with a large context: how long its cache stays warm, and what resuming costs after that."""
    window, costs = agent.session.context, context.snapshot.costs
    if agent.status.state != "idle" or window.warm_until is None or (window.used or 0) < _LARGE_CONTEXT:
        return ""
    usd = costs.resuming.get(agent.session.id) if costs else None
    minutes = math.ceil((window.warm_until - context.now) / 60)
    if minutes > 0:
        return f"cache {minutes}m" + (f", then {dollars(usd)}" if usd and not is_brief else "")
    return (f"cold {dollars(usd)}" if is_brief else f"cold, {dollars(usd)} to resume") if usd else "cache cold"


def _is_nearly_full(agent: Agent, context: Context) -> bool:
    percent = agent.session.context.used_percent or 0
    return agent.status.state != "ended" and percent >= context.settings.context_percent


def _context_fill(agent: Agent, context: Context, *, with_gauge: bool) -> Line:
    percent = agent.session.context.used_percent
    if percent is None:
        blank_width = 11 if with_gauge else 5
        return [(" " * blank_width, "")]
    is_full = _is_nearly_full(agent, context)
    role = "warn bold" if is_full else "muted"
    label = f"▲{percent}%" if is_full else f"{percent}%"
    figure = (label.rjust(5), role)
    return [*gauge(percent, role), (" ", ""), figure] if with_gauge else [figure]


def _state_columns(agent: Agent, context: Context) -> Line:
    state, role = _state(agent)
    dot = "•" if count_for(agent, context.snapshot.unseen) else " "
    return [cell(state, 11, role), cell(_timer(agent, context), 5, role, right=True), (f" {dot} ", "info")]


def harness_word(session: Session) -> str:
    return session.harness.partition("-")[0]


def _name(entry: AgentRow, pinned: str | None) -> tuple[str, str]:
    """The name's text and role."""
    agent = entry.agent
    if entry.depth:
        return agent.session.lineage.nickname or "sub-agent", "bold"
    name = f"▸ {agent.label}" if pinned == agent.session.id else agent.label
    return name, "muted" if agent.status.state == "ended" else "bold"


def row(entry: AgentRow, width: int, context: Context, pinned: str | None, *, with_harness: bool = False) -> list[Line]:
    start = _state_columns(entry.agent, context)
    harness = harness_word(entry.agent.session) if with_harness and not entry.depth else ""
    if with_harness and width >= ONE_LINE_WIDTH:
        start.append(cell(harness, 7, "muted"))
    if entry.depth:
        start.append(("  " * (entry.depth - 1) + "└ ", "faint"))
    if width >= ONE_LINE_WIDTH:
        return [_wide_row(entry, start, width, context, pinned)]
    if entry.depth:
        return [[*start, brief(*_name(entry, pinned)), ("  ", ""), *_doing(entry.agent, context)]]
    return _narrow_row(entry, start, harness, width, context, pinned)


def _narrow_row(
    entry: AgentRow, start: Line, harness: str, width: int, context: Context, pinned: str | None
) -> list[Line]:
    """Two lines. If the name and the title do not both fit, the first line has the one that tells it from the rest."""
    agent = entry.agent
    name, name_role = _name(entry, pinned)
    remark = _remark(agent, context, width)
    fill = _context_fill(agent, context, with_gauge=width >= 72)
    if width >= _TITLE_WIDTH:
        first = [*start, name_cell(name, 13 if width < 72 else _NAME_WIDTH, name_role), (" ", ""), brief(entry.title)]
    else:
        harness = harness[:2]
        first = [*start, name_cell(name, width - length(start) - 6, name_role)]
        if entry.has_namesake:
            first = [*start, brief(f"▸ {entry.title}" if pinned == agent.session.id else entry.title, name_role)]
            remark = remark or [(text.one_line(agent.label, 13), "muted")]
    if harness and width < 72 and not _is_nearly_full(agent, context):
        fill = []
    right = [cell(harness, 7 if width >= 72 else len(harness), "muted"), *fill] if harness else fill
    return [spread(first, right, width), spread([("  ", ""), *_doing(agent, context)], remark, width)]


def _wide_row(entry: AgentRow, start: Line, width: int, context: Context, pinned: str | None) -> Line:
    agent, session = entry.agent, entry.agent.session
    name, name_role = _name(entry, pinned)
    named = name_cell(name, max(4, _NAME_WIDTH - 2 * entry.depth), "" if entry.depth else name_role)
    title_cell = cell(entry.title, (width - 60) // 3, "muted" if agent.status.state == "ended" else "")
    compactions = f"↯{session.counts.compactions}" if session.counts.compactions else ""
    remark = _remark(agent, context, width)
    right = [
        *([*remark, ("  ", "")] if remark else []),
        *_context_fill(agent, context, with_gauge=True),
        cell(units.count(session.total_tokens), 6, "muted", right=True),
        *_cost_column(session, context, width),
        cell(compactions, 4, "muted", right=True),
    ]
    return spread([*start, named, (" ", ""), title_cell, ("  ", ""), *_doing(agent, context)], right, width)


def _cost_column(session: Session, context: Context, width: int) -> Line:
    if width < _COST_WIDTH:
        return []
    cost = context.snapshot.cost(session)
    return [cell(cost.label if cost else "", 8, "muted", right=True)]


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
        ("folder", session.cwd),
        ("repository", session.repository if session.repository != session.cwd else None),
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
    state, role = _state(agent)
    lasted = units.timer(context.now - status.since)
    request = session.request.text if session.request and status.state in NEEDS_USER else None
    drawn = paragraph(session.title or "No title", width, "bold")
    drawn.append([(state, role), (f"  for {lasted}, since {units.clock(status.since, context.now)}", "muted")])
    drawn += paragraph(request or status.detail, width)
    for each_warning in agent.warnings:
        drawn += paragraph(each_warning.message, width, "bad", [("⚠ ", "bad")])
    for each in context.snapshot.changes.collisions.get(session.id, ()):
        warning = f"{each.path} was also edited by {context.full_name(each.other)}"
        drawn += paragraph(warning, width, "warn", [("⚠ ", "warn")])
    drawn += heading("Evidence" if status.certain else "Evidence (not certain)")
    for reason in status.evidence:
        drawn += paragraph(reason, width, lead=[("• ", "faint")])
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
    state, role = _state(agent)
    return joined([[cell(state, 11, role)], [brief(agent.session.lineage.nickname)], _doing(agent, context)])
