"""The top line of the board, and the tab strips."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.model import groups
from dashboard.model.news import MOST_NEWS
from dashboard.model.tokens import RateLimit
from dashboard.reports.costs import limits
from dashboard.ui.lines import BLANK, Line, brief, joined, length, spread
from dashboard.ui.views.charts import gauge

_ROLES: dict[groups.Group, str] = {
    "needs you": "warn bold",
    "failed": "bad",
    "stopped": "bad",
    "looping": "bad",
    "working": "good",
    "idle": "muted",
    "unknown": "muted",
}
_HIGH_PERCENT = 75


class Tab(NamedTuple):
    name: str
    badge: Line = BLANK


class _Figure(NamedTuple):
    """A rate limit in the header, with its gauge and without."""

    full: Line
    short: Line


def board(snapshot: Snapshot, flags: list[Line], width: int) -> Line:
    """The board's header, in the fullest layout that fits. No count is shown without its word."""
    for left_parts, right_parts in _layouts(snapshot):
        left = joined(left_parts, "  ")
        right = joined([*flags, *right_parts], "  ")
        if length(left) + length(right) + 2 <= width:
            break
    if length(left) + length(right) >= width:
        right = joined(flags[:1])
    return spread(left, right, width)


def _layouts(snapshot: Snapshot) -> Iterator[tuple[list[Line], list[Line]]]:
    """What to put on the left, and which limits and sum on the right, from the widest choice to the narrowest."""
    name: Line = [("codexdash", "accent bold")]
    counts = _counts(snapshot)
    if unseen := len(snapshot.unseen):
        counts.append([(f"• {unseen if unseen < MOST_NEWS else f'{MOST_NEWS - 1}+'} new", "info")])
    is_still = snapshot.complete and not groups.not_ended(snapshot.agents)
    with_name: list[Line] = [name, [("none running", "muted")] if is_still else [], *counts]
    full = counts or [name]
    now = snapshot.now
    current = [limit for limit in snapshot.limits if limit.holds_at(now)]
    main = _main_quotas([limit for limit in current if not limit.name], now)
    others = [limit for limit in current if limit.name]
    today = _today(snapshot)
    full_main, short_main = [limit.full for limit in main], [limit.short for limit in main]
    yield with_name, full_main + _named_quotas(others, now) + today
    yield with_name, short_main + _named_quotas(others, now) + today
    # Where room is short, another quota is kept only if it is nearly used up, or soon will be.
    pressing = _named_quotas([limit for limit in others if _is_pressing(limit, now)], now)
    yield with_name, full_main + pressing + today
    yield with_name, short_main + pressing + today
    yield full, short_main + pressing + today
    # One harness's name tells nothing apart, so it goes before a figure does.
    unnamed = (
        [joined([_window(limit, now) for limit in current if not limit.name], "  ")] if len(main) == 1 else short_main
    )
    yield full, unnamed + pressing + today
    yield full, unnamed + pressing
    urgent = sorted((each for each in current if _is_pressing(each, now)), key=lambda each: not _runs_out(each, now))
    for kept in range(len(full), 0, -1):
        for with_outlook in (True, False):
            yield full[:kept], [_bare_limit(limit, now, with_outlook=with_outlook) for limit in urgent[:1]]
    yield full[:1], []


def _today(snapshot: Snapshot) -> list[Line]:
    """It is left out if nothing that was spent today has a price."""
    costs = snapshot.costs
    return [[(f"{costs.today.label} today", "muted")]] if costs and costs.today.priced_tokens else []


def _counts(snapshot: Snapshot) -> list[Line]:
    """The most pressing first, because a narrow header drops the last."""
    tally = groups.tally(snapshot.agents)

    def of(*wanted: groups.Group) -> list[Line]:
        return [
            [(f"{groups.GLYPHS[group]} {tally[group]} {groups.in_words(group, tally[group])}", _ROLES[group])]
            for group in wanted
            if tally[group]
        ]

    counts = of("needs you", "failed", "stopped", "looping")
    if snapshot.failing:
        counts.append([(f"✗ {units.plural(len(snapshot.failing), 'hook')} failing", "bad")])
    if mistakes := sum(warning.session is None for warning in snapshot.warnings):
        counts.append([(f"⚠ {units.plural(mistakes, 'hook mistake')}", "warn")])
    return counts + of("working", "idle", "unknown")


def _runs_out(limit: RateLimit, now: float) -> bool:
    return limit.used_percent >= 100 or limit.exhausted_at(now) is not None


def _is_pressing(limit: RateLimit, now: float) -> bool:
    return limit.used_percent >= _HIGH_PERCENT or _runs_out(limit, now)


def _main_quotas(main: list[RateLimit], now: float) -> list[_Figure]:
    """Each harness has its name before its windows."""
    figures = []
    for label, limits_of_one in groupby(main, key=lambda limit: limit.label):
        name: Line = [brief(label, "muted")]
        windows = [_rate_limit(limit, now) for limit in limits_of_one]
        full, short = (joined(parts, "  ") for parts in zip(*windows, strict=True))
        figures.append(_Figure(joined([name, full]), joined([name, short])))
    return figures


def _rate_limit(limit: RateLimit, now: float) -> _Figure:
    role = usage_role(limit, now)
    window, percent, *outlook = _window(limit, now)
    full = [window, *gauge(limit.used_percent, role), (" ", ""), percent]
    if _is_pressing(limit, now) and (whole_outlook := limits.outlook(limit, now)):
        full.append((f", {whole_outlook}", role))
    return _Figure(full=full, short=[window, percent, *outlook])


def _window(limit: RateLimit, now: float) -> Line:
    """Its length and its percentage, and then the one time that matters if it runs out."""
    role = usage_role(limit, now)
    line: Line = [(f"{units.window(limit.window_minutes)} ", "muted"), (f"{limit.used_percent:.0f}%", role)]
    if _runs_out(limit, now) and (outlook := limits.outlook(limit, now, brief=True)):
        line.append((f", {outlook}", role))
    return line


def _bare_limit(limit: RateLimit, now: float, *, with_outlook: bool) -> Line:
    window = _window(limit, now)
    name = brief(limit.name, "info") if limit.name else ("limit", "muted")
    return joined([[name], window if with_outlook else window[:2]])


def _named_quotas(named: list[RateLimit], now: float) -> list[Line]:
    """A line for each quota, with its name before its windows."""
    return [
        joined([[brief(name, "info")], *(_window(limit, now) for limit in windows)])
        for name, windows in groupby(named, key=lambda limit: limit.name if limit.harness == "codex" else limit.label)
    ]


def usage_role(limit: RateLimit, now: float) -> str:
    if limit.used_percent >= 90:
        return "bad"
    return "warn" if _is_pressing(limit, now) else "muted"


def waiting(snapshot: Snapshot, *, brief_form: bool) -> Line:
    """How many agents need the user, if any do."""
    count = groups.tally(snapshot.agents)["needs you"]
    if not count:
        return []
    return [(f"◆ {count}" if brief_form else f"◆ {count} {groups.in_words('needs you', count)}", "warn bold")]


def host_trouble(snapshot: Snapshot) -> Line:
    """The hosts whose agents are missing or out of date, and why."""
    troubled = [host for host in snapshot.hosts if host.reason]
    if not troubled:
        return []
    return [brief(f"⚠ {', '.join(host.name for host in troubled)}:", "bad"), (" ", ""), brief(troubled[0].reason)]


def hooks_badge(snapshot: Snapshot) -> Line:
    if snapshot.failing:
        return [(f"✗{len(snapshot.failing)}", "bad")]
    if any(warning.session is None for warning in snapshot.warnings):
        return [("⚠", "warn")]
    return []


def escalations_badge(snapshot: Snapshot) -> Line:
    pending = [row for row in snapshot.escalations if row.outcome == "pending"]
    return [(f"◆{len(pending)}", "warn")] if pending else []


def tabs(entries: Sequence[Tab], current: int, width: int) -> Line:
    """A strip of tabs. To fit, it closes the gaps, and then leaves out the tabs that are furthest from the current."""
    parts = [_tab(tab, number, is_current=number == current) for number, tab in enumerate(entries)]
    line: Line = [("─ ", "faint"), *joined(parts, " ─ ")]
    first, last = 0, len(parts) - 1
    if length(line) > width:
        line = joined(parts)
    while length(line) > width and first < last:
        first, last = (first + 1, last) if current - first > last - current else (first, last - 1)
        before: Line = [("←", f"muted @tab({first - 1})")] if first else []
        after: Line = [("→", f"muted @tab({last + 1})")] if last < len(parts) - 1 else []
        line = joined([before, *parts[first : last + 1], after])
    return [*line, (f" {'─' * width}"[: max(0, width - length(line))], "faint")]


def _tab(tab: Tab, number: int, *, is_current: bool) -> Line:
    # The brackets mark it on a terminal without colour.
    name, role = (f"[{tab.name}]", "accent bold") if is_current else (tab.name, "muted")
    return joined([[(name, f"{role} @tab({number})")], tab.badge])
