"""Where a thread comes from, and where the history that it copied ends."""

from __future__ import annotations

from dataclasses import dataclass

from dashboard.events import Json
from dashboard.sources.reader import Log
from dashboard.sources.values import integer, mapping, string

# A copy is restamped in one burst. Without turn ids, the first pause is all that shows its end.
_PAUSE_SECONDS = 0.2
_TIME_DIGITS = 13


@dataclass(slots=True)
class Lineage:
    identified: bool = False
    first_own_ordinal: int | None = None
    #: Set once a record is known to be the thread's own, after which all are.
    settled: bool = False
    has_turn_ids: bool = False
    copied_at: float | None = None

    def header(self, log: Log, meta: Json) -> bool:
        """Take in a `session_meta`. Returns whether it is the one that identifies the file."""
        session = log.session
        thread = string(meta.get("id"))
        if self.identified:
            if thread != session.id and not self.settled:
                log.inherited = True
            return False
        self.identified = True
        session.id = thread or session.id
        origin = mapping(meta.get("source")).get("subagent") or mapping(meta.get("source")).get("internal")
        spawn = mapping(mapping(origin).get("thread_spawn"))
        if origin:
            session.role = "reviewer" if "guardian" in (origin, mapping(origin).get("other")) else "subagent"
            task = string(spawn.get("agent_path")).rpartition("/")[2]
            session.nickname = task or string(spawn.get("agent_nickname")) or string(origin) or None
        session.parent_id = string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")) or None
        session.forked_from = string(meta.get("forked_from_id")) or None
        base = mapping(meta.get("history_base"))
        session.base_id = string(base.get("thread_id")) or None
        session.base_offset = integer(base.get("end_byte_offset")) or 0
        self.first_own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
        self.settled = bool(base)
        log.inherited = not base and bool(session.forked_from or self.first_own_ordinal)
        return True

    def copied_record(self, log: Log, ordinal: object) -> None:
        """Called for each record while history is being copied, to find the first that is not."""
        if self.first_own_ordinal is not None:
            own = (integer(ordinal) or 0) >= self.first_own_ordinal
        else:
            own = not self.has_turn_ids and self.copied_at is not None and log.at - self.copied_at >= _PAUSE_SECONDS
        self.copied_at = log.at
        if own:
            log.inherited = False

    def turn_started(self, log: Log, turn_id: str) -> None:
        """Time-ordered ids tell exactly: a turn older than its thread was copied. Migration misplaces the ordinal."""
        session = log.session
        has_parent = log.inherited or session.forked_from or session.role != "main"
        if has_parent and not self.settled and turn_id[14:15] == session.id[14:15] == "7":
            self.has_turn_ids = True
            self.settled = turn_id[:_TIME_DIGITS] >= session.id[:_TIME_DIGITS]
            log.inherited = not self.settled
