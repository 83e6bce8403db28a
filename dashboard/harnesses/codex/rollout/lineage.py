"""Where a thread comes from, and where the history that it copied ends.

A fork or a sub-agent may start with a copy of its parent's records. If turns have ids that are ordered by time, a turn
that is older than the thread is part of the copy. Without such ids, the copy ends at `subagent_history_start_ordinal`.
If that is missing too, it ends at the first pause between two records, because a copy is written in one burst.
"""

from __future__ import annotations

from msgspec import Struct

from dashboard.model.session import Lineage
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, string

_PAUSE_SECONDS = 0.2
#: The characters of a version 7 UUID that hold its time.
_TIME_CHARACTERS = 13


class LineageTracker(Struct, gc=False):
    identified: bool = False
    #: Whether the history is in another file, which this one refers to.
    has_base: bool = False
    first_own_ordinal: int | None = None
    #: Set once a record is known to be the thread's own, after which all of them are.
    copy_has_ended: bool = False
    has_turn_ids: bool = False
    last_copied_at: float | None = None

    def header(self, log: Log, meta: Json) -> bool:
        """Take in a `session_meta`. Returns whether it is the first, which identifies the file."""
        session = log.session
        thread_id = string(meta.get("id"))
        if self.identified:
            if thread_id != session.id and not self.copy_has_ended:
                log.inherited = True
            return False
        self.identified = True
        session.id = thread_id or session.id
        session.lineage = _lineage(meta)
        base = mapping(meta.get("history_base"))
        base_id = string(base.get("thread_id")) or None
        if session.transcript:
            session.transcript.base_id = base_id
            session.transcript.base_offset = integer(base.get("end_byte_offset")) or 0
        self.has_base = base_id is not None
        self.first_own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
        self.copy_has_ended = bool(base)
        log.inherited = not base and bool(session.lineage.forked_from or self.first_own_ordinal)
        return True

    def copied_record(self, log: Log, ordinal: object) -> None:
        """Called for each record while history is being copied, to find the first that is not a copy."""
        if self.first_own_ordinal is not None:
            is_own = (integer(ordinal) or 0) >= self.first_own_ordinal
        elif self.has_turn_ids or self.last_copied_at is None:
            is_own = False
        else:
            is_own = log.at - self.last_copied_at >= _PAUSE_SECONDS
        self.last_copied_at = log.at
        if is_own:
            log.inherited = False

    def turn_started(self, log: Log, turn_id: str) -> None:
        """Turn ids overrule the ordinal, because Codex's migration of old rollouts misplaces it."""
        session = log.session
        has_parent = log.inherited or session.lineage.forked_from or session.lineage.role != "main"
        if has_parent and not self.copy_has_ended and _is_time_ordered(turn_id) and _is_time_ordered(session.id):
            self.has_turn_ids = True
            self.copy_has_ended = turn_id[:_TIME_CHARACTERS] >= session.id[:_TIME_CHARACTERS]
            log.inherited = not self.copy_has_ended


def _is_time_ordered(uuid: str) -> bool:
    return uuid[14:15] == "7"


def _lineage(meta: Json) -> Lineage:
    source = mapping(meta.get("source"))
    origin = source.get("subagent") or source.get("internal")
    spawn = mapping(mapping(origin).get("thread_spawn"))
    lineage = Lineage(
        parent_id=string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")) or None,
        forked_from=string(meta.get("forked_from_id")) or None,
    )
    if origin:
        lineage.role = "reviewer" if "guardian" in (origin, mapping(origin).get("other")) else "subagent"
        task = string(spawn.get("agent_path")).rpartition("/")[2]
        lineage.nickname = task or string(spawn.get("agent_nickname")) or string(origin) or None
    return lineage
