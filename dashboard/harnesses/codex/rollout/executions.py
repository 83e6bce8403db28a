"""Codex's own report that a command, a patch or a tool's call has ended. The model saw a separate output."""

from __future__ import annotations

from msgspec import Struct

from dashboard import text
from dashboard.harnesses.codex.rollout import messages, outputs, patches, tools
from dashboard.harnesses.codex.rollout.outputs import Refusal
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.records import Completion, Report, ReportEvent
from dashboard.model.items import CallOutcome, Command, Tool
from dashboard.sources import git_work, shell
from dashboard.sources.values import Json, mapping, shaped, string


class Execution(Struct, gc=False):
    call_id: str
    #: What ran, as a step of its own.
    step: tools.Step
    status: CallOutcome
    exit_code: int | None = None
    running_ms: int = 0
    started_at: float | None = None
    #: The time between its start and its end in which it was not running.
    held_ms: int = 0
    by_user: bool = False
    #: The shell that ran a command.
    shell: str = ""
    output: str = ""
    #: Why a tool's call was not made.
    refusal: Refusal | None = None


def execution(report: Report, event: Completion | ReportEvent, policy: Policy) -> Execution:
    """From a `CommandExecution` or `FileChange` item and its event. In older versions the two are one object."""
    by_user, argv = report.source == "user_shell", report.command
    if report.changes is not None:
        step = tools.patch_step(patches.reported_changes(mapping(report.changes)), policy)
    else:
        command = (argv if isinstance(argv, str) else shell.typed_words(argv))[: tools.LONGEST_COMMAND]
        step = tools.Step("exec_command", Command(by_user=by_user), command)
    duration = report.duration
    running_ms = int(duration.secs * 1000 + duration.nanos / 1e6) if duration else 0
    started_ms, completed_ms = event.started_at_ms, event.completed_at_ms
    return Execution(
        report.id or report.call_id,
        step,
        _status(report),
        report.exit_code,
        running_ms,
        started_ms / 1000 if started_ms else None,
        max(0, completed_ms - started_ms - running_ms) if started_ms and completed_ms else 0,
        by_user,
        argv[0] if type(argv) is list and argv else "",
        report.aggregated_output or "",
    )


def tool_execution(report: Report) -> Execution:
    """From the report of a call to an MCP server, or to a tool that the client provides."""
    called = shaped(report.invocation, Report) if mapping(report.invocation) else report
    tool, server = string(called.tool), string(called.server)
    arguments = text.clip(tools.argument_text(called.arguments), tools.LONGEST_ARGUMENTS)
    step = tools.Step(f"mcp__{server}__{tool}" if server else tool, Tool(), arguments)
    error = _tool_error(report)
    ending = outputs.result(error)
    # What follows Codex's word that a call failed is the server's text, which could hold any phrase.
    refusal = outputs.refusal(error) if ending.outcome == "completed" else None
    status = _status(report)
    if refusal:
        status = "declined"
    elif ending.aborted:
        status = "aborted"
    elif error or _tool_result(report).get("isError") or _tool_result(report).get("is_error"):
        status = "failed"
    output = tool_output(report) if git_work.opens_pull_request(tool) else ""
    return Execution(report.id or report.call_id, step, status, output=output, refusal=refusal)


def _tool_result(report: Report) -> Json:
    result = mapping(report.result)
    return mapping(result.get("Ok")) or result


def _tool_error(report: Report) -> str:
    error = report.error or mapping(report.result).get("Err")
    return string(error) or string(mapping(error).get("message"))


def tool_output(report: Report) -> str:
    """What a tool gave back, from the report of its call."""
    return _tool_error(report) or messages.joined(_tool_result(report).get("content") or report.content_items)


def _status(report: Report) -> CallOutcome:
    status = report.status
    if status == "completed":
        return "completed"
    if status == "declined":
        return "declined"
    if status == "failed" or report.success is False or report.exit_code:
        return "failed"
    return "completed"
