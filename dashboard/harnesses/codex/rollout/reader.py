"""Reads a rollout of any version of Codex. It goes by the shape of each record, and never by a version number."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from msgspec import UNSET, structs

from dashboard import repositories
from dashboard.harnesses.codex.rollout import accounting, conversation, ignored_types, messages, records, review
from dashboard.harnesses.codex.rollout.executions import execution, tool_execution
from dashboard.harnesses.codex.rollout.records import (
    CallOutput,
    CompletedItem,
    Completion,
    ModelCall,
    Notice,
    Payload,
    Report,
    ReportEvent,
    Shape,
    TurnEvent,
)
from dashboard.harnesses.codex.rollout.state import ThreadState
from dashboard.model.items import Instruction, Rewind, TurnOutcome
from dashboard.model.session import Session, Transcript
from dashboard.model.tokens import ContextWindow
from dashboard.sources.reader import Log
from dashboard.sources.values import EPOCH, Json, mapping, shaped, string, timestamp

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
#: Codex leaves its fixed prompt out of the percentage that it shows.
_RESERVED_TOKENS = 12_000
_NO_ANSWER = "The turn ended with no answer from the model. Codex did not log why."


class RolloutReader(ThreadState):
    @classmethod
    def start(cls, file_name: str) -> RolloutReader:
        """A file's name holds its thread's id. After a rewind it holds an id of its own too, at the end."""
        ids = _UUID.findall(file_name) or [file_name.removesuffix(".jsonl")]
        context = ContextWindow(reserved=_RESERVED_TOKENS)
        return cls(Log(Session(ids[0], "codex", transcript=Transcript(ids[-1]), context=context)))

    def summary(self) -> Session | None:
        log = self.log
        if not self.lineage.identified and not log.item_count:
            return None
        if self.unread_limits:
            unread = [limit for logged, at in self.unread_limits.values() for limit in logged.parsed(at)]
            others = [limit for limit in log.session.limits if limit.limit_id not in self.unread_limits]
            log.session.limits = others + unread
            self.unread_limits = {}
        # What the open calls are doing goes on a copy, because the next record may end them.
        session = structs.replace(log.session, turn=structs.replace(log.session.turn))
        if not log.inherited:
            self.calls.describe(session)
        return session

    def read(self, record: Any) -> None:
        """It takes what the decoder gives, or the JSON of a line that it refuses."""
        if type(record) is dict:
            _plain(self, record)
            return
        log, payload = self.log, record.payload
        log.set_time((record.timestamp - EPOCH).total_seconds())
        if log.inherited and record.type != "session_meta":
            _copied(self, record.ordinal)
        (_HANDLERS.get(type(payload)) or _RECORDS[record.type])(self, payload)


def _plain(thread: ThreadState, record: Json) -> None:
    log, kind, payload = thread.log, record.get("type"), record.get("payload")
    if type(payload) is not dict or type(kind) is not str:
        _flat(thread, string(kind), record)
        return
    log.stamp(record.get("timestamp"))
    if log.inherited and kind != "session_meta":
        _copied(thread, record.get("ordinal"))
    inner = string(payload.get("type")) if kind in ("response_item", "event_msg") else ""
    if handle := _RECORDS.get(kind):
        handle(thread, payload)
    elif shape := _SHAPES.get(kind, {}).get(inner):
        _HANDLERS[shape](thread, shaped(payload, shape))
    else:
        log.unknown_type(*([kind, inner] if inner else [kind]))


def _copied(thread: ThreadState, ordinal: object) -> None:
    thread.lineage.copied_record(thread.log, ordinal)
    if not thread.log.inherited:
        thread.calls.end_turn(thread.log)


def _flat(thread: ThreadState, kind: str, record: Json) -> None:
    """The oldest versions write a bare header and then bare items, with no envelope."""
    if not kind and "id" in record:
        thread.log.stamp(record.get("timestamp"))
        _header(thread, record)
    elif kind in _RESPONSE_ITEMS:
        shape = _SHAPES["response_item"][kind]
        _HANDLERS[shape](thread, shaped(record, shape))
        conversation.count_pending_prompt(thread)
    elif "payload" in record or (not kind and "record_type" not in record):
        thread.log.skip("damaged")
    elif kind and kind not in ignored_types.RESPONSE_ITEMS:
        thread.log.unknown_type(kind)


def _header(thread: ThreadState, meta: Json) -> None:
    log, session = thread.log, thread.log.session
    if thread.lineage.header(log, meta):
        session.started_at = timestamp(meta.get("timestamp")) or session.started_at
        session.version = string(meta.get("cli_version")) or None
        thread.is_interactive = meta.get("source") != "exec"
        thread.window.is_complete = not thread.lineage.has_base
        if instructions := messages.base_instructions(meta):
            item = log.add(Instruction(len(instructions.encode())), name="base instructions")
            item.inherited = False  # The header is the thread's own, even if a copy follows it.
    elif meta.get("id") != session.id:
        return
    # A header that is written again still names the first folder, even if the thread has moved since.
    session.cwd = session.cwd or string(meta.get("cwd")) or None
    thread.calls.policy().cwd = thread.calls.policy().cwd or session.cwd or ""
    git = mapping(meta.get("git"))
    session.branch = string(git.get("branch")) or session.branch
    session.repository = repositories.named_in(session.cwd or "", string(git.get("repository_url")))


def _turn_context(thread: ThreadState, context: Json) -> None:
    log = thread.log
    thread.calls.policy().turn_context(log, context)
    turn = thread.turns.item
    if turn and thread.turns.is_open() and log.session.model not in (None, turn.name):
        log.update(turn).name = log.session.model or ""


def _settings_applied(thread: ThreadState, event: Notice) -> None:
    log, settings = thread.log, mapping(event.thread_settings)
    if log.inherited:
        return
    log.session.cwd = string(settings.get("cwd")) or log.session.cwd
    thread.turns.speed = string(settings.get("service_tier")).removeprefix("default")
    if mapping(settings.get("collaboration_mode")).get("mode") not in (None, "plan"):
        log.session.turn.proposed_plan = None


def _turn_started(thread: ThreadState, event: TurnEvent) -> None:
    turn_id = event.turn_id or ""
    thread.calls.end_turn(thread.log)
    thread.window.close(thread.log, None)
    thread.lineage.turn_started(thread.log, turn_id)
    thread.turns.begin(thread.log, turn_id)
    thread.has_message_events = True
    thread.pending_prompt = ""
    thread.counter.ahead = 0
    context = thread.log.session.context
    context.size = event.model_context_window or context.size
    conversation.count_waiting_goal(thread)


def _turn_ended(thread: ThreadState, event: TurnEvent) -> None:
    log = thread.log
    if not thread.turns.accepts_ending(event.turn_id or ""):
        return
    error = string(mapping(event.error).get("message")) or string(event.error)
    outcome = _turn_outcome(thread, event)
    says_no_reply = event.last_agent_message is not UNSET and not event.last_agent_message
    if outcome == "completed" and says_no_reply and thread.turns.went_unanswered:
        # Some versions log a failed request to the model in no other way.
        outcome, error = "error", _NO_ANSWER
    thread.calls.timer.end_turn(log, is_completed=outcome == "completed" and thread.turns.worked)
    thread.calls.end_turn(log)
    thread.window.close(log, "manual" if outcome == "completed" else None)
    thread.turns.end(log, outcome, error or thread.turns.error)
    if log.session.lineage.role == "reviewer":
        review.verdict(log, string(event.last_agent_message), thread.under_review)


def _turn_outcome(thread: ThreadState, event: TurnEvent) -> TurnOutcome:
    if event.error:
        return "error"
    if event.type == "turn_aborted":
        return "interrupted"
    return "error" if thread.turns.error else "completed"


def _error(thread: ThreadState, event: Notice) -> None:
    thread.turns.error = string(event.message)


def _call(thread: ThreadState, item: ModelCall) -> None:
    conversation.model_output(thread, "tool_calls")
    tool, argument = messages.tool_and_argument(item)
    call_id = item.call_id or item.id or ""
    thread.calls.call(thread.log, call_id, tool, argument)
    if tool in ("web_search", "image_generation"):  # These run on the server, and get no output.
        thread.calls.output(thread.log, call_id, "")
    thread.log.session.turn.doing = None


def _output(thread: ThreadState, item: CallOutput) -> None:
    log = thread.log
    thread.calls.output(log, item.call_id or "", item.output)
    thread.window.after_tool_output = True
    if not log.inherited:
        log.session.turn.worked_at = log.at


def _item_completed(thread: ThreadState, event: Completion) -> None:
    item = event.item or CompletedItem()
    kind = item.kind
    if kind in ("CommandExecution", "FileChange"):
        thread.calls.reported(thread.log, execution(item, event, thread.calls.policy()))
    elif kind == "AgentMessage":
        conversation.reply_event(thread, item)
    elif kind == "UserMessage":
        conversation.user_event(thread, item)
    elif kind == "ContextCompaction":
        thread.window.compaction_event(thread.log, event)
    elif kind == "SubAgentActivity":
        _subagent(thread, item)
    elif kind == "Plan":
        conversation.plan(thread, item)
    elif kind in ("McpToolCall", "DynamicToolCall"):
        _tool_ended(thread, item)
    elif kind == "ExitedReviewMode":
        conversation.code_review(thread, item)
    elif kind not in ignored_types.ITEMS:
        thread.log.unknown_type("item_completed", kind)


def _execution_event(thread: ThreadState, event: ReportEvent) -> None:
    thread.calls.reported(thread.log, execution(event, event, thread.calls.policy()))


def _tool_ended(thread: ThreadState, report: Report) -> None:
    thread.calls.reported(thread.log, tool_execution(report))


def _subagent(thread: ThreadState, activity: Report) -> None:
    call = thread.calls.open.get(activity.id or activity.event_id)
    item = call.steps[0].item if call and call.steps else None
    if item:
        item.detail.agent_id = string(activity.agent_thread_id)
        thread.log.update(item)


def _review_answered(thread: ThreadState, event: Notice) -> None:
    if event.guardian:
        thread.calls.reviewed(thread.log)


def _rolled_back(thread: ThreadState, event: Notice) -> None:
    thread.log.add(Rewind(event.num_turns))
    thread.window.is_complete = False
    thread.log.session.open_questions = []
    thread.log.session.turn.proposed_plan = None


def _compacted(thread: ThreadState, payload: Json) -> None:
    thread.window.compacted(thread.log, payload, thread.turns)


def _world_state(thread: ThreadState, payload: Json) -> None:
    thread.calls.policy().world_state(mapping(payload.get("state")))


def _ignore(thread: ThreadState, payload: object) -> None:
    pass


_CALLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "tool_search_call",
    "web_search_call",
    "image_generation_call",
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_RECORDS: dict[str, Callable[[ThreadState, Json], None]] = {
    "session_meta": _header,
    "turn_context": _turn_context,
    "world_state": _world_state,
    "compacted": _compacted,
    **dict.fromkeys(ignored_types.RECORDS, _ignore),
}
_Handler = Callable[[ThreadState, Any], None]
_Family = dict[str, tuple[Shape, _Handler]]
_IGNORED: tuple[Shape, _Handler] = Payload, _ignore
_RESPONSE_ITEMS: _Family = {
    "message": (records.ModelMessage, conversation.message),
    "reasoning": (records.ModelReasoning, conversation.reasoning),
    "agent_message": (records.ModelMessage, conversation.agent_message),
    "additional_tools": (records.ModelTools, conversation.tool_descriptions),
    **dict.fromkeys(_CALLS, (ModelCall, _call)),
    **dict.fromkeys(_OUTPUTS, (CallOutput, _output)),
}
_EVENTS: _Family = {
    **dict.fromkeys(("task_started", "turn_started"), (TurnEvent, _turn_started)),
    **dict.fromkeys(("task_complete", "turn_complete", "turn_aborted"), (TurnEvent, _turn_ended)),
    **dict.fromkeys(("exec_command_end", "patch_apply_end"), (ReportEvent, _execution_event)),
    **dict.fromkeys(("entered_review_mode", "exited_review_mode"), (Payload, conversation.code_review)),
    **dict.fromkeys(("mcp_tool_call_end", "dynamic_tool_call_response"), (Report, _tool_ended)),
    "thread_goal_updated": (Notice, conversation.goal_updated),
    "thread_settings_applied": (Notice, _settings_applied),
    "item_completed": (Completion, _item_completed),
    "user_message": (records.Said, conversation.user_event),
    "agent_message": (records.Said, conversation.reply_event),
    "token_count": (records.TokenCount, accounting.token_count),
    "sub_agent_activity": (Report, _subagent),
    "raw_response_completed": (Notice, _review_answered),
    "thread_rolled_back": (Notice, _rolled_back),
    "thread_name_updated": (Notice, conversation.renamed),
    "error": (Notice, _error),
}
_FAMILIES = {
    "response_item": _RESPONSE_ITEMS | dict.fromkeys(ignored_types.RESPONSE_ITEMS, _IGNORED),
    "event_msg": _EVENTS | dict.fromkeys(ignored_types.EVENTS, _IGNORED),
}
#: By the type of the record, and then by that of its payload.
_SHAPES: dict[str, dict[str, Shape]] = {
    kind: {name: records.tagged(name, shape) for name, (shape, _) in family.items()}
    for kind, family in _FAMILIES.items()
} | {"token_usage_record": {"": records.ResponseUsage}}
_HANDLERS: dict[type, _Handler] = {
    _SHAPES[kind][name]: handle for kind, family in _FAMILIES.items() for name, (_, handle) in family.items()
} | {records.ResponseUsage: accounting.usage_record}
DECODER = records.decoder(
    {kind: [Json] for kind in _RECORDS} | {kind: list(shapes.values()) for kind, shapes in _SHAPES.items()}
)
