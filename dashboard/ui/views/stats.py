"""The statistics: a summary, and the cost and time of each day, repository and model."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from datetime import date
from typing import NamedTuple

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.model.tokens import RateLimit
from dashboard.reports.costs import limits
from dashboard.reports.costs.stats import Stats
from dashboard.reports.costs.tallies import Share
from dashboard.ui.lines import BLANK, Line, brief, cell, heading_line, length, paragraph, side_by_side, spread, wrap
from dashboard.ui.views import account, charts
from dashboard.ui.views.context import ROOMY
from dashboard.ui.views.header import usage_role

_LISTED = 7
_CHART_HEIGHT = 5


class Entry(NamedTuple):
    """A row of a group. With no share, it stands for those that are folded away."""

    group: str
    name: str
    share: Share | None = None
    #: The filter that finds its sessions.
    typed: str = ""
    largest_usd: float = 0
    is_first: bool = False


def entries(stats: Stats, unfolded: Collection[str]) -> list[Entry]:
    projects = zip(stats.projects.items(), stats.by_project, strict=True)
    groups = {
        "day": [(day, share, f"on:{day}") for day, share in reversed(stats.by_day.items())],
        "repository": [(name, share, f'project:"{path}"') for (name, share), path in projects],
        "model": [(name, share, f'model:"{name}"') for name, share in stats.by_model.items()],
    }
    found = []
    for group, rows in groups.items():
        if group != "day":
            rows.sort(key=lambda row: -row[1].cost.usd)
        largest = max((share.cost.usd for _, share, _ in rows), default=0)
        shown = rows if group in unfolded or len(rows) <= _LISTED + 1 else rows[:_LISTED]
        found += [Entry(group, *row, largest, row is rows[0]) for row in shown]
        found += [Entry(group, f"▸ {len(rows) - len(shown):,} more")] if len(shown) < len(rows) else []
    return found


def group_heading(entry: Entry, width: int) -> list[Line]:
    titles = "cost   time" + (" sessions  tokens" if width >= ROOMY else "")
    return [BLANK, spread(heading_line(f"By {entry.group}"), [(titles, "muted")], width)] if entry.is_first else []


def row(entry: Entry, width: int) -> list[Line]:
    share = entry.share
    if share is None:
        return [[(entry.name, "muted")]]
    figures = [cell(share.cost.label, 8, right=True), cell(units.span(share.time_ms), 7, "muted", right=True)]
    if width >= ROOMY:
        figures += [
            cell(f"{share.sessions:,}", 9, "muted", right=True),
            cell(units.count(share.tokens), 8, "muted", right=True),
        ]
    room = width - length(figures)
    name_width = room if room < 30 else 24
    bar = charts.bar(share.cost.usd, entry.largest_usd, room - name_width) if room > name_width else []
    return [[cell(entry.name, name_width), *bar, *figures]]


def _by_day(values: dict[str, float], title: str, words: Callable[[float], str], width: int) -> list[Line]:
    """It covers every day that has a value, with several to a column if need be."""
    dates = [date.fromisoformat(day) for day in values if day[0].isdecimal()]
    room = width - charts.AXIS
    if len(dates) < 2 or room < 8 or max(values.values()) <= 0:
        return []
    span = (dates[-1] - dates[0]).days + 1
    days_each = math.ceil(span / room)
    totals = [0.0] * math.ceil(span / days_each)
    for day in dates:
        totals[-1 - (dates[-1] - day).days // days_each] += values[day.isoformat()]
    columns = _widened(totals, min(5, room // len(totals)))
    plot = charts.columns(columns, ["accent"] * len(columns), max(totals), _CHART_HEIGHT, words(max(totals)))
    form = "%b %d" if dates[0].year == dates[-1].year else "%b %Y"
    period = f"  {dates[0].strftime(form)} to {dates[-1].strftime(form)}"
    return [
        [*heading_line(f"{title} {'a day' if days_each == 1 else f'per {days_each} days'}"), (period, "muted")],
        *plot,
    ]


def _short_dollars(usd: float) -> str:
    return f"${usd:.2f}" if usd < 9.995 else f"${units.count(round(usd))}"


def _widened(totals: list[float], columns_each: int) -> list[float]:
    """Give each total several columns, the last of which is a gap."""
    if columns_each == 1:
        return totals
    values: list[float] = []
    for total in totals:
        values += [total] * (columns_each - 1)
        values.append(0)
    return values


def _limits(current: list[RateLimit], now: float, width: int) -> list[Line]:
    drawn = [heading_line("Limits")] if current else []
    for limit in current:
        role = usage_role(limit, now)
        name = f"{limit.label} {units.window(limit.window_minutes)}"
        figures = ", ".join(filter(None, [f"{limit.used_percent:.0f}%", limits.outlook(limit, now)]))
        drawn += wrap(
            [brief(name), (" ", ""), (figures, role)], width, [*charts.gauge(limit.used_percent, role), (" ", "")]
        )
    return drawn


def summary(stats: Stats, snapshot: Snapshot, width: int) -> list[Line]:
    top = paragraph(stats.headline, width, "bold")
    for note in stats.cost_notes:
        top += paragraph(note, width, "muted")
    is_wide = width >= account.TWO_COLUMN_WIDTH
    column = width // 2 - 2 if is_wide else width
    plots = [
        _by_day({day: share.cost.usd for day, share in stats.by_day.items()}, "Cost", _short_dollars, column),
        _by_day({day: share.time_ms for day, share in stats.by_day.items()}, "Time", units.span, column),
    ]
    current = [limit for limit in snapshot.limits if limit.holds_at(snapshot.now)]
    return account.stacked(
        [
            top,
            account.time_and_cost(stats.account, width),
            account.avoidable(stats.account, width),
            _limits(current, snapshot.now, width),
            side_by_side(plots, width // 2) if is_wide else plots[0] or plots[1],
        ]
    )
