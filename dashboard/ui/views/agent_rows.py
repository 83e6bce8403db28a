"""The rows of the Agents pane, and the headings of their columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from rich.cells import cell_len

from dashboard import text, units
from dashboard.model import groups
from dashboard.model.news import count_for
from dashboard.model.status import Agent
from dashboard.ui.lines import Line, Span, brief, cell, joined, length, spread
from dashboard.ui.views import agents, changes
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import Context, name_cell

ONE_LINE_WIDTH = 96
#: From these widths a row has room for both the name and the title, for a gauge, and for whole remarks.
_TITLE_WIDTH, _GAUGE_WIDTH, _REMARKS_WIDTH = 56, 72, 144
#: How much of a title is in view at the least.
_LEAST_OF_TITLE = 11
_STATE_WIDTH, _TIMER_WIDTH, _CONTEXT_WIDTH, _COST_WIDTH = 11, 5, 11, 8


class AgentRow(NamedTuple):
    agent: Agent
    label: str
    depth: int = 0
    title: str = ""
    #: Whether another agent has the same name, so that only the title tells them apart.
    has_namesake: bool = False


class EndedRow(NamedTuple):
    """It stands for the agents that have ended. They are listed below it while it is unfolded."""

    ended: list[Agent]
    is_unfolded: bool


Row = AgentRow | EndedRow


class Columns(NamedTuple):
    """How many cells the longest text of each needs. There is no column for the harness if all have the same."""

    harness: int = 0
    name: int = 0
    title: int = 0

    @classmethod
    def of(cls, shown: list[Row]) -> Columns:
        own = [each for each in shown if isinstance(each, AgentRow)]
        harnesses = {agents.harness_word(each.agent.session) for each in own}
        return cls(
            harness=max(map(len, (*harnesses, "harness"))) + 1 if len(harnesses) > 1 else 0,
            name=max((cell_len(each.label) for each in own), default=0),
            title=max((cell_len(each.title) for each in own), default=0),
        )

    def at(self, width: int) -> Columns:
        name = min(max(self.name, 14), width // 5 + 2)
        return Columns(self.harness, name, min(max(self.title, 16), (width - 40 - self.harness - name) * 9 // 20))


def rows(board: list[Agent], *, folds_ended: bool, is_unfolded: bool) -> list[Row]:
    """Rows for the agents and their busy sub-agents. Those that have finished are shown only in an agent's detail."""
    live = [agent for agent in board if agent.status.state != "ended"]
    ended = [agent for agent in board if agent.status.state == "ended"]
    if not (folds_ended and live and ended):
        return list(_rows_of(board))
    return [*_rows_of(live), EndedRow(ended, is_unfolded), *_rows_of(ended if is_unfolded else [])]


def key(entry: Row) -> Hashable:
    return entry.agent.session.id if isinstance(entry, AgentRow) else None


def _rows_of(board: list[Agent]) -> Iterator[AgentRow]:
    labels = [agent.label for agent in board]
    names, starts = Counter(labels), Counter(zip(labels, map(_start_of_title, board), strict=True))
    for agent, label in zip(board, labels, strict=True):
        title = agent.session.title or ""
        if starts[label, _start_of_title(agent)] > 1:
            title = f"{agent.session.short_id[-4:]} {title}"
        yield AgentRow(agent, label, 0, title, names[label] > 1)
        yield from _busy_children(agent, 1)


def _start_of_title(agent: Agent) -> str:
    return (agent.session.title or "")[:_LEAST_OF_TITLE]


def _busy_children(agent: Agent, depth: int) -> Iterator[AgentRow]:
    for child in agent.children:
        if any(member.status.state in agents.BUSY for member in child.family()):
            yield AgentRow(child, "│" * (depth - 1) + f"└ {child.session.lineage.nickname or 'sub-agent'}", depth)
            yield from _busy_children(child, depth + 1)


def height(entry: Row, width: int) -> int:
    """How many lines `row` draws."""
    return 1 if isinstance(entry, EndedRow) or entry.depth or width >= ONE_LINE_WIDTH else 2


def headings(columns: Columns, width: int) -> Line:
    fitted = columns.at(width)
    left = [cell("  state", _STATE_WIDTH), cell("for", _TIMER_WIDTH, right=True), ("   ", "")]
    right = [cell("context", _CONTEXT_WIDTH if width >= _GAUGE_WIDTH else 7, right=True)]
    if width >= ONE_LINE_WIDTH:
        left += [cell("harness", fitted.harness), cell("name", fitted.name + 2), cell("title", fitted.title + 2)]
        left.append(("doing", ""))
        right.append(cell("cost", _COST_WIDTH, right=True))
    elif width >= _TITLE_WIDTH:
        left += [cell("name", fitted.name + 2), ("title", "")]
    else:
        left.append(("agent", ""))
    return [(words, "muted") for words, _ in spread(left, right, width)]


def row(entry: Row, columns: Columns, width: int, context: Context, pinned: str | None) -> list[Line]:
    if isinstance(entry, EndedRow):
        names = ", ".join(dict.fromkeys(agent.label for agent in entry.ended))
        count = f"{'▾' if entry.is_unfolded else '▸'} {len(entry.ended)} ended"
        return [[cell(count, _STATE_WIDTH + _TIMER_WIDTH + 3, "muted"), brief(names, "muted")]]
    agent, fitted = entry.agent, columns.at(width)
    role = "muted" if agent.status.state == "ended" else "bold"
    if pinned == agent.session.id:
        role = "hit"
    if width >= ONE_LINE_WIDTH:
        return [_wide_row(entry, role, fitted, width, context)]
    if entry.depth:
        return [[*_state_columns(agent, context), brief(entry.label), ("  ", ""), *agents.doing(agent, context)]]
    return _narrow_row(entry, role, fitted, width, context)


def _timer(agent: Agent, context: Context) -> str:
    """A running timer for a live agent, and a rough age for any other."""
    elapsed = context.now - agent.status.since
    if groups.group_of(agent) == "looping":  # Its state starts afresh with each block.
        elapsed = context.now - (agent.session.turn.started_at or agent.status.since)
    return units.age(elapsed) if agent.status.state in ("ended", "unknown") else units.timer(elapsed)


def _state_columns(agent: Agent, context: Context) -> Line:
    state, role = agents.state_of(agent)
    dot = "•" if count_for(agent, context.snapshot.unseen) else " "
    timer = cell(_timer(agent, context), _TIMER_WIDTH, role, right=True)
    return [cell(state, _STATE_WIDTH, role), timer, (f" {dot} ", "info")]


def _remark(agent: Agent, context: Context, width: int) -> Line:
    """That another agent edits the same file, or else what waiting costs and what the agent changed."""
    board = context.snapshot.changes
    if collisions := board.collisions.get(agent.session.id):
        latest = max(collisions, key=lambda each: each.at)
        name = latest.path.rpartition("/")[2]
        other = text.one_line(latest.other.title or latest.other.short_id, 24)
        words = f'⚠ {name} also by "{other}"' if width >= _REMARKS_WIDTH else f"⚠ {name} shared"
        return [(text.one_line(words, width // 2), "warn")]
    totals = board.totals.get(agent.session.id)
    changed = changes.totals(totals) if totals and agent.status.state in ("idle", "ended") else []
    cache = agents.cache_words(agent, context, is_brief=width < _TITLE_WIDTH)
    cached: Line = [(cache, "muted")] if cache else []
    return joined([changed, cached], "  ") if width >= _REMARKS_WIDTH else cached or changed


def _context_fill(agent: Agent, context: Context, width: int) -> Line:
    percent = agent.session.context.used_percent
    if percent is None:
        return [cell("", _CONTEXT_WIDTH if width >= _GAUGE_WIDTH else 0)]
    is_full = agent.status.state != "ended" and percent >= context.settings.context_percent
    role = "warn bold" if is_full else "muted"
    label = f"⚠{percent}%" if is_full else f"{percent}%"
    return [*gauge(percent, role), (label.rjust(6), role)] if width >= _GAUGE_WIDTH else [(label, role)]


def _harness(entry: AgentRow, columns: Columns) -> Span:
    return cell("" if entry.depth else agents.harness_word(entry.agent.session), columns.harness, "muted")


def _narrow_row(entry: AgentRow, role: str, columns: Columns, width: int, context: Context) -> list[Line]:
    """Two lines. If the name and the title do not both fit, the first line has the one that tells it from the rest."""
    agent = entry.agent
    first, fill = _state_columns(agent, context), _context_fill(agent, context, width)
    remark = _remark(agent, context, width)
    harness: Line = [(agents.harness_word(agent.session), "muted")] if columns.harness else []
    if width >= _TITLE_WIDTH:
        first += [name_cell(entry.label, columns.name, role), ("  ", ""), brief(entry.title)]
        remark = joined([remark, harness], "  ")
    elif entry.has_namesake:
        first.append(brief(entry.title, role))
        remark = remark or [(text.one_line(agent.label, 13), "muted")]
    else:
        first.append(name_cell(entry.label, width - length(first) - length(fill) - 1, role))
    return [spread(first, fill, width), spread([("  ", ""), *agents.doing(agent, context)], remark or harness, width)]


def _wide_row(entry: AgentRow, role: str, columns: Columns, width: int, context: Context) -> Line:
    agent = entry.agent
    name = name_cell(entry.label, columns.name, "" if entry.depth else role)
    title = cell(entry.title, columns.title, "muted" if agent.status.state == "ended" else "")
    left = [*_state_columns(agent, context), _harness(entry, columns), name, ("  ", ""), title, ("  ", "")]
    cost = context.snapshot.cost(agent.session)
    figures = [
        *_context_fill(agent, context, width),
        cell(cost.label if cost else "", _COST_WIDTH, "muted", right=True),
    ]
    # A narrower row leaves its remark to the pane below, unless that warns.
    has_room = width - length(left) >= 70 or agent.session.id in context.snapshot.changes.collisions
    right = joined([_remark(agent, context, width) if has_room else [], figures], "  ")
    return spread([*left, *agents.doing(agent, context)], right, width)
