"""The statistics, as charts."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, timedelta

from dashboard import units
from dashboard.reports.stats import Share, Stats
from dashboard.ui.lines import BLANK, Line, cell, heading, paragraph, spread
from dashboard.ui.views import charts

_TOP = 8
_SIDE_BY_SIDE = 110
_MEASURES: dict[str, Callable[[Share], int]] = {
    "Tokens": lambda share: share.tokens,
    "Turns": lambda share: share.turns,
    "Sessions": lambda share: len(share.sessions),
}


def _by_day(days: dict[str, Share], measure: str, width: int, height: int) -> list[Line]:
    dated = [date.fromisoformat(day) for day in days if day[0].isdecimal()]
    room = width - charts.AXIS
    if not dated or room < 8:
        return []
    span = min(room, max(14, (dated[-1] - dated[0]).days + 1))
    each, shown = min(5, room // span) or 1, [dated[-1] - timedelta(days=back) for back in reversed(range(span))]
    totals = [_MEASURES[measure](days.get(day.isoformat(), Share())) for day in shown]
    values = [value for total in totals for value in [total] * max(1, each - 1) + [0] * (each > 1)]
    ends: list[Line] = [[(" " * charts.AXIS + f"{shown[0]:%b %d}", "muted")], [(f"{shown[-1]:%b %d}", "muted")]]
    plot = charts.columns(values, ["accent"] * len(values), max(totals), height)
    return [*heading(f"{measure} by day"), *plot, spread(ends[0], ends[1], max(20, charts.AXIS + len(values)))]


def _ranking(title: str, rows: list[tuple[str, int, str]], width: int) -> list[Line]:
    name_width, note_width = min(18, width // 3), max((len(note) for _, _, note in rows[:_TOP]), default=0)
    room, largest = max(0, width - name_width - note_width - 2), max((value for _, value, _ in rows), default=0)
    listed: list[Line] = [
        [cell(name, name_width), (" ", ""), *charts.bar(value, largest, room), (" " + note.rjust(note_width), "muted")]
        for name, value, note in rows[:_TOP]
    ]
    more: list[Line] = [[(f"and {len(rows) - _TOP:,} more", "muted")]] if len(rows) > _TOP else []
    return [*heading(title), *listed, *more]


def _shares(what: str, stats: Stats, width: int) -> list[Line]:
    def note(share: Share) -> str:
        counts = (
            f" {len(share.sessions):>4} sess {share.turns:>5} turns"
            if width >= 56
            else f" {len(share.sessions):>4} sess"
        )
        return units.count(share.tokens) + counts

    return _ranking(
        f"Tokens by {what}", [(name, share.tokens, note(share)) for name, share in stats.by[what].items()], width
    )


def _tools(stats: Stats, width: int) -> list[Line]:
    rows = [(name, calls, f"{calls:,} {nested:>6,} in scripts") for name, calls, nested in stats.tools]
    return _ranking("Tool calls", rows, width)


def document(stats: Stats, width: int) -> list[Line]:
    if not stats.sessions:
        return paragraph("There are no sessions to count yet.", width, "muted")
    column = (width - 4) // 2 if width >= _SIDE_BY_SIDE else width
    days = [
        line
        for name, height in zip(_MEASURES, (7, 4, 4), strict=True)
        for line in _by_day(stats.by["day"], name, column, height)
    ]
    ranks = [*_shares("project", stats, column), *_shares("model", stats, column), *_tools(stats, column)]
    if width >= _SIDE_BY_SIDE:
        rows = max(len(days), len(ranks))
        left, right = (side + [BLANK] * (rows - len(side)) for side in (days, ranks))
        days, ranks = [[*spread(a, [], column + 4), *b] for a, b in zip(left, right, strict=True)], []
    return [*paragraph(stats.headline, width, "bold"), *days, *ranks]
