"""What the selected agent asks, or said last."""

from __future__ import annotations

from dashboard import text
from dashboard.model.actions import RequestDetail
from dashboard.model.items import AnyItem
from dashboard.model.status import Agent
from dashboard.ui.lines import Line, brief, crop, joined, length, paragraph, plain, spread
from dashboard.ui.views import agents, changes, request
from dashboard.ui.views.context import Context


def title(agent: Agent, width: int, context: Context) -> Line:
    """A rule that says who and where the agent is. The least useful parts give way."""
    session = agent.session
    totals = context.snapshot.changes.totals.get(session.id)
    parts: list[Line] = [[brief(agent.label, "bold")]]
    notes = (agent.seat.in_words, agents.cache_words(agent, context), text.from_home(session.cwd or ""))
    for part in [*([brief(note, "muted")] for note in notes if note), changes.totals(totals) if totals else []]:
        if length(joined([*parts, part], " ── ")) + 4 <= width:
            parts.append(part)
    line = crop([("─ ", "faint"), *joined(parts, " ── "), (" ", "")], width)
    return [*line, ("─" * (width - length(line)), "faint")]


def conversation(newest_first: list[AnyItem], width: int, height: int) -> list[Line]:
    """The last lines of the latest prompts and replies. All but the newest are dimmed."""
    drawn: list[Line] = []
    room = 2 * width * height
    for item in newest_first:
        if len(drawn) >= height:
            break
        is_prompt = item.kind == "prompt"
        words = item.text[-room:] if is_prompt else text.without_markdown(item.text[-room:], room)
        lead: Line = [("❯ ", "accent")] if is_prompt else [("❮ ", "muted")]
        lines = paragraph(words.strip(), width, "muted" if drawn else "", lead)
        drawn[:0] = [line for line in lines if plain(line).strip()]
    return drawn


def document(agent: Agent, said: list[Line], width: int, height: int, context: Context) -> list[Line]:
    """A request is shown from its start and a message to its end, because that is where each has its point."""
    if detail := agent.request_detail:
        now = _request(detail, agent, width, height)
    else:
        now = [line for each in agent.warnings for line in paragraph(each.message, width, "bad", [("⚠ ", "bad")])]
        if agent.status.state in agents.BUSY or (agent.status.detail and not said):
            glyph, _, role = agents.STATES[agent.status.state]
            now.append([(f"{glyph} ", role), *agents.doing(agent, context, with_warnings=False)])
    drawn = [*said, *now[:height]]
    if len(drawn) <= height:
        return drawn
    first, *rest = drawn[-height:]
    return [first, *rest] if len(now) >= height else [[("… ", "muted"), *first[1:]], *rest]


def _request(detail: RequestDetail, agent: Agent, width: int, height: int) -> list[Line]:
    drawn: list[Line] = [
        [("◆ ", "warn bold"), (detail.headline, "warn")],
        *request.summary(detail, agent.session, width),
    ]
    if len(drawn) > height:
        del drawn[0]
    if len(drawn) > height:
        drawn[height - 1] = spread(drawn[height - 1], [("more below ↓", "warn")], width)
    return drawn
