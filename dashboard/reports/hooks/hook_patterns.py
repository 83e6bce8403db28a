"""What one hook's failures have in common. The lists are newest first, and a block or a kill counts as a failure."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from dashboard import units
from dashboard.reports.hooks.hook_runs import HookRun

Change = Literal["command", "timeout", "script", "nothing"]
#: Line numbers, counts, timings and ids do not make another cause.
_NUMBERS = re.compile(r"\b[0-9a-f-]{8,}\b|(?<![A-Z\d])\d[\d.]*")
_CHANGES: dict[Change, str] = {
    "command": "Its command changed then.",
    "timeout": "Its timeout changed then.",
    "script": "Its script changed then.",
    "nothing": "Its definition did not change then.",
}


class Cause(NamedTuple):
    #: The headline of the latest failure of this kind.
    text: str
    runs: int
    first_at: float
    last_at: float


class Pattern(NamedTuple):
    #: The commonest comes first.
    causes: list[Cause]
    #: When the failures that lead up to its latest run began, and how many they are. None if that run passed.
    failing_since: float | None = None
    in_a_row: int = 0
    #: What differed between the first of those and the run before it. None if that cannot be told.
    change: Change | None = None
    #: Whether it both passed and failed on one input, with the same script and timeout.
    is_flaky: bool = False

    def sentences(self, now: float) -> list[str]:
        said = []
        if self.failing_since is not None:
            since = units.clock(self.failing_since, now)
            said.append(f"It has not passed since {since} ({units.plural(self.in_a_row, 'run')}).")
        if self.change:
            said.append(_CHANGES[self.change])
        if self.is_flaky:
            said.append("It is flaky: it has both passed and failed on the same input.")
        return said


def find(runs: list[HookRun], namesakes: list[HookRun]) -> Pattern:
    """`runs` are one hook's finished runs. `namesakes` adds those of other commands with its name and event."""
    failures = [run for run in runs if run.outcome != "passed"]
    if not failures:
        return Pattern([])
    pattern = Pattern(_causes(failures), is_flaky=_is_flaky(runs))
    streak = list(takewhile(lambda run: run.outcome != "passed", runs))
    # Where a silent pass leaves no record, the hook may have passed at any time.
    if not streak or any(run.item.detail.omits_silent_passes for run in streak):
        return pattern
    first = streak[-1]
    before = runs[len(streak)] if len(runs) > len(streak) else None
    if before is None and first.source == "han":  # One hook of Han's runs in every harness.
        before = next(
            (run for run in namesakes if run.identity == first.identity and run.item.at < first.item.at), None
        )
    change = _change(first, _predecessor(first, before, namesakes) or before)
    return pattern._replace(failing_since=first.item.at, in_a_row=len(streak), change=change)


@lru_cache(maxsize=1024)
def _without_numbers(headline: str) -> str:
    return _NUMBERS.sub("#", headline)


def _causes(failures: list[HookRun]) -> list[Cause]:
    alike = defaultdict(list)
    for run in failures:
        # What a hook had printed when it was killed is no cause.
        headline = "" if run.outcome == "killed" else _without_numbers(run.headline)
        alike[run.outcome, run.item.exit_code, headline].append(run)
    causes = (Cause(_cause_text(runs[0]), len(runs), runs[-1].item.at, runs[0].item.at) for runs in alike.values())
    return sorted(causes, key=lambda cause: -cause.runs)


def _cause_text(run: HookRun) -> str:
    if run.outcome == "killed":
        return "it timed out, or was killed"
    if not run.item.detail.headline and run.item.exit_code:
        return f"exit {run.item.exit_code}, with no output"
    return run.headline


def _is_flaky(runs: list[HookRun]) -> bool:
    passes_by_trial = defaultdict(set)
    for run in runs:
        hook = run.item.detail
        if hook.input_digest is not None:
            passes_by_trial[hook.input_digest, hook.script_saved_ms, hook.timeout_ms].add(run.outcome == "passed")
    return any(len(passes) == 2 for passes in passes_by_trial.values())


def _predecessor(first: HookRun, before: HookRun | None, namesakes: list[HookRun]) -> HookRun | None:
    """The last run of another command that this one took the place of. One that still runs is another hook."""
    since, seen = before.item.at if before else 0, {first.identity}
    for run in namesakes:
        is_of_same_place = (run.session.harness, run.session.cwd) == (first.session.harness, first.session.cwd)
        if is_of_same_place and run.identity not in seen:
            seen.add(run.identity)
            if since < run.item.ended_at < first.item.at:
                return run
    return None


def _change(first: HookRun, before: HookRun | None) -> Change | None:
    if before is None:
        return None
    new, old = first.item.detail, before.item.detail
    if not new.command or not old.command:
        return None
    if new.command != old.command:
        return "command"
    if new.timeout_ms and old.timeout_ms and new.timeout_ms != old.timeout_ms:
        return "timeout"
    if new.script_saved_ms and old.script_saved_ms and new.script_saved_ms != old.script_saved_ms:
        return "script"
    return "nothing"
