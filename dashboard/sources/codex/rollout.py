"""Reads a rollout of any era, by the shape of its records."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from dashboard import text
from dashboard.events import Json, Session
from dashboard.sources.codex import messages, review, tokens
from dashboard.sources.codex.calls import Calls, hook_trace
from dashboard.sources.codex.compaction import Window
from dashboard.sources.codex.executions import execution
from dashboard.sources.codex.lineage import Lineage
from dashboard.sources.codex.outputs import Refusal
from dashboard.sources.codex.turns import Turns
from dashboard.sources.codex.vocabulary import is_known
from dashboard.sources.discovery import LogFile
from dashboard.sources.reader import Log
from dashboard.sources.values import integer, mapping, string, strings, timestamp

#: Longer prompts and replies are cut in the index.
INDEXED_TEXT = 1_000_000
_THREAD_IN_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NETWORK_RULE = re.compile(r"(\w+) network rule saved in execpolicy[^:]*: (\S+)")


@dataclass(slots=True)
class RolloutReader:
    log: Log
    lineage: Lineage = field(default_factory=Lineage)
    turns: Turns = field(default_factory=Turns)
    calls: Calls = field(default_factory=Calls)
    window: Window = field(default_factory=Window)
    ledger: tokens.Ledger = field(default_factory=tokens.Ledger)
    #: Whether the file repeats prompts and replies as events. Those are then used, as only they tell what was typed.
    echoes: bool = False
    #: A user message that counts as a prompt unless its event follows.
    unechoed: str = ""
    model_answered: bool = False
    #: What a reviewer thread is being asked about.
    under_review: str = ""

    @classmethod
    def start(cls, file: LogFile) -> RolloutReader:
        named = _THREAD_IN_NAME.search(file.key)
        return cls(Log(Session(named[0] if named else file.key.removesuffix(".jsonl"))))

    def summary(self) -> Session | None:
        log = self.log
        if not self.lineage.identified and not log.count:
            return None
        session = replace(log.session, limits=tokens.limits(self.ledger.limits, log.session.limits_at))
        if not log.inherited:
            self.calls.describe(session)
        return session

    def read(self, record: Json) -> None:
        log, kind, payload = self.log, record.get("type"), record.get("payload")
        if type(payload) is not dict or type(kind) is not str:
            self._flat(string(kind), record)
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

    def _flat(self, kind: str, record: Json) -> None:
        """The first era: a bare header, then bare items."""
        if not kind and "id" in record:
            self.log.stamp(record.get("timestamp"))
            self._header(record)
        elif handle := _HANDLERS.get(("response_item", kind)):
            handle(self, record)
            self._count_unechoed()
        elif "payload" in record or (not kind and "record_type" not in record):
            self.log.skip("damaged")
        elif kind and not is_known("response_item", kind):
            self.log.unknown_type(kind)

    def _header(self, meta: Json) -> None:
        log, session = self.log, self.log.session
        if self.lineage.header(log, meta):
            session.started_at = timestamp(meta.get("timestamp")) or session.started_at
            session.version = string(meta.get("cli_version")) or None
            self.window.complete = session.base_id is None
            if instructions := messages.base_instructions(meta):
                log.add("instruction", "", "base instructions", size=len(instructions.encode())).inherited = False
        elif meta.get("id") != session.id:
            return
        self.calls.policy.cwd = string(meta.get("cwd")) or self.calls.policy.cwd
        session.cwd = string(meta.get("cwd")) or session.cwd
        session.branch = string(mapping(meta.get("git")).get("branch")) or session.branch

    def _turn_context(self, context: Json) -> None:
        log = self.log
        self.calls.policy.turn_context(log, context)
        log.session.cwd = log.session.cwd or self.calls.policy.cwd or None
        if (turn := self.turns.item) and self.turns.is_open and log.session.model not in (None, turn.name):
            log.update(turn).name = log.session.model or ""

    def _turn_started(self, event: Json) -> None:
        turn_id = string(event.get("turn_id"))
        self.calls.end_turn(self.log)
        self.window.close(self.log, None)
        self.lineage.turn_started(self.log, turn_id)
        self.turns.begin(self.log, turn_id)
        self.echoes, self.unechoed, self.ledger.ahead = True, "", 0
        self.log.session.context_window = integer(event.get("model_context_window")) or self.log.session.context_window

    def _turn_ended(self, event: Json) -> None:
        log = self.log
        if not self.turns.ends(string(event.get("turn_id"))):
            return
        error = string(mapping(event.get("error")).get("message")) or string(event.get("error"))
        failed = bool(event.get("error")) or (self.turns.error != "" and event.get("type") != "turn_aborted")
        outcome = "error" if failed else "interrupted" if event.get("type") == "turn_aborted" else "completed"
        self.calls.end_turn(log)
        self.window.close(log, "manual" if outcome == "completed" else None)
        self.turns.end(log, outcome, error or self.turns.error)
        if log.session.role == "reviewer":
            review.verdict(log, string(event.get("last_agent_message")), self.under_review)

    def _error(self, event: Json) -> None:
        self.turns.error = string(event.get("message"))

    def _message(self, item: Json) -> None:
        role = item.get("role")
        # Sub-agents copy their parent's messages without the events.
        if role == "assistant":
            if not self.echoes or self.log.inherited:
                self._reply(messages.joined(item.get("content")))
            return
        parts = messages.parts(item.get("content"))
        kinds = strings(mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
        for position, part in enumerate(parts):
            if role != "user" or messages.is_injected(part):
                self._injected(part, position, kinds[position] if position < len(kinds) else "")
        if role == "user" and (self.log.inherited or not self.echoes) and (typed := messages.prompt(parts)):
            if self.log.inherited:
                self._prompt(typed)
            else:
                self.unechoed = typed

    def _injected(self, part: str, position: int, kind: str) -> None:
        log = self.log
        if name := messages.hcom_name(part):
            log.session.hcom_name = log.session.hcom_name if log.inherited else name
        if part.startswith("<hook_prompt"):
            for event, reason in messages.hook_prompts(part):
                hook_trace(log, event, reason)
        elif part.startswith("<hcom>"):
            for number, sender, words in messages.hcom_messages(part):
                log.add("message", text.clip(words, INDEXED_TEXT), sender, hcom_id=number)
        elif part.startswith("Approved command prefix saved"):
            self.calls.rules_saved(log, messages.saved_prefixes(part))
        elif saved := _NETWORK_RULE.match(part):
            outcome = "allowed" if saved[1] == "Allowed" else "denied"
            self.calls.escalations.network(log, saved[2], saved[2], outcome, Refusal("user", "network rule saved"))
        elif part and not part.startswith(messages.NOT_INSTRUCTIONS):
            if part.startswith("<environment_context>"):
                self.calls.policy.environment(log, part)
            log.add("instruction", "", messages.instruction_name(part, kind), size=len(part.encode()), part=position)

    def _user_event(self, event: Json) -> None:
        self.echoes, self.unechoed = True, ""
        if self.log.inherited:
            return
        parts = messages.parts(event.get("message", event.get("content")))
        if self.log.session.role == "reviewer":
            self.under_review = review.subject(self.log, "".join(parts))
        elif typed := messages.prompt(parts) or ("[image]" if event.get("images") or event.get("local_images") else ""):
            self._prompt(typed)
        elif not self.turns.is_open:
            self.turns.begin(self.log, None)

    def _count_unechoed(self) -> None:
        if self.unechoed:
            typed, self.unechoed = self.unechoed, ""
            self._prompt(typed)

    def _prompt(self, typed: str) -> None:
        log, session, turns = self.log, self.log.session, self.turns
        self.window.note(log, "prompts", turns)
        if not (turns.is_open and turns.marked):
            self.calls.end_turn(log)
            turns.begin(log, None)
        turns.prompted = True
        typed = text.clip(typed, INDEXED_TEXT)
        if log.inherited:
            log.add("prompt", typed)
            return
        session.title = session.title or text.one_line(typed, 200)
        if session.role == "main":
            log.add("prompt", typed)
            session.prompts += 1
        else:
            log.add("message", typed, "parent")

    def _model_output(self, group: str | None) -> None:
        log = self.log
        self._count_unechoed()
        self.turns.work(log)
        if group:
            self.window.note(log, group, self.turns)
        if not log.inherited:
            self.model_answered, log.session.worked_at = True, log.at

    def _reply_event(self, event: Json) -> None:
        reply = messages.joined(event.get("message", event.get("content")))
        is_notice = self.window.latest is not None and reply == "Compact task completed"
        if not self.log.inherited and not is_notice:
            self._count_unechoed()
            self.echoes = True
            self._reply(reply, final=event.get("phase") != "commentary")

    def _reply(self, reply: str, *, final: bool = True) -> None:
        log = self.log
        self._model_output("replies" if reply else None)
        if reply and log.session.role != "reviewer":
            log.add("reply", text.clip(reply, INDEXED_TEXT))
            if not log.inherited:
                log.session.last_reply = reply[:400]
        if final and not self.turns.marked:
            self.turns.end(log, "completed")

    def _reasoning(self, item: Json) -> None:
        # Versions that log a response's items late put its reasoning after its reply.
        if self.turns.is_open or self.unechoed:
            self._model_output(None)
        if (summary := item.get("summary")) and (thought := messages.joined(summary)):
            heading = text.clip(thought.lstrip().partition("\n")[0].strip("* "), 200)
            self.log.add("reasoning", heading)
            self.log.session.doing = heading

    def _call(self, item: Json) -> None:
        self._model_output("tool_calls")
        tool, argument = messages.tool_and_argument(item)
        call_id = string(item.get("call_id") or item.get("id"))
        self.calls.call(self.log, call_id, tool, argument)
        if tool in ("web_search", "image_generation"):  # These run on the server, and get no output.
            self.calls.output(self.log, call_id, "")
        self.log.session.doing = None

    def _output(self, item: Json) -> None:
        log = self.log
        self.calls.output(log, string(item.get("call_id")), item.get("output"))
        self.window.after_output = True
        if not log.inherited:
            log.session.worked_at = log.at

    def _agent_message(self, item: Json) -> None:
        """A message between a parent and its sub-agent."""
        words = messages.joined(item.get("content")).partition("Payload:\n")
        self.log.add(
            "message", text.clip(words[2] or ("" if words[1] else words[0]), INDEXED_TEXT), string(item.get("author"))
        )
        self.turns.prompted = True

    def _item_completed(self, event: Json) -> None:
        item = mapping(event.get("item"))
        kind = string(item.get("type"))
        if kind in ("CommandExecution", "FileChange"):
            self.calls.reported(self.log, execution(item, event, self.calls.policy))
        elif kind == "AgentMessage":
            if not item.get("questions"):
                self._reply_event(item)
        elif kind == "UserMessage":
            self._user_event(item)
        elif kind == "ContextCompaction":
            self.window.echoed(self.log, event)
        elif kind == "SubAgentActivity":
            self._subagent(item)
        elif kind == "Plan":
            self._reply(string(item.get("text")), final=False)
        elif not is_known("item", kind):
            self.log.unknown_type("item_completed", kind)

    def _execution_event(self, event: Json) -> None:
        self.calls.reported(self.log, execution(event, event, self.calls.policy))

    def _subagent(self, activity: Json) -> None:
        call = self.calls.open.get(string(activity.get("id") or activity.get("event_id")))
        if call and call.steps and (item := call.steps[0].item):
            self.log.update(item).data["thread"] = string(activity.get("agent_thread_id"))

    def _token_count(self, event: Json) -> None:
        log, session = self.log, self.log.session
        limits, info = mapping(event.get("rate_limits")), mapping(event.get("info"))
        if (limits.get("primary") or limits.get("secondary") or "primary_used_percent" in limits) and not log.inherited:
            self.ledger.limits, session.limits_at = limits, log.at
        if not info:
            return
        if (window := info.get("model_context_window")) != session.context_window:
            session.context_window = integer(window) or session.context_window
        total, last = tokens.usage(info.get("total_token_usage")), tokens.usage(info.get("last_token_usage"))
        if last[0]:
            self.window.measured(log, tokens.spent(last), estimate=False)
        elif size := integer(mapping(info.get("last_token_usage")).get("total_tokens")):
            self.window.measured(log, size, estimate=True)
        continues = bool(session.base_id or session.forked_from or session.parent_id)
        added = self.ledger.count(total, last, continues=continues, model_answered=self.model_answered or total == last)
        if added and not log.inherited:
            self.turns.bill(log, added)

    def _usage_record(self, record: Json) -> None:
        log = self.log
        self.calls.reports_commands = True
        copied = log.inherited or record.get("thread_id") not in (None, log.session.id)
        if (used := self.ledger.record(record)) and not copied:
            self.turns.bill(log, used)
            self.window.measured(log, tokens.spent(used), estimate=False)

    def _review_answered(self, event: Json) -> None:
        if event.get("guardian"):
            self.calls.reviewed(self.log)

    def _rolled_back(self, event: Json) -> None:
        self.log.add("rewind", turns=integer(event.get("num_turns")) or 0)
        self.window.complete = False

    def _compacted(self, payload: Json) -> None:
        self.window.compacted(self.log, payload, self.turns)

    def _world_state(self, payload: Json) -> None:
        self.calls.policy.world_state(mapping(payload.get("state")))

    def _renamed(self, event: Json) -> None:
        self.log.session.title = text.one_line(string(event.get("thread_name")), 200) or self.log.session.title

    def _tools(self, item: Json) -> None:
        if item.get("tools"):
            self.log.add("instruction", "", "tool descriptions", size=len(messages.tool_descriptions(item).encode()))


_CALLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "tool_search_call",
    "web_search_call",
    "image_generation_call",
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_HANDLERS: dict[tuple[str, str], Callable[[RolloutReader, Json], None]] = {
    ("session_meta", ""): RolloutReader._header,
    ("turn_context", ""): RolloutReader._turn_context,
    ("world_state", ""): RolloutReader._world_state,
    ("compacted", ""): RolloutReader._compacted,
    ("token_usage_record", ""): RolloutReader._usage_record,
    ("response_item", "message"): RolloutReader._message,
    ("response_item", "reasoning"): RolloutReader._reasoning,
    ("response_item", "agent_message"): RolloutReader._agent_message,
    ("response_item", "additional_tools"): RolloutReader._tools,
    **{("response_item", kind): RolloutReader._call for kind in _CALLS},
    **{("response_item", kind): RolloutReader._output for kind in _OUTPUTS},
    **{("event_msg", kind): RolloutReader._turn_started for kind in ("task_started", "turn_started")},
    **{("event_msg", kind): RolloutReader._turn_ended for kind in ("task_complete", "turn_complete", "turn_aborted")},
    **{("event_msg", kind): RolloutReader._execution_event for kind in ("exec_command_end", "patch_apply_end")},
    ("event_msg", "item_completed"): RolloutReader._item_completed,
    ("event_msg", "user_message"): RolloutReader._user_event,
    ("event_msg", "agent_message"): RolloutReader._reply_event,
    ("event_msg", "token_count"): RolloutReader._token_count,
    ("event_msg", "sub_agent_activity"): RolloutReader._subagent,
    ("event_msg", "raw_response_completed"): RolloutReader._review_answered,
    ("event_msg", "thread_rolled_back"): RolloutReader._rolled_back,
    ("event_msg", "thread_name_updated"): RolloutReader._renamed,
    ("event_msg", "error"): RolloutReader._error,
}
