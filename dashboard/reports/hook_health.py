"""What a list of hook runs adds up to: each hook's health, and the warnings."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from dashboard import units
from dashboard.events import Json, Session
from dashboard.reports.hooks import BAD, HookRun

_STRIP = 20
#: Where a harness logs no turns, a pause this long is taken for the end of one.
_TURN_GAP_SECONDS = 600
#: Hooks that start within this of each other ran side by side.
_ROUND_SECONDS = 0.25


class Health(NamedTuple):
    name: str
    event: str
    runs: int
    passed: int
    median_ms: int | None
    p95_ms: int | None
    waited_ms: int
    #: Outcomes, oldest first.
    recent: list[str]
    latest: HookRun

    @property
    def pass_rate(self) -> float:
        return self.passed / self.runs

    @property
    def pass_percent(self) -> int:
        """Rounded down, so that one failure never shows as 100."""
        return 100 * self.passed // self.runs

    def as_json(self) -> Json:
        named = {key: value for key, value in self._asdict().items() if key != "latest"}
        plugin, hook = self.latest.item.data.get("plugin") or None, self.latest.item.name or None
        return {"plugin": plugin, "hook": hook, **named, "pass_rate": round(self.pass_rate, 4)}


class HookWarning(NamedTuple):
    kind: Literal["loop", "finished_over_failure", "untrusted"]
    message: str
    at: float = 0
    session: Session | None = None
    run: HookRun | None = None
    #: Whether it still holds. A loop that ended in a pass does not.
    active: bool = True
    #: Stays the same while a loop grows.
    since: float = 0

    def as_json(self) -> Json:
        return {
            "kind": self.kind,
            "message": self.message,
            "at": units.iso(self.at or None),
            "session_id": self.session.id if self.session else None,
            "active": self.active,
        }


def health(runs: list[HookRun]) -> list[Health]:
    """Worst first, from runs that are newest first. A rollout shows only blocks, so its traces would skew a rate."""
    by_hook = defaultdict(list)
    for run in runs:
        if run.outcome != "running" and run.source != "rollout":
            by_hook[run.identity].append(run)
    rows = []
    for (name, event, _), own in by_hook.items():
        times = sorted(run.item.duration_ms for run in own if run.item.duration_ms is not None)
        median = (times[(len(times) - 1) // 2] + times[len(times) // 2]) // 2 if times else None
        p95 = times[math.ceil(0.95 * len(times)) - 1] if times else None
        waited = sum(run.item.duration_ms or 0 for run in own if not run.item.data.get("background"))
        passed, recent = sum(run.outcome == "passed" for run in own), [run.outcome for run in own[:_STRIP]][::-1]
        rows.append(Health(name, event, len(own), passed, median, p95, waited, recent, own[0]))
    return sorted(rows, key=lambda row: (row.pass_rate, -row.waited_ms, row.name))


def warnings(runs: list[HookRun], loop_failures: float) -> list[HookWarning]:
    """Newest first, from runs that are newest first."""
    by_session = defaultdict(list)
    for run in reversed(runs):
        by_session[run.session.id].append(run)
    troubled = [own for own in by_session.values() if any(run.outcome in BAD for run in own)]
    found = [warning for own in troubled for warning in (*_loops(own, loop_failures), *_finished_over_failure(own))]
    return sorted(found, key=lambda warning: -warning.at)


def failing(runs: list[HookRun], session_ids: set[str]) -> list[HookRun]:
    """For each hook of these sessions, its latest finished run, if that went badly."""
    latest: dict[object, HookRun] = {}
    for run in runs:
        if run.session.id in session_ids and run.outcome != "running":
            latest.setdefault((run.session.id, run.identity), run)
    return [run for run in latest.values() if run.outcome in ("failed", "killed")]


def _same_turn(earlier: HookRun, later: HookRun) -> bool:
    if earlier.turn or later.turn:
        return earlier.turn is later.turn
    return later.item.at - earlier.item.ended_at < _TURN_GAP_SECONDS


def _loops(runs: list[HookRun], threshold: float) -> Iterator[HookWarning]:
    streaks: dict[object, list[HookRun]] = defaultdict(list)
    for run in runs:
        if run.outcome == "running":
            continue
        streak, repeats = streaks[run.identity], run.outcome in ("failed", "blocked")
        if streak and not (repeats and _same_turn(streak[-1], run)):
            if len(streak) >= threshold:
                yield _loop(streak, active=False)
            streak.clear()
        if repeats:
            streak.append(run)
    for streak in streaks.values():
        if len(streak) >= threshold:
            turn = streak[-1].turn
            yield _loop(streak, active=turn is None or turn.outcome is None)


def _loop(streak: list[HookRun], *, active: bool) -> HookWarning:
    last = streak[-1]
    digest = last.item.data.get("digest")
    same = len(list(takewhile(lambda run: run.item.data.get("digest") == digest, reversed(streak))))
    trend = "same output" if same == len(streak) else "output changing" if same == 1 else f"last {same} the same"
    message = f"{last.name} {last.outcome} {len(streak)}× in a row ({trend})"
    return HookWarning("loop", message, last.item.ended_at, last.session, last, active, streak[0].item.at)


def _finished_over_failure(runs: list[HookRun]) -> Iterator[HookWarning]:
    stops = defaultdict(list)
    for run in runs:
        if run.event in ("Stop", "SubagentStop") and run.turn and run.turn.outcome == "completed":
            stops[run.turn.id].append(run)
    for own in stops.values():
        for run in _last_round(own):
            if run.outcome in ("failed", "killed") and run.turn:
                verb = "failed" if run.outcome == "failed" else "was killed"
                message, at = f"finished although {run.name} {verb}", run.turn.ended_at
                is_latest = at > (run.session.turn_started_at or 0)
                yield HookWarning("finished_over_failure", message, at, run.session, run, is_latest, run.item.at)


def _last_round(stops: list[HookRun]) -> list[HookRun]:
    """A round's hooks start together, and each runs once in it."""
    last: dict[object, HookRun] = {}
    for run in reversed(stops):
        if run.identity in last or run.item.at < stops[-1].item.at - _ROUND_SECONDS:
            break
        last[run.identity] = run
    return list(last.values())
