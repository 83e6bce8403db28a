"""Reads the mirror of one session."""

from __future__ import annotations

import os
from collections.abc import Callable

from msgspec import Struct, field, structs

from dashboard import text
from dashboard.harnesses.opencode.calls import CallTracker
from dashboard.model.items import (
    Command,
    Compaction,
    Item,
    Message,
    Prompt,
    Reasoning,
    Reply,
    Title,
    Turn,
    TurnOutcome,
)  # fmt: skip
from dashboard.model.session import LastTurn, Session, Transcript
from dashboard.model.tokens import Tokens, Usage
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, number, string

_INDEXED_TEXT, _INDEXED_SUMMARY = 1_000_000, 32_000
_PLACEHOLDERS = ("New session - ", "Child session - ")
#: Within a turn, the next step begins this soon after the last.
_NEXT_STEP_SECONDS = 2
_OUTCOMES: dict[object, TurnOutcome] = {
    "completed": "completed", "succeeded": "completed", "interrupted": "interrupted", "error": "error",
    "failed": "error", "unfinished": "unfinished",
}  # fmt: skip


class MirrorReader(Struct, gc=False):
    log: Log
    calls: CallTracker = field(default_factory=CallTracker)
    #: The open turn, or the last one.
    turn: Item[Turn] | None = None
    is_in_step: bool = False
    stepped_at: float = 0
    #: When a prompt came that no step has answered yet, if it joined a turn.
    joined_at: float | None = None
    compaction: Item[Compaction] | None = None
    #: Whether the turn is nothing but a compaction.
    is_only_compacting: bool = False
    title: str = ""
    stored_title: str = ""

    @classmethod
    def start(cls, path: str) -> MirrorReader:
        session_id = os.path.basename(path).removesuffix(".jsonl")
        return cls(Log(Session(session_id, "opencode", transcript=Transcript(session_id))))

    def summary(self) -> Session | None:
        if not self.log.item_count:
            return None
        session = structs.replace(self.log.session, turn=structs.replace(self.log.session.turn))
        if not self.log.inherited:
            self.calls.describe(session)
        return session

    def read(self, record: Json) -> None:
        log, handle = self.log, _RECORDS.get(string(record.get("type")))
        if handle is None:
            return
        if at := number(record.get("at")):
            log.inherited = "is_copy" in record
            if log.inherited:
                log.at = at / 1000
            else:
                log.set_time(at / 1000)
        handle(self, record)
        if self.title != self.stored_title and log.item_count:
            self.stored_title = self.title
            log.add(Title(), self.title).inherited = False

    def _session(self, record: Json) -> None:
        log, session = self.log, self.log.session
        if session.started_at is None:
            log.set_time((number(record.get("created_at")) or 0) / 1000)
        session.cwd, session.version = string(record.get("folder")) or None, string(record.get("version")) or None
        session.lineage.forked_from = string(record.get("forked_from")) or None
        title = text.one_line(string(record.get("title")), 200)
        if parent_id := string(record.get("parent_id")):
            session.lineage.role, session.lineage.parent_id = "subagent", parent_id
            title = session.lineage.nickname = title.partition(" (@")[0]
        self.title = self.title if title.startswith(_PLACEHOLDERS) else title or self.title
        self.calls.is_headless = record.get("is_headless") is True
        if session.transcript:
            session.transcript.archived = record.get("is_archived") is True

    # Turns

    @property
    def _is_in_turn(self) -> bool:
        return self.turn is not None and self.turn.outcome is None and self.turn.inherited == self.log.inherited

    def _begin(self, at: float) -> None:
        log = self.log
        self._end("unfinished")
        self.turn = log.add(Turn(), name=log.session.model or "")
        self.turn.at, self.is_only_compacting, self.joined_at = at, False, None
        if not log.inherited:
            log.session.counts.turns += 1
            log.session.turn = LastTurn("unfinished", marked=True, started_at=at, worked_at=log.at)

    def _end(self, outcome: TurnOutcome, error: str = "") -> None:
        log, turn = self.log, self.turn
        self.calls.abandon(log)
        self.is_in_step = False
        if turn is None or turn.outcome:
            return
        log.update(turn).outcome = outcome
        if outcome == "unfinished":
            return
        turn.duration_ms = max(0, round((log.at - turn.at) * 1000))
        turn.text = text.clip(error, 1000) if outcome == "error" else ""
        if not turn.inherited:
            last = log.session.turn
            last.outcome, last.ended_at, last.error = outcome, log.at, turn.text or None
            log.session.counts.errors += outcome == "error"

    def _goes_on(self) -> bool:
        """Whether work that comes now belongs to the last turn. If that seemed to be complete, it is opened again."""
        log, turn = self.log, self.turn
        if turn is None or turn.inherited != log.inherited or log.at > self.stepped_at + _NEXT_STEP_SECONDS:
            return False
        if turn.outcome == "completed":
            turn.outcome = turn.duration_ms = None
            log.update(turn)
            if not log.inherited:
                log.session.turn.outcome, log.session.turn.ended_at = "unfinished", None
        return turn.outcome is None

    def _work(self) -> None:
        if not self.log.inherited:
            self.log.session.turn.worked_at = max(self.log.at, self.log.session.turn.worked_at or 0)

    def _prompt(self, record: Json) -> None:
        log, session, typed = self.log, self.log.session, text.clip(string(record.get("text")), _INDEXED_TEXT)
        # One that is typed during a turn is stored at once, and so can be older than the step before it.
        if (self._is_in_turn and self.is_in_step) or (
            (self._is_in_turn or log.at < self.stepped_at) and self._goes_on()
        ):
            self.joined_at = log.at
        else:
            self._begin(log.at)
        self._work()
        if session.lineage.role == "subagent":
            log.add(Message(), typed, Message.FROM_PARENT)
        else:
            log.add(Prompt(), typed)
            session.counts.prompts += not log.inherited
        if not log.inherited:
            session.title = session.title or text.one_line(typed, 200)

    def _step(self, record: Json) -> None:
        log = self.log
        if not self._is_in_turn and not self._goes_on():
            self._begin(max(self.joined_at or log.at, self.stepped_at))
        self.is_in_step, self.joined_at, self.is_only_compacting = True, None, False
        self._note_model(record)
        self._work()
        log.session.tokens = log.session.tokens or Tokens()

    def _note_model(self, record: Json) -> None:
        if model := string(record.get("model")):
            self.log.session.model = model
            if self.turn and self.turn.name != model:
                self.log.update(self.turn).name = model

    def _done(self, record: Json) -> None:
        log, tokens = self.log, self._spend(record)
        if tokens.total:
            log.session.context.used = tokens.total
            if self.compaction:
                log.update(self.compaction).detail.tokens_after = tokens.input
                self.compaction = None
        self.calls.abandon(log)
        self.is_in_step, self.stepped_at = False, log.at
        if outcome := _OUTCOMES.get(record.get("outcome")):
            self._end(outcome, string(record.get("error")))

    def _idle(self, record: Json) -> None:
        self._end(_OUTCOMES.get(string(record.get("outcome")), "completed"), string(record.get("error")))

    def _spend(self, record: Json) -> Tokens:
        log, tokens = self.log, _tokens(mapping(record.get("tokens")))
        if tokens.total and not log.inherited:
            log.spend(Usage(log.at, log.session.model or "", tokens, tokens.input))
            if self.turn:
                log.update(self.turn).detail.total_tokens += tokens.total
        return tokens

    # What is said

    def _text(self, record: Json) -> None:
        log, said = self.log, string(record.get("text")).strip()
        log.add(Reply(), text.clip(said, _INDEXED_TEXT))
        self._work()
        if not log.inherited:
            log.session.turn.note_reply(said)

    def _reasoning(self, record: Json) -> None:
        self.log.add(Reasoning(), text.clip(string(record.get("text")).strip().partition("\n")[0].strip("* "), 200))

    def _call(self, record: Json) -> None:
        self.calls.call(self.log, record)
        self._work()

    def _result(self, record: Json) -> None:
        self.calls.result(self.log, record)
        self._work()

    def _own_command(self, record: Json) -> None:
        item = self.log.add(Command(by_user=True), text.clip(string(record.get("command")), _INDEXED_SUMMARY), "bash")
        item.outcome, item.result_offset = "ran", self.log.offset

    def _compacting(self, record: Json) -> None:
        log, is_auto = self.log, record.get("is_auto") is True
        if not self._is_in_turn and not (is_auto and self._goes_on()):
            self._begin(log.at)
            self.is_only_compacting = True
        self.compaction = log.add(Compaction("auto" if is_auto else "manual", log.session.context.used))
        self._work()
        if not log.inherited:
            log.session.turn.doing = "compacting"
            log.session.counts.compactions += 1

    def _compacted(self, record: Json) -> None:
        log, error = self.log, string(record.get("error"))
        self._note_model(record)
        self._spend(record)
        if item := self.compaction:
            log.update(item).text = text.clip(string(record.get("summary")).strip(), _INDEXED_SUMMARY)
            item.duration_ms = round((log.at - item.at) * 1000) or None
        log.session.turn.doing, self.stepped_at = None, log.at
        if not error:
            log.session.context.used = None
        if error or self.is_only_compacting:
            self._end("error" if error else "completed", error)


def _tokens(logged: Json) -> Tokens:
    """`input` leaves out the cache. `output` includes the reasoning in some versions, and the total in all."""

    def count(value: object) -> int:
        return max(0, integer(value) or 0)

    cache, reasoning = mapping(logged.get("cache")), count(logged.get("reasoning"))
    read, written = count(cache.get("read")), count(cache.get("write"))
    sent, total = count(logged.get("input")) + read + written, count(logged.get("total"))
    return Tokens(
        sent, read, written, total - sent if total > sent else count(logged.get("output")) + reasoning, reasoning
    )


_RECORDS: dict[str, Callable[[MirrorReader, Json], None]] = {
    "session": MirrorReader._session,
    "prompt": MirrorReader._prompt,
    "step": MirrorReader._step,
    "text": MirrorReader._text,
    "reasoning": MirrorReader._reasoning,
    "call": MirrorReader._call,
    "started": lambda reader, record: reader.calls.started(reader.log, record),
    "result": MirrorReader._result,
    "done": MirrorReader._done,
    "idle": MirrorReader._idle,
    "own_command": MirrorReader._own_command,
    "compacting": MirrorReader._compacting,
    "compacted": MirrorReader._compacted,
    "unknown": lambda reader, record: reader.log.unknown_side_type(string(record.get("kind"))),
}
