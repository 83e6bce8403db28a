"""What a list of hook runs adds up to: the health of each hook, and the warnings. The lists are newest first."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec import Struct

from dashboard import units
from dashboard.model.config import HookDefinition
from dashboard.model.hosts import Name, Time
from dashboard.model.items import HookOutcome
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_patterns
from dashboard.reports.hooks.hook_patterns import Pattern
from dashboard.reports.hooks.hook_runs import BAD, HookIdentity, HookRun

#: The screens sum up this many of the latest runs.
MOST_RUNS = 20_000
_RECENT_RUNS = 20
#: Where a harness logs no turns, a pause this long is taken for the end of one.
_TURN_GAP_SECONDS = 600
#: Hooks that start within this time of each other ran side by side, in one round.
_ROUND_SECONDS = 0.25
#: The hooks of a prompt may start this long before its turn does.
_PROMPT_HOOK_SECONDS = 1


class Health(NamedTuple):
    name: str
    event: str
    runs: int
    passed: int
    median_ms: int | None
    p95_ms: int | None
    #: None if no run was timed.
    waited_ms: int | None
    #: Oldest first.
    recent: list[HookOutcome]
    latest: HookRun
    pattern: Pattern
    #: Whether some passes may be missing from the log, so that the pass rate is the least that it can be.
    is_lower_bound: bool = False
    has_untimed_runs: bool = False

    @property
    def waited_text(self) -> str:
        if self.waited_ms is None:
            return "?"
        return ("≥" if self.is_lower_bound or self.has_untimed_runs else "") + units.duration(self.waited_ms)

    @property
    def pass_rate(self) -> float:
        return self.passed / self.runs

    @property
    def pass_percent(self) -> int:
        """It is rounded down, so that a hook with one failure never shows 100."""
        return 100 * self.passed // self.runs

    @property
    def pass_text(self) -> str:
        if not self.is_lower_bound or self.passed == self.runs:
            return f"{self.pass_percent}%"
        return f"≥{self.pass_percent}%" if self.pass_percent else "?"


SetupKind = Literal["untrusted", "never_matches", "never_runs", "missing_program"]


class HookWarning(Struct, frozen=True):
    """One with no session is about how a hook is configured."""

    kind: Literal["loop", "finished_over_failure", SetupKind]
    message: str
    at: Time = 0
    session: Session | None = None
    run: HookRun | None = None
    #: Whether it still holds. A loop that ended in a pass does not.
    active: bool = True
    #: The time of its first run, which stays the same while a loop grows.
    since: Time = 0
    #: The name of the hook, if it is about just one.
    hook: str = ""
    #: For one about how a hook is configured, the hook and the files that have it.
    definition: HookDefinition | None = None
    files: tuple[Name, ...] = ()

    @property
    def holds_agent_up(self) -> bool:
        """A hook that only fails lets the agent go on. Han's hooks block by failing."""
        return self.run is not None and (self.run.outcome == "blocked" or self.run.source == "han")

    @property
    def dismissal(self) -> str:
        return dismissal_of(self.run) if self.run else self.message


def dismissal_of(run: HookRun) -> str:
    """What the store calls a hook whose failures so far the user has dismissed."""
    return f"{run.event} {run.name.removesuffix('?')}"


def is_dismissed(warning: HookWarning, dismissed: Mapping[str, float]) -> bool:
    return warning.dismissal in dismissed and warning.at <= dismissed[warning.dismissal]


def by_hook(runs: list[HookRun], key_of: Callable[[HookRun], object]) -> dict[object, Health]:
    """Traces are left out, because a transcript shows only blocks and they would skew the rate."""
    by_key, by_name = defaultdict(list), defaultdict(list)
    for run in runs:
        if run.outcome != "running" and not run.item.detail.is_trace:
            by_key[key_of(run)].append(run)
            by_name[_likeness(run)].append(run)
    return {key: _health_of(own, by_name[_likeness(own[0])]) for key, own in by_key.items()}


def _likeness(run: HookRun) -> tuple[str, str]:
    """A name has the command's first arguments, which an edit may have changed."""
    return run.name.partition(" ")[0], run.event


def pattern_of(run: HookRun, runs: list[HookRun]) -> Pattern | None:
    """That of one run's hook. None if the list has no run of it that counts."""
    namesakes = [other for other in runs if _likeness(other) == _likeness(run)]
    health = by_hook(namesakes, lambda other: other.identity).get(run.identity)
    return health.pattern if health else None


def _waited_ms(run: HookRun) -> int | None:
    item = run.item
    if item.detail.background:
        return 0
    return (
        item.detail.timeout_ms if item.duration_ms is None and item.detail.reason == "timed out" else item.duration_ms
    )


def _health_of(runs: list[HookRun], namesakes: list[HookRun]) -> Health:
    times = sorted(run.item.duration_ms for run in runs if run.item.duration_ms is not None)
    count, waits = len(times), [wait for wait in map(_waited_ms, runs) if wait is not None]
    return Health(
        name=runs[0].name,
        event=runs[0].event,
        runs=len(runs),
        passed=sum(run.outcome == "passed" for run in runs),
        median_ms=(times[(count - 1) // 2] + times[count // 2]) // 2 if times else None,
        p95_ms=times[math.ceil(0.95 * count) - 1] if times else None,
        waited_ms=sum(waits) if waits else None,
        has_untimed_runs=len(waits) < len(runs),
        recent=[run.outcome for run in reversed(runs[:_RECENT_RUNS])],
        latest=runs[0],
        pattern=hook_patterns.find(runs, namesakes),
        is_lower_bound=any(run.item.detail.omits_silent_passes for run in runs),
    )


def warnings(runs: list[HookRun], loop_failures: float) -> list[HookWarning]:
    by_session = defaultdict(list)
    for run in reversed(runs):
        by_session[run.session.id].append(run)
    found: list[HookWarning] = []
    for oldest_first in by_session.values():
        if any(run.outcome in BAD for run in oldest_first):
            gave_up = list(_finished_over_failures(oldest_first))
            told = {each.run.item.id for each in gave_up if each.run and each.run.outcome == "blocked"}
            found += [each for each in _loops(oldest_first, loop_failures) if each.run and each.run.item.id not in told]
            found += gave_up
    return sorted(found, key=lambda warning: -warning.at)


def failing(runs: list[HookRun], session_ids: set[str], dismissed: Mapping[str, float]) -> list[HookRun]:
    """The latest finished run of each hook of these sessions, if it failed or was killed."""
    latest: dict[tuple[str, HookIdentity], HookRun] = {}
    for run in runs:
        if run.session.id in session_ids and run.outcome != "running":
            latest.setdefault((run.session.id, run.identity), run)
    failed = [run for run in latest.values() if run.outcome in ("failed", "killed") and not _may_have_passed_since(run)]
    return [run for run in failed if run.item.at > dismissed.get(dismissal_of(run), -math.inf)]


def _may_have_passed_since(run: HookRun) -> bool:
    """Where a silent pass leaves no record, a failure counts only until the next turn. A session starts only once."""
    is_of_earlier_turn = run.item.at < (run.session.turn.started_at or 0) - _PROMPT_HOOK_SECONDS
    return run.item.detail.omits_silent_passes and run.event != "SessionStart" and is_of_earlier_turn


def _same_turn(earlier: HookRun, later: HookRun) -> bool:
    if earlier.turn and later.turn:
        return earlier.turn.id == later.turn.id
    if earlier.turn or later.turn:
        return False
    return later.item.at - earlier.item.ended_at < _TURN_GAP_SECONDS


def _loops(oldest_first: list[HookRun], threshold: float) -> Iterator[HookWarning]:
    streaks: dict[HookIdentity, list[HookRun]] = defaultdict(list)
    for run in oldest_first:
        if run.outcome == "running":
            continue
        streak = streaks[run.identity]
        went_badly = run.outcome in ("failed", "blocked")
        if streak and not (went_badly and _same_turn(streak[-1], run)):
            if len(streak) >= threshold:
                yield _loop(streak, active=False)
            streak.clear()
        if went_badly:
            streak.append(run)
    for streak in streaks.values():
        if len(streak) >= threshold:
            turn = streak[-1].turn
            yield _loop(streak, active=turn is None or turn.outcome is None)


def _loop(streak: list[HookRun], *, active: bool) -> HookWarning:
    last = streak[-1]
    alike = len(list(takewhile(lambda run: run.item.detail.digest == last.item.detail.digest, reversed(streak))))
    if last.source == "daemon" and last.outcome == "failed":
        trend = "output not captured"
    elif alike == len(streak):
        trend = "same output"
    elif alike == 1:
        trend = "output changing"
    else:
        trend = f"last {alike} the same"
    span = "in one turn" if last.item.detail.omits_silent_passes else "in a row"
    message = f"{last.name} {last.outcome} {len(streak)}× {span} ({trend})"
    return HookWarning("loop", message, last.item.ended_at, last.session, last, active, streak[0].item.at, last.name)


def _finished_over_failures(oldest_first: list[HookRun]) -> Iterator[HookWarning]:
    stops_by_turn = defaultdict(list)
    for run in oldest_first:
        if run.item.detail.is_at_stop and run.turn and run.turn.outcome == "completed":
            stops_by_turn[run.turn.id].append(run)
    for stops in stops_by_turn.values():
        for run in _last_round(stops):
            if run.turn and (message := _how_it_ended(run, stops, overrode_hook=run.turn.detail.overrode_hook)):
                at = run.turn.ended_at
                is_latest = at > (run.session.turn.started_at or 0)
                yield HookWarning(
                    "finished_over_failure", message, at, run.session, run, is_latest, run.item.at, run.name
                )


def _how_it_ended(last: HookRun, stops: list[HookRun], *, overrode_hook: bool) -> str | None:
    if last.outcome == "blocked" and overrode_hook:
        tries = sum(run.identity == last.identity and run.outcome == "blocked" for run in stops)
        return f"{last.name} still fails after {units.plural(tries, 'try', 'tries')}"
    if last.outcome in ("failed", "killed"):
        return f"finished although {last.name} {'failed' if last.outcome == 'failed' else 'was killed'}"
    return None


def _last_round(stops: list[HookRun]) -> list[HookRun]:
    """The hooks of a round start together, and each runs once in it."""
    last: dict[HookIdentity, HookRun] = {}
    for run in reversed(stops):
        if run.identity in last or run.item.at < stops[-1].item.at - _ROUND_SECONDS:
            break
        last[run.identity] = run
    return list(last.values())


class Warner:
    """Works the warnings out again only when it is given another list of runs."""

    def __init__(self, loop_failures: float) -> None:
        self._loop_failures = loop_failures
        self._runs: list[HookRun] | None = None
        self._warnings: list[HookWarning] = []

    def about(self, runs: list[HookRun], dismissed: Mapping[str, float]) -> list[HookWarning]:
        if runs is not self._runs:
            self._runs, self._warnings = runs, warnings(runs, self._loop_failures)
        return [warning for warning in self._warnings if not is_dismissed(warning, dismissed)]
