"""A past session as a row, as a search result, and in preview."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import search_terms, text, units
from dashboard.model.cost import Cost
from dashboard.model.items import AnyItem
from dashboard.model.keeping import Results
from dashboard.model.session import Session
from dashboard.reports.costs.tallies import Share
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
    joined,
    length,
    paragraph,
    spread,
    substring,
    wrap,
)
from dashboard.ui.views.agents import harness_word, session_facts
from dashboard.ui.views.context import Context, name_cell

ONE_LINE_WIDTH = 76
#: From these widths the table has a column for the harness, and one for the model.
_HARNESS_WIDTH, _MODEL_WIDTH = 120, 150
_LISTED_COMMITS = 12
#: The most characters that are kept before the hit when a snippet is too long.
_LEAD_IN = 24


def marks(session: Session) -> Line:
    """One glyph for each kind of event that the session had, and a space for each that it did not."""
    counted = (
        (session.counts.errors or session.counts.failed_hooks, "✗", "bad"),
        (session.counts.escalations, "↑", "warn"),
        (session.counts.compactions, "↯", "info"),
        (session.unsandboxed, "⚠", "warn"),
    )
    return [(glyph, role) if count else (" ", "") for count, glyph, role in counted]


def _title(session: Session) -> str:
    if session.title:
        return session.title
    return "(no prompt)" if session.transcript else f"({session.harness} hooks)"


def _when(entry: HistoryRow, context: Context) -> Span:
    """Under a day's heading it is the time of day, unless the session was last active on another."""
    at, width = entry.session.last_activity_at or 0, 10 if entry.day is None else 5
    if entry.session.id in context.snapshot.live.alive:
        return cell("live", width, "good")
    if entry.day is None:
        return cell(units.local(at, "%Y-%m-%d"), width, "muted")
    return cell(units.local(at, "%H:%M" if units.midnight(at) == entry.day else "%m-%d"), width, "muted")


def day_heading(day: float, totals: Share | None, width: int, context: Context, *, is_first: bool) -> list[Line]:
    """The totals are None until they have been worked out."""
    notes = []
    if totals:
        commits = units.plural(totals.commits, "commit") if totals.commits else ""
        notes = [units.span(totals.time_ms) if totals.time_ms else "", totals.cost.label, commits]
    name: Line = [(units.day(day, context.now) or "Undated", "accent bold")]
    figures = " · ".join(filter(None, notes))
    line = joined([name, [(figures, "muted")] if figures else []], "  ")
    ruled: Line = [*line, (" " + "─" * max(0, width - length(line) - 1), "faint")]
    return [ruled] if is_first or width < ONE_LINE_WIDTH else [BLANK, ruled]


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


def _made(session: Session) -> Line:
    commits: Line = [(f" {units.plural(session.counts.commits, 'commit')}", "good")] if session.counts.commits else []
    return [*commits, (" kept", "info")] if session.is_kept else commits


def _figure(session: Session, order: str) -> str:
    """The orders that have no column of their own show what they sort by in the place of the time."""
    if order == "tokens":
        return units.count(session.total_tokens)
    if order == "prompts":
        return str(session.counts.prompts)
    return units.span(session.worked_ms) if session.worked_ms else ""


class Columns(NamedTuple):
    order: str
    with_harness: bool


def row(entry: HistoryRow, cost: Cost | None, width: int, context: Context, columns: Columns) -> list[Line]:
    """The cost is None until it has been worked out."""
    spent = cost.label if cost else ""
    if width < ONE_LINE_WIDTH:
        return _two_line_row(entry, spent, width, context, columns)
    return [_table_row(entry, spent, width, context, columns)]


def _two_line_row(entry: HistoryRow, spent: str, width: int, context: Context, columns: Columns) -> list[Line]:
    session = entry.session
    title = [_when(entry, context), (" ", ""), _tree_branch(entry), brief(_title(session))]
    harness = harness_word(session) if columns.with_harness and width >= 56 else ""
    figures = " ".join(filter(None, [harness, _figure(session, columns.order), spent]))
    present_marks = [(glyph, role) for glyph, role in marks(session) if role]
    right = joined([present_marks, [(figures, "muted")]])
    second: Line = [(" " * 6, ""), name_cell(session.place, max(1, width - length(right) - 7), "muted")]
    made = _made(session) if width >= 56 else []
    return [spread(title, [*made, *_fold_mark(entry)], width), spread(second, right, width)]


def _name_width(width: int) -> int:
    return max(16, min(28, width // 5))


def _table_row(entry: HistoryRow, spent: str, width: int, context: Context, columns: Columns) -> Line:
    session = entry.session
    right: Line = [name_cell(session.place, _name_width(width))]
    if columns.with_harness and width >= _HARNESS_WIDTH:
        right += [(" ", ""), cell(harness_word(session), 8, "muted")]
    if width >= _MODEL_WIDTH:
        right += [(" ", ""), cell(session.model, 17, "muted")]
    right += [
        cell(_figure(session, columns.order), 8 if columns.order == "prompts" else 7, "muted", right=True),
        cell(spent, 8, "muted", right=True),
        (" ", ""),
        *marks(session),
    ]
    title = [_when(entry, context), ("  ", ""), _tree_branch(entry), brief(_title(session))]
    return [*spread(title, [*_made(session), *_fold_mark(entry)], width - length(right) - 2), ("  ", ""), *right]


def column_titles(width: int, columns: Columns) -> Line:
    titles = "project · branch".ljust(_name_width(width))
    titles += " harness " if columns.with_harness and width >= _HARNESS_WIDTH else ""
    titles += " model".ljust(18) if width >= _MODEL_WIDTH else ""
    titles += {"tokens": " tokens", "prompts": " prompts"}.get(columns.order, " worked")
    when = " time   title" if columns.order == "age" else " date        title"
    return spread([(when, "muted")], [(f"{titles}    cost     ", "muted")], width + 1)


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
    is_today = units.midnight(hit.item.at) == units.midnight(context.now)
    when = units.local(hit.item.at, "%H:%M" if is_today else "%Y-%m-%d" if width >= ONE_LINE_WIDTH else "%m-%d")
    age = cell(when, 10 if width >= ONE_LINE_WIDTH else 5, "muted")
    where = context.snapshot.label(hit.session)
    if hit.matches > 1 and width >= 56:
        where += f" · {hit.matches} hits"
    title = [age, (" ", ""), brief(_title(hit.session), "bold")]
    return [
        spread(title, [brief(text.clip(where, width // 3), "muted")], width),
        [
            (" " * (len(age[0]) + 1), ""),
            (f"{hit.kind.replace('_', ' ')} ", "info"),
            *_starting_near_hit(snippet(hit), width),
        ],
    ]


class Preview(NamedTuple):
    session: Session
    hit: Hit | None
    latest: list[AnyItem]
    results: Results


def preview(about: Preview, cost: Cost | None, width: int) -> list[Line]:
    session, hit, latest, results = about
    drawn = paragraph(_title(session), width, "bold")
    if hit:
        drawn += [*wrap(snippet(hit), width), BLANK]
    expiry = "only the archive has it" if session.is_kept else units.local(results.expires_at, "%Y-%m-%d")
    drawn += facts([*session_facts(session, cost), ("kept" if session.is_kept else "expires", expiry)], width)
    if results.commits or results.pull_requests:
        drawn += heading("Made")
        drawn += [[brief(each.text, "info")] for each in results.pull_requests]
        drawn += [
            [brief(each.name[:7], "good"), (" ", ""), brief(each.text)] for each in results.commits[-_LISTED_COMMITS:]
        ]
        if (earlier := len(results.commits) - _LISTED_COMMITS) > 0:
            drawn.append([(f"and {earlier:,} earlier", "muted")])
    if latest:
        drawn += heading("Latest")
    for item in reversed(latest):
        is_prompt = item.kind == "prompt"
        lead: Line = [("❯ ", "accent") if is_prompt else ("❮ ", "muted")]
        words = brief(item.text) if is_prompt else brief(text.without_markdown(item.text), "muted")
        drawn += wrap([words], width, lead)[:3]
    return drawn
