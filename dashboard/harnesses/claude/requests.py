"""What a call asks of the user, whichever channel saw it. Everything here may read a file, and so blocks."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec import structs

from dashboard import text
from dashboard.harnesses.claude import edit_dialogs, matching
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.transcript import edits, tools
from dashboard.harnesses.questions import describe_questions
from dashboard.model.actions import HEADLINES, OpenRequest, RequestDetail
from dashboard.sources import discovery
from dashboard.sources.values import compact, string


def describe(call: Call, request_id: str, channel: str) -> RequestDetail:
    use = tools.describe(call.tool, call.arguments, call.folder)
    request = OpenRequest(
        session_id=call.session_id,
        id=request_id,
        kind=use.request_kind or "tool",
        at=call.at,
        text=use.asked or call.tool,
        logged_id=call.id or None,
        channel=channel,
    )
    detail = RequestDetail(request=request, headline=HEADLINES[request.kind], folder=call.folder or None)
    if request.kind == "command":
        _describe_command(detail, call)
    elif request.kind == "patch":
        _describe_edit(detail, call)
    elif request.kind == "plan":
        _describe_plan(detail, call)
    elif request.kind == "question":
        describe_questions(detail, matching.questions_of(call))
    else:
        detail.body = compact(call.arguments)
    return detail


def link_warnings(call: Call) -> list[str]:
    path = edits.path_in(call.arguments)
    if not os.path.isabs(path) or "\0" in path:
        return []
    target, verb = os.path.realpath(path), "changes" if call.tool in edits.TOOLS else "is"
    return [] if target == os.path.normpath(path) else [f"Through a link, this {verb} {target}."]


def _describe_command(detail: RequestDetail, call: Call) -> None:
    detail.request = structs.replace(detail.request, text=string(call.arguments.get("command")))
    detail.reason = string(call.arguments.get("description")) or None
    if call.arguments.get("dangerouslyDisableSandbox") is True:
        detail.headline = "asks to run outside the sandbox"


def _describe_edit(detail: RequestDetail, call: Call) -> None:
    path = edits.path_in(call.arguments)
    detail.request = structs.replace(detail.request, text=path)
    if call.tool == "NotebookEdit":
        detail.body = compact(call.arguments)
        return
    detail.body = "\n".join(edit_dialogs.diff_in_file(call) or edits.requested_diff(call.arguments))
    if call.tool == "Write" and discovery.signature(os.path.join(call.folder, path)):
        detail.headline = "asks to replace all that is in a file"
    elif call.arguments.get("replace_all") is True:
        detail.headline = "asks to make this change throughout a file"


def _describe_plan(detail: RequestDetail, call: Call) -> None:
    plan = detail.body = string(call.arguments.get("plan"))
    heading = text.one_line(plan.strip().partition("\n")[0].lstrip("# "))
    detail.request = structs.replace(detail.request, text=heading or "start on the plan")


def check_plan(detail: RequestDetail, call: Call) -> None:
    """Claude Code carries out the plan in the file, which the model or the user can change after the call."""
    path, expected = string(call.arguments.get("planFilePath")), detail.body.encode(errors="replace")
    found = discovery.signature(path) if os.path.isabs(path) else None
    if found is None or found.size != len(expected) or Path(path).read_bytes() != expected:
        detail.is_cut = True
        detail.obstacle = "The plan in the agent's terminal may not be the one in its log."
