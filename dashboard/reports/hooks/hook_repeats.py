"""Finds the hook runs that capture or Han recorded too. Their records say more, so they are kept."""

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
    logged = [run for run in reversed(runs) if _may_be_repeat(run.detail)] if recorded else []
    beside = {}
    for run in logged:
        # Han logs a sub-agent's hooks under its parent.
        family = (run.session_id, parents.get(run.session_id))
        beside[run.id] = [other for session_id in family for other in _beside(run, recorded[session_id])]
    repeats = {run.id for run in logged if _is_told_by_han(run, beside[run.id])}
    claimed: set[int] = set()
    # The runs that name their command choose first, so that no other can take their record.
    for fits in (_has_same_command, _has_same_outcome):
        for run in (run for run in logged if run.detail.source == "transcript"):
            captured = [
                other
                for other in beside[run.id]
                if other.detail.source == "capture" and other.detail.event == run.detail.event and fits(run, other)
            ]
            unclaimed = [other for other in captured if other.id not in claimed]
            if unclaimed and run.id not in repeats:
                claimed.add(min(unclaimed, key=lambda other: (other.outcome != run.outcome, abs(other.at - run.at))).id)
                repeats.add(run.id)
    return repeats


def note_blocking_failures(runs: list[Item[Hook]]) -> None:
    """Capture sees only that a hook broke. The harness's log shows if that blocked the call, as `onFailure` does."""
    blocks = [run for run in runs if run.detail.blocked_by_failing]
    broken: dict[tuple[str, str], list[Item[Hook]]] = defaultdict(list)
    for run in reversed(runs if blocks else []):
        if run.detail.source in ("capture", "daemon") and run.outcome in ("failed", "killed"):
            broken[run.session_id, run.detail.event].append(run)
    for block in blocks:
        beside = _beside(block, broken[block.session_id, block.detail.event])
        fitting = [
            run for run in beside if run.outcome != "blocked" and block.detail.command in (None, run.detail.command)
        ]
        if fitting:
            min(fitting, key=lambda run: abs(run.ended_at - block.at)).outcome = "blocked"


def _may_be_repeat(hook: Hook) -> bool:
    """Of the daemon's reports, those that capture has too are never stored. A failure of Han's bridge is."""
    return hook.source == "transcript" or (hook.source == "daemon" and hook.only_failures)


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


def _has_same_command(run: Item[Hook], captured: Item[Hook]) -> bool:
    return run.detail.command == captured.detail.command


def _has_same_outcome(run: Item[Hook], captured: Item[Hook]) -> bool:
    """A transcript may give no command, or a label in its place. A captured pass may be one that it left out."""
    is_surely_logged = run.outcome != "passed" or not run.detail.omits_silent_passes
    return is_surely_logged and (captured.outcome or "killed") == run.outcome


def _is_told_by_han(run: Item[Hook], beside: list[Item[Hook]]) -> bool:
    """One run of Han may run several hooks. If it failed and none of them did, the failure is its own."""
    if not hook_command.is_hans(run.detail.command or ""):
        return False
    inside = [other for other in beside if other.detail.source == "han"]
    return bool(inside) if run.outcome == "passed" else any(other.outcome != "passed" for other in inside)
