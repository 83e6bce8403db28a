"""Which of the board's feeds have a pane, and how many lines the agents get."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.ui.lines import Line, joined, length
from dashboard.ui.views import header

#: Their keys are the digits from 2 on.
FEEDS = ("Hooks", "Escalations", "Compactions", "Activity")
_RECENT_SECONDS = 15 * 60
#: For this long after a key or a click, someone is taken to be reading.
READING_SECONDS = 20
_LEAST_SELECTED, _TALL = 3, 20


class Heights(NamedTuple):
    #: Of the agents, their headings and the selected agent together, without a frame.
    whole: int
    agents: int


def heights(needed: int, available: int, *, has_feeds: bool) -> Heights:
    """A new agent takes its lines from the selected one first, so that the feeds stay where they are."""
    if available < _TALL - 2:
        agents = max(2, min(needed, available * 11 // 20)) if has_feeds else available
        return Heights(agents, agents)
    others = 2 + _LEAST_SELECTED  # The headings, a rule, and the selected agent.
    if not has_feeds:
        return Heights(available, max(1, min(needed, available - max(others, available // 3))))
    whole = min(max(needed + others, available * 9 // 20), available * 7 // 10)
    return Heights(whole, max(1, min(needed, whole - others)))


def _latest(snapshot: Snapshot) -> list[float | None]:
    lists = (snapshot.hooks, snapshot.escalations, snapshot.compactions, snapshot.activity)
    return [rows[0].item.at if rows else None for rows in lists]


def recent(snapshot: Snapshot) -> set[int]:
    """The feeds that have something new, or something that still needs attention."""
    is_hook_running = any(run.outcome == "running" for run in snapshot.hooks)
    still_hold = (snapshot.failing or snapshot.live_warnings or is_hook_running, header.escalations_badge(snapshot))
    fresh = {feed for feed, at in enumerate(_latest(snapshot)) if at and snapshot.now - at < _RECENT_SECONDS}
    return fresh | {feed for feed, holds in enumerate(still_hold) if holds}


def badges(snapshot: Snapshot) -> list[Line]:
    return [header.hooks_badge(snapshot), header.escalations_badge(snapshot), [], []]


def quiet_line(snapshot: Snapshot, opened: set[int], width: int) -> Line:
    """The feeds that have no pane."""
    parts = []
    for feed, at in enumerate(_latest(snapshot)):
        if feed not in opened:
            when = f"last {units.moment(at, snapshot.now)}" if at else "none"
            parts.append(
                joined([[(f"{feed + 2} {FEEDS[feed]}: {when}", f"muted @pane({feed + 1})")], badges(snapshot)[feed]])
            )
    return next((line for gap in (6, 3) if length(line := joined(parts, " " * gap)) <= width), joined(parts))
