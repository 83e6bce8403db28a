"""Trying a guard on past calls: what would be run, and how each call would have fared."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct, field

from dashboard import units
from dashboard.model.items import AnyItem, HookOutcome
from dashboard.model.session import Session

GUARD_EVENTS = ("PreToolUse", "PermissionRequest")


class ReplayPlan(Struct, kw_only=True):
    name: str
    calls: int = 0
    #: Calls that have the same input share a run.
    runs: int = 0
    commands: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    #: Whether a person has to see the plan, so that `--yes` is not enough.
    needs_person: bool = False

    @property
    def in_words(self) -> str:
        runs, calls = units.plural(self.runs, "time"), units.plural(self.calls, "past call")
        return f"{self.name} will run {runs}, for {calls}. The calls themselves are not run."


class Replayed(NamedTuple):
    call: AnyItem
    session: Session
    outcome: HookOutcome
    #: What it said, and what a pass asked for, such as that the call be approved.
    reason: str
    decision: str | None
    was: Literal["ran", "stopped"]
    differs: bool


def summary(name: str, rows: list[Replayed], planned_calls: int) -> str:
    changed = [row for row in rows if row.differs]
    blocked = sum(row.outcome == "blocked" for row in changed)
    calls = units.plural(len(rows), "call")
    sentence = f"{name} would have decided as before on {'the ' if len(rows) == 1 else 'all '}{calls}."
    if changed:
        sentence = (
            f"{name} would have decided otherwise on {len(changed):,} of {calls}, and blocked {blocked:,} of those."
        )
    if broken := sum(row.outcome in ("failed", "killed") for row in rows):
        sentence += f" It failed on {broken:,}, which lets a call go ahead."
    return sentence + (
        f" It was stopped with {planned_calls - len(rows):,} to go." if len(rows) < planned_calls else ""
    )
