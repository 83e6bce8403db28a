"""Where the history that a fork copied ends.

`/branch` marks every copied record, and old versions leave the parent's id on the user's records. New ones mark only
the responses, so a prompt is taken for the session's own until its response shows that it was copied. A copy with no
mark still keeps the ids of its records. The index finds it by those, and has it read again.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import UNSET

from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.model.items import AnyItem, Item, Turn
from dashboard.model.session import Counts, LastTurn
from dashboard.sources import discovery, lines
from dashboard.sources.formats import LogFile
from dashboard.sources.reader import Landmark, Log
from dashboard.sources.values import mapping, sequence, string

#: A copy does not have this many items in a row with no response among them.
_MOST_UNDECIDED = 200


@dataclass(slots=True)
class ForkTracker:
    path: str
    #: Set once a response is known to be the session's own, after which every record is.
    copy_has_ended: bool = False
    #: Whether the user's latest record bore the id of the parent. Its responses then bear no mark.
    prompt_was_marked: bool = False
    #: Whether the record that is being read is marked as a copy.
    is_marked: bool = False
    #: The session that an unmarked copy was made from, and the offset of the last record that it also has.
    original_id: str = ""
    copied_until: int = -1
    #: Whether the next response is the first since a prompt.
    expects_landmark: bool = True
    #: The items since the last record that is known to be a copy, from the id of the first.
    undecided: dict[int, AnyItem] = field(default_factory=dict)
    first_undecided: int = 0

    @classmethod
    def start(cls, file: LogFile, *, is_subagent: bool) -> ForkTracker:
        tracker = cls(file.path, copy_has_ended=is_subagent)
        if file.original:
            tracker.original_id = os.path.basename(file.original).partition(".jsonl")[0]
            tracker.copied_until = _last_shared_offset(file.path, file.original)
        return tracker

    def note_landmark(self, log: Log, record: Record) -> None:
        """A copy starts at a prompt or at a compaction, so it shares one of these with its original."""
        kind = record.type
        if kind == "user":
            self.expects_landmark |= not _has_results(record)
            return
        if kind == "assistant" and self.expects_landmark and _is_response(record):
            self.expects_landmark = False
        elif kind != "system" or record.subtype != "compact_boundary":
            return
        if not self.is_marked and record.uuid:
            # This is the first session of the process that got the response. A copy keeps it.
            is_foreign = record.first_session_id not in (UNSET, log.session.id)
            log.landmarks.append(Landmark(record.uuid, log.at, is_foreign))

    def judge(self, log: Log, record: Record, turn: Item[Turn] | None) -> None:
        """Called before each record of the conversation is read, until the copy has ended."""
        kind = record.type
        is_response = kind == "assistant" and _is_response(record)
        parent_id = string(mapping(record.forked_from).get("sessionId"))
        if kind == "user":
            self.prompt_was_marked = self._bears_other_id(log, record)
            if self.prompt_was_marked:
                parent_id = record.session_id
        elif is_response and not parent_id and record.request_session_id != record.session_id:
            parent_id = record.request_session_id
        self.is_marked = self.prompt_was_marked or parent_id not in ("", log.session.id)
        if parent_id and parent_id != log.session.id:
            self._note_copy(log, parent_id, turn)
        elif log.offset <= self.copied_until:
            self._note_copy(log, self.original_id, turn)
        elif is_response and not self.prompt_was_marked:
            self.assume_own(log)
            self._end_copy()

    def assume_own(self, log: Log) -> None:
        if log.inherited:
            log.inherited = False
            log.session.started_at = log.at
            self.first_undecided = log.item_count

    def at_turn_start(self, log: Log) -> None:
        if not self.is_marked and log.offset > self.copied_until:
            self.assume_own(log)

    def remember(self, log: Log) -> None:
        """Called after each record, until the copy has ended."""
        if log.inherited:
            return
        for item_id in range(self.first_undecided, log.item_count):
            if item_id in log.changed:
                self.undecided[item_id] = log.changed[item_id]
        if len(self.undecided) > _MOST_UNDECIDED:
            self._end_copy()

    def _end_copy(self) -> None:
        self.copy_has_ended = True
        self.prompt_was_marked = self.is_marked = False
        self.undecided = {}

    def _note_copy(self, log: Log, parent_id: str, turn: Item[Turn] | None) -> None:
        """All that came before a copied record was copied too. In a fork of a fork, the last parent is the nearest."""
        session = log.session
        if parent_id != session.id:
            session.lineage.forked_from = parent_id
        if log.inherited:
            return
        log.inherited = True
        for item in self.undecided.values():
            log.update(item).inherited = True
        if turn:
            log.update(turn).inherited = True
        self.undecided = {}
        session.counts = Counts()
        session.turn = LastTurn()
        session.title = session.hcom_name = None
        session.unsandboxed = False

    def _bears_other_id(self, log: Log, record: Record) -> bool:
        other_id = record.session_id
        return other_id != log.session.id and self._transcript_of(other_id) is not None

    def _transcript_of(self, session_id: str) -> str | None:
        if not SESSION_ID.fullmatch(session_id):
            return None
        folder, name = os.path.dirname(self.path), f"{session_id}.jsonl"
        if discovery.signature(f"{folder}/{name}"):
            return f"{folder}/{name}"
        in_other_projects = glob.iglob(f"{glob.escape(os.path.dirname(folder))}/*/{name}")
        return next(filter(discovery.signature, in_other_projects), None)


def _has_results(record: Record) -> bool:
    blocks = sequence(record.message.content)
    return bool(blocks) and mapping(blocks[0]).get("type") == "tool_result"


def _is_response(record: Record) -> bool:
    return record.message.model != "<synthetic>" and not record.is_sidechain


def _uuids(path: str) -> Iterator[tuple[int, str]]:
    for offset, _, line in lines.read_lines(path):
        if uuid := string(lines.record_in(line or b"").get("uuid")):
            yield offset, uuid


def _last_shared_offset(path: str, original: str) -> int:
    """A record that is written again later counts only where it first stands."""
    last = -1
    try:
        held = {uuid for _, uuid in _uuids(original)}
        for offset, uuid in _uuids(path):
            if uuid in held:
                held.remove(uuid)
                last = offset
    except OSError:
        return -1  # Its records are not counted there, so they count here.
    return last
