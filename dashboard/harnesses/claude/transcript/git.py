"""The commits and pull requests in a call's result."""

from __future__ import annotations

from dashboard.harnesses.claude.transcript import messages
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.harnesses.claude.transcript.state import SessionState
from dashboard.model.items import AnyItem, Command
from dashboard.sources import git_work
from dashboard.sources.values import Json, mapping, string


def note(state: SessionState, call: AnyItem, block: Json, record: Record) -> None:
    log, git, has_succeeded = state.log, state.git, call.outcome == "completed"
    if type(call.detail) is not Command:
        if has_succeeded and git_work.opens_pull_request(call.name):
            git.tool_opened(log, messages.joined(block.get("content")))
        return
    if git_work.may_concern(call.text):
        git.ran(log, call.text, messages.joined(block.get("content")), has_succeeded=has_succeeded)
    # Newer versions say what they saw, even if the output was too long to be logged.
    if operation := mapping(record.result().git_operation):
        git.add_commit(log, string(mapping(operation.get("commit")).get("sha")), "")
        request = mapping(operation.get("pr"))
        if request.get("action") == "created":
            git.add_pull_request(log, string(request.get("url")))
        else:
            git.rule_out(string(request.get("url")))
