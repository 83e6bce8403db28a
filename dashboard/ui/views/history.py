"""A past session as a row, as a search result, and in preview."""

from __future__ import annotations

from dashboard import text, units
from dashboard.events import Item, Session
from dashboard.index.fulltext import HIT_END, HIT_START
from dashboard.reports.search import Hit
from dashboard.reports.sessions import Folded
from dashboard.ui.lines import BLANK, Line, brief, cell, cut, facts, heading, length, paragraph, spread, wrap
from dashboard.ui.views.agents import session_facts
from dashboard.ui.views.context import Context

ONE_LINE_WIDTH = 76
_LEAD_IN = 24


def marks(session: Session) -> Line:
    counted = (
        (session.errors, "✗", "bad"),
        (session.failed_hooks, "■", "bad"),
        (session.escalations, "◆", "warn"),
        (session.compactions, "↯", "info"),
        (session.unsandboxed, "⚠", "warn"),
    )
    return [(glyph, role) if count else (" ", "") for count, glyph, role in counted]


def _title(session: Session) -> str:
    return session.title or ("(no prompt)" if session.home else f"({session.harness} hooks)")


def row(entry: Folded, width: int, context: Context) -> list[Line]:
    session = entry.session
    age = units.age(context.now - (session.last_activity_at or context.now))
    is_live = session.id in context.snapshot.moment.alive
    when = cell("live" if is_live else age, 4, "good" if is_live else "muted", right=True)
    kin = "  " * (entry.depth - 1) + ("└ fork " if session.role == "main" else "└ ") if entry.depth else ""
    folder = f" {'▾' if entry.unfolded else '▸'}{entry.children}" if entry.children else ""
    project, tokens = session.project, units.count(session.total_tokens)
    if width < ONE_LINE_WIDTH:
        title: Line = [when, (" ", ""), (kin, "faint"), brief(_title(session))]
        words = [project, session.branch, units.plural(session.prompts, "prompt") * bool(session.prompts), tokens]
        words += [session.model] if width >= 56 else []
        second: Line = [(" " * 5, ""), brief(" · ".join(filter(None, words)), "muted")]
        return [
            spread(title, [(folder, "accent")], width),
            spread(second, [mark for mark in marks(session) if mark[1]], width),
        ]
    wide: Line = [cell(session.branch, 10, "muted"), (" ", ""), cell(session.model or session.harness, 13, "muted")]
    end: Line = [cell(project, 14), (" ", ""), *(wide if width >= 92 else [])]
    end += [cell(str(session.prompts or ""), 7, "muted", right=True), cell(tokens, 7, "muted", right=True), (" ", "")]
    end += marks(session)
    title = spread(
        [when, ("  ", ""), (kin, "faint"), brief(_title(session))], [(folder, "accent")], width - length(end) - 1
    )
    return [[*title, (" ", ""), *end]]


def column_titles(width: int) -> Line:
    wide = f"{'branch':<11}{'model':<13}" if width >= 92 else ""
    return spread([("  age  title", "muted")], [(f"{'project':<15}{wide}prompts tokens      ", "muted")], width + 1)


def snippet(marked: str) -> Line:
    pieces = text.one_line(marked, 600).replace(HIT_END, HIT_START).split(HIT_START)
    return [(piece, "hit" if number % 2 else "muted") for number, piece in enumerate(pieces)]


def hit_row(hit: Hit, width: int, context: Context) -> list[Line]:
    session, line = hit.session, snippet(hit.marked)
    if len(line) > 1 and (lead := len(line[0][0])) > min(_LEAD_IN, width // 4) and length(line) > width - 14:
        line = [("…", "muted"), *cut(line, lead - min(_LEAD_IN, width // 4), 1000)]
    age = cell(units.age(context.now - (hit.item.at or context.now)), 4, "muted", right=True)
    where = context.snapshot.label(session) + (f" · {hit.matches} hits" if hit.matches > 1 and width >= 56 else "")
    first = spread(
        [age, (" ", ""), brief(_title(session), "bold")], [brief(text.clip(where, width // 3), "muted")], width
    )
    return [first, [(" " * 5, ""), (f"{hit.kind} ", "info"), *line]]


def preview(session: Session, hit: Hit | None, latest: list[Item], width: int) -> list[Line]:
    drawn = paragraph(_title(session), width, "bold")
    if hit:
        drawn += [*wrap(snippet(hit.marked), width), BLANK]
    drawn += facts(session_facts(session), width)
    if latest:
        drawn += heading("Latest")
    for item in reversed(latest):
        is_prompt = item.kind == "prompt"
        lead: Line = [("❯ ", "accent") if is_prompt else ("• ", "muted")]
        drawn += wrap([brief(item.text, "" if is_prompt else "muted")], width, lead)[:3]
    return drawn
