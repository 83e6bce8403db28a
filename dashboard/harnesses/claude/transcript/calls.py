"""Follows each use of a tool from the call to its result, with any decision that it waited for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import UNSET, Struct

from dashboard import text
from dashboard.harnesses.claude.transcript import decisions, edits, messages, tools
from dashboard.harnesses.claude.transcript.decisions import Decision
from dashboard.harnesses.claude.transcript.records import Record, Result
from dashboard.harnesses.claude.transcript.tools import CallDetail
from dashboard.model.items import (
    CallOutcome,
    Command,
    Escalation,
    EscalationKind,
    EscalationOutcome,
    Item,
    Patch,
    Plan,
    PlanStep,
    Question,
    Subagent,
    Tool,
    ToolCall,
)
from dashboard.model.session import Request, RequestKind, Session
from dashboard.model.work import PERSON_SECONDS
from dashboard.sources import diffs
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, string

_MOST_OPEN_CALLS = 100
_MOST_TASKS = 100
_ESCALATION_KINDS: dict[RequestKind | None, EscalationKind] = {
    "command": "command",
    "patch": "patch",
    "network": "network",
    "tool": "tool",
}
_CALL_OUTCOMES: dict[str, CallOutcome] = {"denied": "declined", "stopped": "aborted", "cancelled": "aborted"}
_ESCALATION_OUTCOMES: dict[str, EscalationOutcome] = {
    "allowed": "allowed",
    "stopped": "allowed",
    "denied": "denied",
    "cancelled": "aborted",
    "unknown": "unconfirmed",
}
_VERBS: dict[type, str] = {Patch: "editing", Subagent: "waiting for"}


class Call(Struct, omit_defaults=True, gc=False):
    item: Item[CallDetail]
    #: When its turn came. Calls that are made together are asked about one after another.
    ready_at: float
    request_kind: RequestKind | None = None
    asked: str = ""
    description: str = ""
    escalation: Item[Escalation] | None = None
    #: When Claude Code let it run. Only some versions log that, and not for every call.
    started_at: float | None = None
    #: Whether a hook answered in the place of the user.
    answered_by_hook: bool = False
    #: Whether it has reported progress, which old versions log in place of a start.
    has_run: bool = False
    running_since: float | None = None

    def doing(self) -> str:
        item = self.item
        verb = item.name if type(item.detail) is Tool else _VERBS.get(type(item.detail), "")
        return text.one_line(f"{verb} {item.text}", 300)

    def request(self) -> Request | None:
        if self.request_kind is None or self.started_at is not None or self.has_run or self.answered_by_hook:
            return None
        detail = self.item.detail
        options = tuple(detail.options) if isinstance(detail, Question) else ()
        # No record says that a prompt is open, so only a question is sure to wait.
        waits_for: Literal["user", "unknown"] = "user" if isinstance(detail, Question) else "unknown"
        return Request(detail.call_id or "", self.request_kind, waits_for, self.ready_at, self.asked, options)


@dataclass(slots=True)
class CallTracker:
    #: By id, oldest first.
    open: dict[str, Call] = field(default_factory=dict)
    #: The starts that were logged before their calls, by id.
    early_starts: dict[str, float] = field(default_factory=dict)
    #: The offsets of the results that were logged before their calls, by id.
    early_results: dict[str, int] = field(default_factory=dict)
    #: The calls that were either refused or interrupted. The next record tells which.
    unsettled: list[Call] = field(default_factory=list)
    #: The session's list of tasks, by id.
    tasks: dict[str, PlanStep] = field(default_factory=dict)
    #: The id and the subject of the latest call that ended, for the hooks that run after it.
    last_id: str = ""
    last_subject: str = ""
    #: Whether the session runs in a way in which no permission prompt is ever shown.
    asks_nobody: bool = False

    def call(self, log: Log, block: Json) -> None:
        call_id, tool, arguments = string(block.get("id")), string(block.get("name")), mapping(block.get("input"))
        use = self._task_update(arguments) if tool == "TaskUpdate" else None
        use = use or tools.describe(tool, arguments, log.session.cwd or "")
        use.detail.call_id = call_id
        call = self.open[call_id] = Call(log.add(use.detail, use.shown, tool), log.at, use.request_kind, use.asked)
        call.started_at = self.early_starts.pop(call_id, None)
        if type(use.detail) is Command:
            call.description = string(arguments.get("description"))
            if arguments.get("dangerouslyDisableSandbox") is True:
                _add_escalation(log, call, leaves_sandbox=True)
                _note_start(log, call)
        elif type(use.detail) is Patch:
            use.detail.is_internal = _is_plan(log, edits.path_in(arguments))
        elif type(use.detail) is Plan and not log.inherited:
            log.session.turn.plan_step = use.shown or None
        _forget_oldest(self.open)

    def _task_update(self, arguments: Json) -> tools.Use | None:
        task_id, status = string(arguments.get("taskId")), string(arguments.get("status"))
        if task_id not in self.tasks or not status:
            return None
        self.tasks[task_id] = PlanStep(string(arguments.get("subject")) or self.tasks[task_id].text, status)
        if status == "deleted":
            del self.tasks[task_id]
        return tools.plan(list(self.tasks.values()))

    def _add_task(self, task: Json) -> None:
        # A list whose tasks are all done is finished, and the next task starts another.
        if len(self.tasks) >= _MOST_TASKS or all(step.status == "completed" for step in self.tasks.values()):
            self.tasks = {}
        self.tasks[string(task.get("id"))] = PlanStep(text.clip(string(task.get("subject")), 300), "pending")

    def started(self, log: Log, call_id: str, at: float) -> None:
        if call := self.open.get(call_id):
            call.started_at = at
            _note_start(log, call)
        else:
            self.early_starts[call_id] = at
            _forget_oldest(self.early_starts)

    def subject_of(self, call_id: str) -> str | None:
        if call := self.open.get(call_id):
            return call.asked or call.item.name
        return self.last_subject if call_id and call_id == self.last_id else None

    def result(self, log: Log, block: Json, record: Record) -> Call | None:
        """Returns the call that it ends."""
        call_id = string(block.get("tool_use_id"))
        call = self.open.pop(call_id, None)
        if call is None:
            self.early_results[call_id] = log.offset
            _forget_oldest(self.early_results)
            return None
        self.last_id, self.last_subject = call_id, call.asked[:1000] or call.item.name
        for waiting in self.open.values():
            if waiting.started_at is None:
                waiting.ready_at = max(waiting.ready_at, log.at)
        error = messages.joined(block.get("content")) if block.get("is_error") else None
        decision = decisions.of_result(record, error)
        if call.has_run and decision.verdict == "refused_or_stopped":
            decision = Decision("stopped")
        if record.executed_input and decisions.was_rewritten(record):
            call.item.detail.was_rewritten = True
            decision = decision._replace(reason=decision.reason or ToolCall.REWRITTEN)
        if error and error.startswith(decisions.USERS_REASON):
            call.answered_by_hook = False  # It was our own hook, and so the user.
        if call.answered_by_hook:
            decision = Decision("denied", "hook", decision.reason) if decision.verdict == "unknown" else decision
            decision = decision._replace(by="hook")
        item = log.update(call.item)
        item.result_offset = log.offset
        if error is None:
            self._succeeded(item, record.result())
        else:
            item.outcome = _CALL_OUTCOMES.get(decision.verdict, "failed")
            if exited := decisions.EXIT_CODE.match(error):
                item.exit_code = int(exited[1])
        _note_duration(log, call, decision)
        is_unasked = self.asks_nobody or (record.permission_decision is not UNSET and not decision.was_asked)
        _note_time(log, call, decision, is_unasked=is_unasked)
        if (size := messages.size_of(block.get("content"))) >= ToolCall.LARGE_OUTPUT:
            item.detail.output_size = size
        if decision.verdict == "refused_or_stopped":
            item.outcome = "declined"
            self.unsettled.append(call)
        elif decision.by or decision.was_asked or call.escalation:
            _settle(log, call, decision)
        if type(item.detail) is Command and (result := record.result()).bash_edit_diff:
            _add_changes(log, item.name, result)
        return call

    def _succeeded(self, item: Item[CallDetail], result: Result) -> None:
        item.outcome = "completed"
        detail = item.detail
        if type(detail) is Command:
            if result.background_task_id:
                item.outcome = "background"
            elif result.interrupted is True:
                item.outcome = "aborted"
            elif not result.return_code_interpretation:  # That excuses an exit code, such as grep's 1.
                item.exit_code = 0
        elif type(detail) is Patch:
            if result.type == "create":
                detail.files[0].kind = "add"
            if diff := edits.reported_diff(result):
                diffs.count_lines(detail.files[0], diff)
                detail.diff_in_result = True
        elif type(detail) is Subagent:
            detail.agent_id = string(result.agent_id) or None
        elif item.name == "TaskCreate":
            self._add_task(mapping(result.task))

    def settle_refusals(self, log: Log, *, were_running: bool = False) -> None:
        for call in self.unsettled:
            if were_running:
                log.update(call.item).outcome = "aborted"
            _settle(log, call, Decision("stopped") if were_running else Decision("denied", "user"))
        self.unsettled = []

    def abandon(self, log: Log, outcome: Literal["aborted", "abandoned"]) -> None:
        """The turn is over, so the open calls will get no result."""
        for call in self.open.values():
            log.update(call.item).outcome = "aborted"
            if outcome == "aborted":
                _note_time(log, call, Decision("cancelled"), is_unasked=self.asks_nobody)
            if call.escalation and call.escalation.outcome is None:
                log.update(call.escalation).outcome = outcome
        self.open = {}

    def describe(self, session: Session) -> None:
        """Say what the open calls are doing. The oldest that has not started is the one that a prompt is about."""
        calls = list(self.open.values())
        if not calls:
            return
        turn = session.turn
        turn.call_at = calls[0].item.at
        turn.doing = calls[0].doing()
        turn.is_editing = type(calls[0].item.detail) is Patch
        session.request = next(filter(None, map(Call.request, calls)), None)


def _forget_oldest(by_id: dict[str, Any]) -> None:
    if len(by_id) > _MOST_OPEN_CALLS:
        del by_id[next(iter(by_id))]


def _is_plan(log: Log, path: str) -> bool:
    session = log.session
    return edits.is_plan(path, session.cwd or "", session.transcript.home if session.transcript else "")


def _add_changes(log: Log, tool: str, result: Result) -> None:
    folder = log.session.cwd or ""
    files = [change for change, _ in edits.during_command(result) if not _is_plan(log, change.path)]
    for change in files:
        change.path = change.path.removeprefix(f"{folder}/")
    if files:
        patch = Patch(files, folder, during_command=True)
        log.add(patch, ", ".join(patch.paths), tool).outcome = "completed"


def _milliseconds(start: float, end: float) -> int:
    return max(0, round((end - start) * 1000))


def _note_duration(log: Log, call: Call, decision: Decision) -> None:
    """If a person was asked and the start is not logged, the time is theirs as much as the call's."""
    if call.started_at is not None:
        call.item.duration_ms = _milliseconds(call.started_at, log.at)
    elif decision.by != "user" and decision.verdict != "denied" and call.escalation is None:
        call.item.duration_ms = _milliseconds(call.item.at, log.at)


def _note_time(log: Log, call: Call, decision: Decision, *, is_unasked: bool) -> None:
    began, started_at = call.item.at, call.started_at or call.running_since
    if call.request_kind in ("question", "plan") and decision.by != "hook":
        log.took("wait", call.ready_at, log.at)
        return
    # A hook that answers a prompt may itself have waited for a person, as ours does.
    may_have_waited = call.answered_by_hook or (call.request_kind and not is_unasked)
    if decision.by == "user" and not call.answered_by_hook:
        # An edit takes no time to speak of. Anything else may have run for most of it.
        has_not_run = decision.verdict == "denied" or (call.request_kind == "patch" and decision.verdict == "allowed")
        is_known = has_not_run or call.started_at is not None
        log.took("wait" if is_known else "unknown", call.ready_at, started_at or log.at)
    elif decision.by == "hook" and decision.verdict == "denied" and not call.answered_by_hook:
        log.took("hook", call.ready_at, log.at)
    elif decision.by == "auto_review" and (started_at or decision.verdict == "denied"):
        log.took("review", call.ready_at, started_at or log.at)
    elif may_have_waited and (started_at or log.at) - call.ready_at >= PERSON_SECONDS:
        log.took("unknown", call.ready_at, started_at or log.at)
    log.took("tool", began, log.at)


def _add_escalation(log: Log, call: Call, *, leaves_sandbox: bool) -> Item[Escalation]:
    escalation = Escalation(
        _ESCALATION_KINDS[call.request_kind],
        request_id=call.item.detail.call_id or "",
        justification=text.clip(call.description, 1000) or None,
        leaves_sandbox=leaves_sandbox,
    )
    call.escalation = log.add(escalation, call.asked, call.item.name)
    call.escalation.at = call.ready_at
    if not log.inherited:
        log.session.counts.escalations += 1
    return call.escalation


def _note_start(log: Log, call: Call) -> None:
    if call.escalation and call.started_at is not None:
        log.update(call.escalation).outcome = "allowed"
        call.escalation.duration_ms = call.escalation.detail.wait_ms = _milliseconds(call.ready_at, call.started_at)


def _was_prompt(call: Call, decision: Decision) -> bool:
    """Rules, modes and the hooks that guard every call decide without any prompt."""
    if call.request_kind not in _ESCALATION_KINDS:
        return False
    nobody_to_ask = decision.by == "policy" and decision.verdict == "denied"
    return decision.by in ("user", "auto_review") or call.answered_by_hook or decision.was_asked or nobody_to_ask


def _settle(log: Log, call: Call, decision: Decision) -> None:
    if call.escalation is None and not _was_prompt(call, decision):
        return
    item = log.update(call.escalation or _add_escalation(log, call, leaves_sandbox=False))
    item.outcome = _ESCALATION_OUTCOMES[decision.verdict]
    item.detail.decided_by = decision.by
    item.detail.reason = decision.reason or None
    if decision.verdict == "denied":
        item.duration_ms = item.detail.wait_ms = _milliseconds(call.ready_at, log.at)
    else:
        item.duration_ms = _milliseconds(call.ready_at, log.at)
        _note_start(log, call)
