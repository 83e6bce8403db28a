"""The top line of the board, and the tab strips."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.model import groups
from dashboard.model.news import MOST_NEWS
from dashboard.model.tokens import RateLimit
from dashboard.reports import limits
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
    short_name: str
    badge: Line = BLANK


class _Figure(NamedTuple):
    """A count or a rate limit in the header, in full and shortened."""

    full: Line
    short: Line


def board(snapshot: Snapshot, flags: list[Line], width: int) -> Line:
    """The board's header, in the fullest layout that fits. The counts are the last to go."""
    for left_parts, right_parts in _layouts(snapshot):
        left = joined(left_parts, "  ")
        right = joined([*flags, *right_parts], "  ")
        if length(left) + length(right) + 2 <= width:
            break
    if length(left) + length(right) >= width:
        right = joined(flags[:1])
    return spread(left, right, width)


def _layouts(snapshot: Snapshot) -> list[tuple[list[Line], list[Line]]]:
    """What to put on the left, and which limits and sum on the right, from the widest choice to the narrowest."""
    name: Line = [("codexdash", "accent bold")]
    counts = _counts(snapshot)
    full = [count.full for count in counts]
    short = [count.short for count in counts]
    with_name = [name, *full]
    if not counts:
        full, short = [name], [name]
        if snapshot.complete:
            with_name.append([("none running", "muted")])
    if unseen := len(snapshot.unseen):
        number = str(unseen) if unseen < MOST_NEWS else f"{MOST_NEWS - 1}+"
        with_name.append([(f"• {number} new", "info")])
        full.append(with_name[-1])
        short.append([(f"• {number}", "info")])
    first_in_full = full[:1] + short[1:]
    now = snapshot.now
    current = [limit for limit in snapshot.limits if limit.holds_at(now)]
    main = _main_quotas([limit for limit in current if not limit.name], now)
    others = [limit for limit in current if limit.name]
    # Where room is short, another quota is kept only if it is nearly used up, or soon will be.
    pressing = _named_quotas([limit for limit in others if _is_pressing(limit, now)], now)
    full_main, short_main = [limit.full for limit in main], [limit.short for limit in main]
    short_limits = short_main + pressing
    # One harness's name tells nothing apart, so it goes before a figure does.
    unnamed = (
        [joined([_window(limit, now) for limit in current if not limit.name], "  ")] if len(main) == 1 else short_main
    )
    today = _today(snapshot)
    most_urgent = sorted(current, key=lambda limit: (not _runs_out(limit, now), bool(limit.name)))[:1]
    return [
        (with_name, full_main + _named_quotas(others, now) + today),
        (with_name, short_main + _named_quotas(others, now) + today),
        (with_name, full_main + pressing + today),
        (with_name, short_limits + today),
        (full, short_limits + today),
        (full, unnamed + pressing + today),
        (first_in_full, unnamed + pressing + today),
        (first_in_full, unnamed + pressing),
        (first_in_full, unnamed),
        (first_in_full, [_bare_limit(limit, now, with_outlook=True) for limit in most_urgent]),
        (first_in_full, [_bare_limit(limit, now, with_outlook=False) for limit in most_urgent]),
        (first_in_full, []),
        (short, []),
    ]


def _today(snapshot: Snapshot) -> list[Line]:
    """It is left out if nothing that was spent today has a price."""
    costs = snapshot.costs
    return [[(f"{costs.today.label} today", "muted")]] if costs and costs.today.priced_tokens else []


def _counts(snapshot: Snapshot) -> list[_Figure]:
    tally = groups.tally(snapshot.agents)
    counts = []
    for group, role in _ROLES.items():
        if tally[group]:
            number = f"{groups.GLYPHS[group]} {tally[group]}"
            counts.append(
                _Figure(full=[(f"{number} {groups.in_words(group, tally[group])}", role)], short=[(number, role)])
            )
    if failing := len(snapshot.failing):
        noun = "hook" if failing == 1 else "hooks"
        counts.append(_Figure(full=[(f"✗ {failing} {noun} failing", "bad")], short=[(f"✗ {failing} hook", "bad")]))
    if mistakes := sum(warning.session is None for warning in snapshot.warnings):
        counts.append(_Figure([(f"⚠ {units.plural(mistakes, 'hook mistake')}", "warn")], [(f"⚠ {mistakes}", "warn")]))
    return counts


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
    name: list[Line] = [[brief(limit.name, "info")]] if limit.name else []
    return joined([*name, window if with_outlook else window[:2]])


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
    """A strip of tabs. To fit, it first shortens their names and then the gaps."""
    line = _tab_strip(entries, current)
    if length(line) > width:
        line = _tab_strip(entries, current, short_names=True)
    if length(line) > width:
        line = _tab_strip(entries, current, short_names=True, tight=True)
    return [*line, ("─" * (width - length(line)), "faint")]


def _tab_strip(entries: Sequence[Tab], current: int, *, short_names: bool = False, tight: bool = False) -> Line:
    parts = []
    for number, tab in enumerate(entries):
        name = tab.short_name if short_names else tab.name
        role = "muted"
        if number == current:
            name = f"[{name}]"  # The brackets mark it on a terminal without colour.
            role = "accent bold"
        part: Line = [(name, f"{role} @tab({number})")]
        if tab.badge and not tight:
            part.append((" ", ""))
        parts.append(part + tab.badge)
    return [("─ ", "faint"), *joined(parts, " " if tight else " ─ "), (" ", "")]
