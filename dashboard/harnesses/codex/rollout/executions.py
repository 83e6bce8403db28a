"""Codex's own report that a command or a patch has ended. It is separate from the output that the model saw."""

from __future__ import annotations

from typing import Literal, NamedTuple

from dashboard.harnesses.codex.rollout import patches, tools
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.model.items import Command
from dashboard.sources import shell
from dashboard.sources.values import Json, integer, mapping, number, string, strings


class Execution(NamedTuple):
    call_id: str
    #: What ran, as a step of its own.
    step: tools.Step
    status: Literal["completed", "failed", "declined"]
    exit_code: int | None
    running_ms: int
    started_at: float | None
    #: The time between its start and its end in which it was not running.
    held_ms: int
    by_user: bool
    #: The shell that ran a command.
    shell: str


def execution(item: Json, event: Json, policy: Policy) -> Execution:
    """From a `CommandExecution` or `FileChange` item and its event. In older versions the two are one object."""
    if "changes" in item:
        step = tools.patch_step(patches.reported_changes(mapping(item["changes"])), policy)
    else:
        step = tools.Step("exec_command", Command(), shell.typed(item.get("command"))[: tools.LONGEST_COMMAND])
    took = mapping(item.get("duration"))
    running_ms = int((number(took.get("secs")) or 0) * 1000 + (number(took.get("nanos")) or 0) / 1e6)
    started_ms, completed_ms = integer(event.get("started_at_ms")), integer(event.get("completed_at_ms"))
    argv = strings(item.get("command"))
    return Execution(
        string(item.get("id") or item.get("call_id")),
        step,
        _status(item),
        integer(item.get("exit_code")),
        running_ms,
        started_ms / 1000 if started_ms else None,
        max(0, completed_ms - started_ms - running_ms) if started_ms and completed_ms else 0,
        item.get("source") == "user_shell",
        argv[0] if argv else "",
    )


def _status(item: Json) -> Literal["completed", "failed", "declined"]:
    status = item.get("status")
    if status == "completed":
        return "completed"
    if status == "declined":
        return "declined"
    if status == "failed" or item.get("success") is False or item.get("exit_code"):
        return "failed"
    return "completed"
