"""Finds the hook runs in a transcript that capture or Han recorded too. Their records say more, so they are kept."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping

from dashboard.model.items import Hook, Item
from dashboard.sources import hook_command

_SLACK_SECONDS = 2
#: The usual limit for a hook that sets none.
_LONGEST_RUN_SECONDS = 600


def find(runs: list[Item[Hook]], parents: Mapping[str, str | None]) -> set[int]:
    """The ids of those runs. `runs` is newest first, and `parents` has the parent of each session."""
    recorded: dict[str | None, list[Item[Hook]]] = defaultdict(list)
    for run in reversed(runs):
        if run.detail.source in ("capture", "han"):
            recorded[run.session_id].append(run)
    logged = [run for run in reversed(runs) if run.detail.source == "transcript"] if recorded else []
    repeats: set[int] = set()
    claimed: set[int] = set()
    # The runs that name their command choose first, so that one without cannot take another's record.
    for run in sorted(logged, key=lambda run: run.detail.command is None):
        # Han logs a sub-agent's hooks under its parent.
        family = (run.session_id, parents.get(run.session_id))
        beside = [other for session_id in family for other in _beside(run, recorded[session_id])]
        captured = [other for other in beside if other.id not in claimed and _is_capture_of(run, other)]
        if captured:
            claimed.add(min(captured, key=lambda other: (other.outcome != run.outcome, abs(other.at - run.at))).id)
        if captured or _is_told_by_han(run, beside):
            repeats.add(run.id)
    return repeats


def _beside(run: Item[Hook], oldest_first: list[Item[Hook]]) -> list[Item[Hook]]:
    """The runs that were going on at the same time. A run in the background is logged only at the next request."""
    is_timed = run.duration_ms is not None
    earliest = run.at - (_SLACK_SECONDS if is_timed else _LONGEST_RUN_SECONDS)
    first = bisect_left(oldest_first, earliest, key=lambda other: other.at)
    last = bisect_right(oldest_first, run.ended_at + _SLACK_SECONDS, key=lambda other: other.at)
    return [
        other
        for other in oldest_first[first:last]
        if other.outcome is None or run.detail.background or other.ended_at >= run.at - _SLACK_SECONDS
    ]


def _is_capture_of(run: Item[Hook], other: Item[Hook]) -> bool:
    if other.detail.source != "capture" or other.detail.event != run.detail.event:
        return False
    if run.detail.command is not None and run.detail.command != other.detail.command:
        return False
    return run.detail.command is not None or (other.outcome or "killed") == run.outcome


def _is_told_by_han(run: Item[Hook], beside: list[Item[Hook]]) -> bool:
    """One run of Han may run several hooks. If it failed and none of them did, the failure is its own."""
    if not hook_command.is_hans(run.detail.command or ""):
        return False
    inside = [other for other in beside if other.detail.source == "han"]
    return bool(inside) if run.outcome == "passed" else any(other.outcome != "passed" for other in inside)
