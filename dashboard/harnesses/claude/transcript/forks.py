"""Where the history that a fork copied ends.

`/branch` marks every copied record, and old versions leave the parent's id on the user's records. Otherwise only the
responses are marked. A prompt is then taken for the session's own until its response shows that it was copied.
"""

from __future__ import annotations

import glob
import os

from msgspec import Struct, field

from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.model.items import AnyItem, Item, Turn
from dashboard.model.session import Counts, LastTurn
from dashboard.sources import discovery, lines
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, string

#: A copy does not have this many items in a row with no response among them.
_MOST_UNDECIDED = 200


class ForkTracker(Struct, gc=False):
    path: str
    #: Set once a response is known to be the session's own, after which every record is.
    copy_has_ended: bool = False
    #: Whether the user's latest record bore the id of the parent. Its responses then bear no mark.
    prompt_was_marked: bool = False
    #: The last session whose file was found to hold a response of this one's.
    confirmed_id: str | None = None
    #: The items since the last record that is known to be a copy, from the id of the first.
    undecided: dict[int, AnyItem] = field(default_factory=dict)
    first_undecided: int = 0

    def judge(self, log: Log, record: Json, turn: Item[Turn] | None) -> None:
        """Called before each record of the conversation is read, until the copy has ended."""
        kind, message = record.get("type"), mapping(record.get("message"))
        is_response = kind == "assistant" and message.get("model") != "<synthetic>" and not record.get("isSidechain")
        parent_id = string(mapping(record.get("forkedFrom")).get("sessionId"))
        if kind == "user":
            self.prompt_was_marked = self._bears_other_id(log, record)
            if self.prompt_was_marked:
                parent_id = record["sessionId"]
        elif is_response and not parent_id:
            parent_id = self._requester(log, record)
        if parent_id and parent_id != log.session.id:
            self._note_copy(log, parent_id, turn)
        elif is_response and not self.prompt_was_marked:
            self.assume_own(log)
            self._end_copy()

    def assume_own(self, log: Log) -> None:
        if log.inherited:
            log.inherited = False
            log.session.started_at = log.at
            self.first_undecided = log.item_count

    def at_turn_start(self, log: Log, record: Json) -> None:
        if not self.prompt_was_marked and not record.get("forkedFrom"):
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
        self.prompt_was_marked = False
        self.undecided = {}

    def _note_copy(self, log: Log, parent_id: str, turn: Item[Turn] | None) -> None:
        """All that came before a copied record was copied too. In a fork of a fork, the last parent is the nearest."""
        session = log.session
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

    def _bears_other_id(self, log: Log, record: Json) -> bool:
        other_id = string(record.get("sessionId"))
        return other_id != log.session.id and self._transcript_of(other_id) is not None

    def _requester(self, log: Log, response: Json) -> str:
        """The other session that got this response, if there is one."""
        if requester := string(response.get("requestSessionId")):
            return requester if requester != response.get("sessionId") else ""
        # This is the first session of the process. It differs after `/clear` too, so the other file has to agree.
        first_id, uuid = string(response.get("session_id")), string(response.get("uuid"))
        if first_id == log.session.id or not uuid:
            return ""
        if first_id != self.confirmed_id:
            path = self._transcript_of(first_id)
            if path is None or not _holds(path, uuid):
                return ""
            self.confirmed_id = first_id
        return first_id

    def _transcript_of(self, session_id: str) -> str | None:
        if not SESSION_ID.fullmatch(session_id):
            return None
        folder, name = os.path.dirname(self.path), f"{session_id}.jsonl"
        if discovery.signature(f"{folder}/{name}"):
            return f"{folder}/{name}"
        in_other_projects = glob.iglob(f"{glob.escape(os.path.dirname(folder))}/*/{name}")
        return next(filter(discovery.signature, in_other_projects), None)


def _holds(path: str, uuid: str) -> bool:
    wanted = uuid.encode()
    try:
        return any(line and wanted in line for _, _, line in lines.read_lines(path))
    except OSError:
        return False  # Its records are not counted there, so they count here.
