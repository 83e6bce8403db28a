"""A past session as a row, as a search result, and in preview."""

from __future__ import annotations

from dashboard import search_terms, text, units
from dashboard.model.cost import Cost
from dashboard.model.items import AnyItem
from dashboard.model.session import Session
from dashboard.reports.history import HistoryRow
from dashboard.reports.search import Hit
from dashboard.ui.lines import (
    BLANK,
    Line,
    Span,
    brief,
    cell,
    facts,
    heading,
    length,
    paragraph,
    spread,
    substring,
    wrap,
)
from dashboard.ui.views.agents import harness_word, session_facts
from dashboard.ui.views.context import Context

ONE_LINE_WIDTH = 76
#: From these widths the table has columns for the model and the prompts, and one for the branch.
_MODEL_WIDTH, _BRANCH_WIDTH = 92, 104
#: The most characters that are kept before the hit when a snippet is too long.
_LEAD_IN = 24


def marks(session: Session) -> Line:
    """One glyph for each kind of event that the session had, and a space for each that it did not."""
    counted = (
        (session.counts.errors, "✗", "bad"),
        (session.counts.failed_hooks, "■", "bad"),
        (session.counts.escalations, "◆", "warn"),
        (session.counts.compactions, "↯", "info"),
        (session.unsandboxed, "⚠", "warn"),
    )
    return [(glyph, role) if count else (" ", "") for count, glyph, role in counted]


def _title(session: Session) -> str:
    if session.title:
        return session.title
    return "(no prompt)" if session.transcript else f"({session.harness} hooks)"


def _age_cell(session: Session, context: Context) -> Span:
    if session.id in context.snapshot.live.alive:
        return cell("live", 4, "good", right=True)
    return cell(units.age(context.now - (session.last_activity_at or context.now)), 4, "muted", right=True)


def _tree_branch(entry: HistoryRow) -> Span:
    if not entry.depth:
        return "", "faint"
    branch = "└ fork " if entry.session.lineage.role == "main" else "└ "
    return "  " * (entry.depth - 1) + branch, "faint"


def _fold_mark(entry: HistoryRow) -> Line:
    if not entry.children:
        return []
    arrow = "▾" if entry.unfolded else "▸"
    return [(f" {arrow}{entry.children}", "accent")]


def row(entry: HistoryRow, cost: Cost | None, width: int, context: Context, *, with_harness: bool) -> list[Line]:
    """The cost is None until it has been worked out."""
    spent = cost.label if cost else ""
    if width < ONE_LINE_WIDTH:
        return _two_line_row(entry, spent, width, context, with_harness=with_harness)
    return [_table_row(entry, spent, width, context, with_harness=with_harness)]


def _two_line_row(entry: HistoryRow, spent: str, width: int, context: Context, *, with_harness: bool) -> list[Line]:
    session = entry.session
    title = [_age_cell(session, context), (" ", ""), _tree_branch(entry), brief(_title(session))]
    notes = [session.place, harness_word(session) if with_harness else None]
    if width >= 56:
        notes.append(session.branch)
    if session.counts.prompts:
        notes.append(units.plural(session.counts.prompts, "prompt"))
    notes += [units.count(session.total_tokens), spent]
    if width >= 56:
        notes.append(session.model)
    known = list(filter(None, notes))
    while len(known) > 1 and len(" · ".join(known)) > width - 10:  # A sum that is cut short would be misread.
        known.pop()
    second: Line = [(" " * 5, ""), brief(" · ".join(known), "muted")]
    present_marks = [(glyph, role) for glyph, role in marks(session) if role]
    return [spread(title, _fold_mark(entry), width), spread(second, present_marks, width)]


def _table_row(entry: HistoryRow, spent: str, width: int, context: Context, *, with_harness: bool) -> Line:
    session = entry.session
    columns: Line = [cell(session.place, 14), (" ", "")]
    if with_harness:
        columns.append(cell(harness_word(session), 8, "muted"))
    if width >= _BRANCH_WIDTH:
        columns += [cell(session.branch, 10, "muted"), (" ", "")]
    if width >= _MODEL_WIDTH:
        columns.append(cell(session.model or session.harness, 13, "muted"))
        columns.append(cell(str(session.counts.prompts or ""), 7, "muted", right=True))
    columns += [
        cell(units.count(session.total_tokens), 7, "muted", right=True),
        cell(spent, 8, "muted", right=True),
        (" ", ""),
        *marks(session),
    ]
    title = [_age_cell(session, context), ("  ", ""), _tree_branch(entry), brief(_title(session))]
    return [*spread(title, _fold_mark(entry), width - length(columns) - 1), (" ", ""), *columns]


def column_titles(width: int, *, with_harness: bool) -> Line:
    branch = "branch".ljust(11) if width >= _BRANCH_WIDTH else ""
    model = f"{'model':<13}prompts" if width >= _MODEL_WIDTH else ""
    harness = "harness " if with_harness else ""
    titles = f"{'project':<15}{harness}{branch}{model} tokens    cost      "
    return spread([("  age  title", "muted")], [(titles, "muted")], width + 1)


def snippet(hit: Hit) -> Line:
    """A search result's text, with what lies between the hit markers highlighted."""
    pieces = search_terms.pieces(text.one_line(hit.readable, 600))
    return [(words, "hit" if is_hit else "muted") for words, is_hit in pieces]


def _starting_near_hit(line: Line, width: int) -> Line:
    """Drop the start of a long snippet, so that its first hit stays in view."""
    (before_hit, _), *rest = line
    excess = len(before_hit) - min(_LEAD_IN, width // 4)
    if rest and excess > 0 and length(line) > width - 14:
        return [("…", "muted"), *substring(line, excess, 1000)]
    return line


def hit_row(hit: Hit, width: int, context: Context) -> list[Line]:
    age = cell(units.age(context.now - (hit.item.at or context.now)), 4, "muted", right=True)
    where = context.snapshot.label(hit.session)
    if hit.matches > 1 and width >= 56:
        where += f" · {hit.matches} hits"
    title = [age, (" ", ""), brief(_title(hit.session), "bold")]
    return [
        spread(title, [brief(text.clip(where, width // 3), "muted")], width),
        [(" " * 5, ""), (f"{hit.kind} ", "info"), *_starting_near_hit(snippet(hit), width)],
    ]


def preview(session: Session, hit: Hit | None, latest: list[AnyItem], cost: Cost | None, width: int) -> list[Line]:
    drawn = paragraph(_title(session), width, "bold")
    if hit:
        drawn += [*wrap(snippet(hit), width), BLANK]
    drawn += facts(session_facts(session, cost), width)
    if latest:
        drawn += heading("Latest")
    for item in reversed(latest):
        is_prompt = item.kind == "prompt"
        lead: Line = [("❯ ", "accent") if is_prompt else ("• ", "muted")]
        words = brief(item.text) if is_prompt else brief(text.without_markdown(item.text), "muted")
        drawn += wrap([words], width, lead)[:3]
    return drawn
