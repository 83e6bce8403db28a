"""Codex's own records of a command or a patch having ended, as opposed to the output that the model saw."""

from __future__ import annotations

from typing import NamedTuple

from dashboard.events import Json
from dashboard.harnesses.codex.rollout import tools
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.sources import shell
from dashboard.sources.values import integer, mapping, number, string, strings


class Execution(NamedTuple):
    call_id: str
    #: What ran, as a step of its own.
    step: tools.Step
    #: completed, failed or declined.
    status: str
    exit_code: int | None
    running_ms: int
    started_at: float | None
    #: The time between the start and the end that it was not running.
    held_ms: int
    by_user: bool
    #: The shell that ran a command.
    program: str


def execution(item: Json, event: Json, policy: Policy) -> Execution:
    """From a `CommandExecution` or `FileChange` item in its event, or from a legacy event that is both."""
    if "changes" in item:
        diffs = {path: diff(mapping(change)) for path, change in mapping(item["changes"]).items()}
        lines = "\n" + "\n".join(diffs.values())
        step = tools.patched(list(diffs), lines.count("\n+"), lines.count("\n-"), policy)
    else:
        step = tools.Step("exec_command", "command", shell.typed(item.get("command"))[: tools.LONGEST_COMMAND])
    took = mapping(item.get("duration"))
    running = int((number(took.get("secs")) or 0) * 1000 + (number(took.get("nanos")) or 0) / 1e6)
    started, completed = integer(event.get("started_at_ms")), integer(event.get("completed_at_ms"))
    return Execution(
        string(item.get("id") or item.get("call_id")),
        step,
        string(item.get("status")) or ("failed" if item.get("success") is False else "completed"),
        integer(item.get("exit_code")),
        running,
        started / 1000 if started else None,
        max(0, completed - started - running) if started and completed else 0,
        item.get("source") == "user_shell",
        next(iter(strings(item.get("command"))), ""),
    )


def diff(change: Json) -> str:
    """One file's change as the body of a unified diff."""
    if "content" not in change:
        return string(change.get("unified_diff")).rstrip("\n")
    sign = "-" if change.get("type") == "delete" else "+"
    return "\n".join(sign + line for line in string(change["content"]).removesuffix("\n").split("\n"))
