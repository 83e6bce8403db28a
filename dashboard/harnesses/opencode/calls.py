"""Follows each use of a tool from its call to its result."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard import text
from dashboard.harnesses.opencode import tools
from dashboard.harnesses.opencode.tools import CallDetail
from dashboard.model.items import Command, Escalation, Item, Patch, Plan, Question, ToolCall
from dashboard.model.session import Request, RequestKind, Session
from dashboard.model.work import PERSON_SECONDS
from dashboard.sources import git_work
from dashboard.sources.git_work import GitWork
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, string

_MOST_OPEN = 100
_ABORTED = ("Tool execution aborted", "Tool execution interrupted")


class Call(Struct, gc=False):
    item: Item[CallDetail]
    request_kind: RequestKind | None
    #: Whether it has been seen to run, and so is past any prompt.
    has_started: bool = False


class CallTracker(Struct, gc=False):
    open: dict[str, Call] = field(default_factory=dict)
    git: GitWork = field(default_factory=GitWork)
    #: Whether OpenCode refuses every prompt by itself.
    is_headless: bool = False

    def call(self, log: Log, record: Json) -> None:
        tool = string(record.get("tool"))
        use = tools.describe(tool, mapping(record.get("input")), log.session.cwd or "")
        # The second generation numbers the calls of each message.
        use.detail.call_id = f"{log.offset}"
        item = log.add(use.detail, use.shown, tool)
        if len(self.open) < _MOST_OPEN:
            self.open[string(record.get("id"))] = Call(item, use.request_kind)
        if type(use.detail) is Plan and not log.inherited:
            log.session.turn.plan_step = use.shown or None

    def started(self, log: Log, record: Json) -> None:
        if call := self.open.get(string(record.get("id"))):
            # An edit has its diff before it asks.
            call.has_started = call.request_kind != "patch"
            log.update(call.item).detail.agent_id = string(record.get("agent_id")) or None

    def result(self, log: Log, record: Json) -> None:
        call = self.open.pop(string(record.get("id")), None)
        if call is None:
            return
        item, detail, output = log.update(call.item), call.item.detail, string(record.get("output"))
        item.result_offset, item.exit_code = log.offset, integer(record.get("exit"))
        detail.agent_id = string(record.get("agent_id")) or None
        detail.output_size = len(output) if len(output) >= ToolCall.LARGE_OUTPUT else 0
        if record.get("refused_by"):
            item.outcome = "declined"
            self._refused(log, call, record)
            return
        if output.startswith(_ABORTED) or record.get("exit", 0) is None:
            item.outcome = "aborted"
        else:
            item.outcome = "failed" if record.get("has_failed") or item.exit_code else "completed"
        self._note_time(log, call, record)
        if type(detail) is Patch and item.outcome == "completed":
            _note_changes(item, detail, record)
        elif type(detail) is Command and git_work.may_concern(item.text):
            self.git.ran(log, item.text, output, has_succeeded=item.outcome == "completed")
        elif item.outcome == "completed" and git_work.opens_pull_request(item.name):
            self.git.tool_opened(log, output)

    def _note_time(self, log: Log, call: Call, record: Json) -> None:
        """An approval leaves no trace in the database, and a call's time includes the wait for it."""
        began, was_asked = call.item.at, record.get("was_asked")
        is_unasked = (
            self.is_headless or call.request_kind is None or was_asked is False or log.at - began < PERSON_SECONDS
        )
        if call.request_kind == "question" or (was_asked and call.request_kind == "patch"):
            log.took("wait", began, log.at)
        elif is_unasked:
            log.took("tool", began, log.at)
            call.item.duration_ms = max(0, round((log.at - began) * 1000))
        else:
            log.took("unknown", began, log.at)

    def _refused(self, log: Log, call: Call, record: Json) -> None:
        item, kind = call.item, call.request_kind
        is_users = record["refused_by"] == "user" and not self.is_headless
        log.took("wait" if is_users else "tool", item.at, log.at)
        if kind not in ("command", "patch", "network", "tool"):
            return
        refusal = Escalation(kind, item.detail.call_id or "", leaves_sandbox=False)
        refusal.decided_by, refusal.reason = "user" if is_users else "policy", string(record.get("feedback")) or None
        request = log.add(refusal, item.text, item.name)
        request.at, request.outcome = item.at, "denied"
        request.duration_ms = refusal.wait_ms = max(0, round((log.at - item.at) * 1000))
        log.session.counts.escalations += not log.inherited

    def abandon(self, log: Log) -> None:
        for call in self.open.values():
            log.update(call.item).outcome = "aborted"
        self.open = {}

    def describe(self, session: Session) -> None:
        """Say what the open calls are doing. The oldest that has not started is the one that a prompt is about."""
        for call in reversed(self.open.values()):
            item, detail = call.item, call.item.detail
            verb = {"bash": "", "task": "waiting for"}.get(item.name, "editing" if type(detail) is Patch else item.name)
            session.turn.call_at, session.turn.is_editing = item.at, type(detail) is Patch
            session.turn.doing = text.one_line(f"{verb} {item.text}", 300)
            if call.request_kind and not call.has_started and not self.is_headless:
                is_bare = call.request_kind in ("command", "question")
                session.request = Request(
                    detail.call_id or "",
                    call.request_kind,
                    "user" if type(detail) is Question else "unknown",
                    item.at,
                    item.text if is_bare else f"{item.name} {item.text}",
                    tuple(detail.options) if type(detail) is Question else (),
                    detail.folder if type(detail) is Command else None,
                )


def _note_changes(item: Item[CallDetail], patch: Patch, result: Json) -> None:
    if changes := tools.reported(result, patch.files[0].path, patch.folder):
        patch.files, patch.diff_in_result = [change for change, _ in changes], True
        item.text = ", ".join(patch.paths)
    elif result.get("exists") is False or string(result.get("output")).startswith("Created file"):
        patch.files[0].kind = "add"
