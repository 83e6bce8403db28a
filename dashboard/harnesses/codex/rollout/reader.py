"""Reads a rollout of any era, by the shape of its records."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from dashboard.events import Json, Session
from dashboard.harnesses.codex.rollout import accounting, conversation, messages, review, tokens
from dashboard.harnesses.codex.rollout.executions import execution
from dashboard.harnesses.codex.rollout.ignored_types import is_known
from dashboard.harnesses.codex.rollout.state import Thread
from dashboard.sources.discovery import LogFile
from dashboard.sources.reader import Log
from dashboard.sources.values import integer, mapping, string, timestamp

_THREAD_IN_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(slots=True)
class RolloutReader(Thread):
    @classmethod
    def start(cls, file: LogFile) -> RolloutReader:
        named = _THREAD_IN_NAME.search(file.key)
        return cls(Log(Session(named[0] if named else file.key.removesuffix(".jsonl"))))

    def summary(self) -> Session | None:
        log = self.log
        if not self.lineage.identified and not log.count:
            return None
        if self.ledger.limits:
            log.session.limits, self.ledger.limits = tokens.limits(self.ledger.limits, log.session.limits_at), {}
        session = replace(log.session)
        if not log.inherited:
            self.calls.describe(session)
        return session

    def read(self, record: Json) -> None:
        log, kind, payload = self.log, record.get("type"), record.get("payload")
        if type(payload) is not dict or type(kind) is not str:
            _flat(self, string(kind), record)
            return
        log.stamp(record.get("timestamp"))
        if log.inherited and kind != "session_meta":
            self.lineage.copied_record(log, record.get("ordinal"))
            if not log.inherited:
                self.calls.end_turn(log)
        inner = string(payload.get("type")) if kind == "response_item" or kind == "event_msg" else ""
        if handle := _HANDLERS.get((kind, inner)):
            handle(self, payload)
        elif not is_known(kind, inner):
            log.unknown_type(*filter(None, (kind or "?", inner)))


def _flat(thread: Thread, kind: str, record: Json) -> None:
    """The first era: a bare header, then bare items."""
    if not kind and "id" in record:
        thread.log.stamp(record.get("timestamp"))
        _header(thread, record)
    elif handle := _HANDLERS.get(("response_item", kind)):
        handle(thread, record)
        conversation.count_unechoed(thread)
    elif "payload" in record or (not kind and "record_type" not in record):
        thread.log.skip("damaged")
    elif kind and not is_known("response_item", kind):
        thread.log.unknown_type(kind)


def _header(thread: Thread, meta: Json) -> None:
    log, session = thread.log, thread.log.session
    if thread.lineage.header(log, meta):
        session.started_at = timestamp(meta.get("timestamp")) or session.started_at
        session.version = string(meta.get("cli_version")) or None
        thread.window.complete = session.base_id is None
        if instructions := messages.base_instructions(meta):
            log.add("instruction", "", "base instructions", size=len(instructions.encode())).inherited = False
    elif meta.get("id") != session.id:
        return
    thread.calls.policy.cwd = string(meta.get("cwd")) or thread.calls.policy.cwd
    session.cwd = string(meta.get("cwd")) or session.cwd
    session.branch = string(mapping(meta.get("git")).get("branch")) or session.branch


def _turn_context(thread: Thread, context: Json) -> None:
    log = thread.log
    thread.calls.policy.turn_context(log, context)
    log.session.cwd = log.session.cwd or thread.calls.policy.cwd or None
    if (turn := thread.turns.item) and thread.turns.is_open and log.session.model not in (None, turn.name):
        log.update(turn).name = log.session.model or ""


def _turn_started(thread: Thread, event: Json) -> None:
    turn_id = string(event.get("turn_id"))
    thread.calls.end_turn(thread.log)
    thread.window.close(thread.log, None)
    thread.lineage.turn_started(thread.log, turn_id)
    thread.turns.begin(thread.log, turn_id)
    thread.echoes, thread.unechoed, thread.ledger.ahead = True, "", 0
    thread.log.session.context_window = integer(event.get("model_context_window")) or thread.log.session.context_window


def _turn_ended(thread: Thread, event: Json) -> None:
    log = thread.log
    if not thread.turns.ends(string(event.get("turn_id"))):
        return
    error = string(mapping(event.get("error")).get("message")) or string(event.get("error"))
    failed = bool(event.get("error")) or (thread.turns.error != "" and event.get("type") != "turn_aborted")
    outcome = "error" if failed else "interrupted" if event.get("type") == "turn_aborted" else "completed"
    thread.calls.end_turn(log)
    thread.window.close(log, "manual" if outcome == "completed" else None)
    thread.turns.end(log, outcome, error or thread.turns.error)
    if log.session.role == "reviewer":
        review.verdict(log, string(event.get("last_agent_message")), thread.under_review)


def _error(thread: Thread, event: Json) -> None:
    thread.turns.error = string(event.get("message"))


def _call(thread: Thread, item: Json) -> None:
    conversation.model_output(thread, "tool_calls")
    tool, argument = messages.tool_and_argument(item)
    call_id = string(item.get("call_id") or item.get("id"))
    thread.calls.call(thread.log, call_id, tool, argument)
    if tool in ("web_search", "image_generation"):  # These run on the server, and get no output.
        thread.calls.output(thread.log, call_id, "")
    thread.log.session.doing = None


def _output(thread: Thread, item: Json) -> None:
    log = thread.log
    thread.calls.output(log, string(item.get("call_id")), item.get("output"))
    thread.window.after_output = True
    if not log.inherited:
        log.session.worked_at = log.at


def _item_completed(thread: Thread, event: Json) -> None:
    item = mapping(event.get("item"))
    kind = string(item.get("type"))
    if kind in ("CommandExecution", "FileChange"):
        thread.calls.reported(thread.log, execution(item, event, thread.calls.policy))
    elif kind == "AgentMessage":
        if not item.get("questions"):
            conversation.reply_event(thread, item)
    elif kind == "UserMessage":
        conversation.user_event(thread, item)
    elif kind == "ContextCompaction":
        thread.window.echoed(thread.log, event)
    elif kind == "SubAgentActivity":
        _subagent(thread, item)
    elif kind == "Plan":
        conversation.reply(thread, string(item.get("text")), final=False)
    elif not is_known("item", kind):
        thread.log.unknown_type("item_completed", kind)


def _execution_event(thread: Thread, event: Json) -> None:
    thread.calls.reported(thread.log, execution(event, event, thread.calls.policy))


def _subagent(thread: Thread, activity: Json) -> None:
    call = thread.calls.open.get(string(activity.get("id") or activity.get("event_id")))
    if call and call.steps and (item := call.steps[0].item):
        thread.log.update(item).data["thread"] = string(activity.get("agent_thread_id"))


def _review_answered(thread: Thread, event: Json) -> None:
    if event.get("guardian"):
        thread.calls.reviewed(thread.log)


def _rolled_back(thread: Thread, event: Json) -> None:
    thread.log.add("rewind", turns=integer(event.get("num_turns")) or 0)
    thread.window.complete = False


def _compacted(thread: Thread, payload: Json) -> None:
    thread.window.compacted(thread.log, payload, thread.turns)


def _world_state(thread: Thread, payload: Json) -> None:
    thread.calls.policy.world_state(mapping(payload.get("state")))


_CALLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "tool_search_call",
    "web_search_call",
    "image_generation_call",
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_HANDLERS: dict[tuple[str, str], Callable[[Thread, Json], None]] = {
    ("session_meta", ""): _header,
    ("turn_context", ""): _turn_context,
    ("world_state", ""): _world_state,
    ("compacted", ""): _compacted,
    ("token_usage_record", ""): accounting.usage_record,
    ("response_item", "message"): conversation.message,
    ("response_item", "reasoning"): conversation.reasoning,
    ("response_item", "agent_message"): conversation.agent_message,
    ("response_item", "additional_tools"): conversation.tool_descriptions,
    **{("response_item", kind): _call for kind in _CALLS},
    **{("response_item", kind): _output for kind in _OUTPUTS},
    **{("event_msg", kind): _turn_started for kind in ("task_started", "turn_started")},
    **{("event_msg", kind): _turn_ended for kind in ("task_complete", "turn_complete", "turn_aborted")},
    **{("event_msg", kind): _execution_event for kind in ("exec_command_end", "patch_apply_end")},
    **{("event_msg", kind): conversation.code_review for kind in ("entered_review_mode", "exited_review_mode")},
    ("event_msg", "item_completed"): _item_completed,
    ("event_msg", "user_message"): conversation.user_event,
    ("event_msg", "agent_message"): conversation.reply_event,
    ("event_msg", "token_count"): accounting.token_count,
    ("event_msg", "sub_agent_activity"): _subagent,
    ("event_msg", "raw_response_completed"): _review_answered,
    ("event_msg", "thread_rolled_back"): _rolled_back,
    ("event_msg", "thread_name_updated"): conversation.renamed,
    ("event_msg", "error"): _error,
}
