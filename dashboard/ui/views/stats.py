"""The statistics, as charts."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import date, timedelta
from itertools import zip_longest
from typing import NamedTuple

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.model.tokens import RateLimit
from dashboard.reports import limits
from dashboard.reports.stats import Share, Stats
from dashboard.ui.lines import BLANK, Line, brief, cell, heading, paragraph, spread, wrap
from dashboard.ui.views import charts
from dashboard.ui.views.header import usage_role

_MOST_RANKED = 8
_TWO_COLUMN_WIDTH = 110
_COLUMN_GAP = 4


class _DayChart(NamedTuple):
    title: str
    measure: Callable[[Share], int]
    height: int


class _Ranked(NamedTuple):
    name: str
    value: int
    note: str


_DAY_CHARTS = (
    _DayChart("Tokens", lambda share: share.tokens, height=7),
    _DayChart("Turns", lambda share: share.turns, height=4),
    _DayChart("Sessions", lambda share: share.sessions, height=4),
)


def _by_day(days: dict[str, Share], chart: _DayChart, width: int) -> list[Line]:
    dates = [date.fromisoformat(day) for day in days if day[0].isdecimal()]
    room = width - charts.AXIS
    if not dates or room < 8:
        return []
    span = max(14, (dates[-1] - dates[0]).days + 1)
    days_each = math.ceil(span / room)
    totals = [0] * math.ceil(span / days_each)
    for day in dates:
        totals[-1 - (dates[-1] - day).days // days_each] += chart.measure(days[day.isoformat()])
    values = _widened(totals, min(5, room // len(totals)))
    plot = charts.columns(values, ["accent"] * len(values), max(totals), chart.height)
    start = dates[-1] - timedelta(days=span - 1)
    form = "%b %d" if start.year == dates[-1].year else "%b %Y"
    first: Line = [(" " * charts.AXIS + start.strftime(form), "muted")]
    last: Line = [(dates[-1].strftime(form), "muted")]
    title = f"{chart.title} by {'day' if days_each == 1 else f'{days_each} days'}"
    return [*heading(title), *plot, spread(first, last, max(24, charts.AXIS + len(values)))]


def _widened(totals: list[int], columns_each: int) -> list[int]:
    """Give each total several columns, the last of which is a gap."""
    if columns_each == 1:
        return totals
    values: list[int] = []
    for total in totals:
        values += [total] * (columns_each - 1)
        values.append(0)
    return values


def _ranking(title: str, rows: list[_Ranked], width: int) -> list[Line]:
    shown = rows[:_MOST_RANKED]
    name_width = min(18, width // 3)
    note_width = max((len(row.note) for row in shown), default=0)
    bar_width = max(0, width - name_width - note_width - 2)
    largest = max((row.value for row in rows), default=0)
    drawn = heading(title)
    for row in shown:
        bar = charts.bar(row.value, largest, bar_width)
        drawn.append([cell(row.name, name_width), (" ", ""), *bar, (" " + row.note.rjust(note_width), "muted")])
    if len(rows) > len(shown):
        drawn.append([(f"and {len(rows) - len(shown):,} more", "muted")])
    return drawn


def _tokens_by(group: str, shares: dict[str, Share], width: int) -> list[Line]:
    rows = []
    for name, share in shares.items():
        note = f"{units.count(share.tokens)} {share.cost.label:>7}"
        if width >= 46:
            note += f" {share.sessions:>4} sess"
        if width >= 64:
            note += f" {share.turns:>5} turns"
        rows.append(_Ranked(name, share.tokens, note))
    return _ranking(f"Tokens by {group}", rows, width)


def _cost_by_day(days: dict[str, Share], width: int) -> list[Line]:
    """The latest days. They are rows and not columns, so that each can say whether its sum is whole."""
    if not any(share.cost.priced_tokens for share in days.values()):
        return []
    rows = [
        _Ranked(day, round(share.cost.priced_usd * 1_000_000), share.cost.label)
        for day, share in reversed(days.items())
        if share.tokens
    ]
    return _ranking("Cost by day", rows, width)


def _limits(current: list[RateLimit], now: float, width: int) -> list[Line]:
    drawn = heading("Limits") if current else []
    for limit in current:
        role = usage_role(limit, now)
        name = f"{limit.label} {units.window(limit.window_minutes)}"
        figures = ", ".join(filter(None, [f"{limit.used_percent:.0f}%", limits.outlook(limit, now)]))
        drawn += wrap(
            [brief(name), (" ", ""), (figures, role)], width, [*charts.gauge(limit.used_percent, role), (" ", "")]
        )
    return drawn


def _tools(stats: Stats, width: int) -> list[Line]:
    rows = [
        _Ranked(row.tool, row.calls, (f"({row.in_scripts:,} in scripts) " if row.in_scripts else "") + f"{row.calls:,}")
        for row in stats.tools
    ]
    return _ranking("Tool calls", rows, width)


def document(stats: Stats, snapshot: Snapshot, width: int) -> list[Line]:
    """The charts by day and the rankings, next to each other if there is room."""
    if not stats.sessions:
        return paragraph("There are no sessions to count yet.", width, "muted")
    has_two_columns = width >= _TWO_COLUMN_WIDTH
    column = (width - _COLUMN_GAP) // 2 if has_two_columns else width
    days = [line for chart in _DAY_CHARTS for line in _by_day(stats.by_day, chart, column)]
    days += _cost_by_day(stats.by_day, column)
    current = [limit for limit in snapshot.limits if limit.holds_at(snapshot.now)]
    rankings = [
        *_limits(current, snapshot.now, column),
        *_tokens_by("project", stats.projects, column),
        *_tokens_by("model", stats.by_model, column),
        *_tools(stats, column),
    ]
    drawn = paragraph(stats.headline, width, "bold")
    for note in stats.cost_notes:
        drawn += paragraph(note, width, "muted")
    if not has_two_columns:
        return drawn + days + rankings
    for left, right in zip_longest(days, rankings, fillvalue=BLANK):
        drawn.append(spread(left, [], column + _COLUMN_GAP) + right)
    return drawn
