"""Recognises the records that Claude Code writes a second time, as it may around a compaction or after a resume."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard.harnesses.claude.transcript.records import Record
from dashboard.sources.reader import Log
from dashboard.sources.values import string

#: The reader is saved on every append, so it remembers only the latest records: between this many and twice as many.
_REMEMBERED = 500
#: The end of a uuid is random, and this much of it is enough to tell the records of one file apart.
_KEY_LENGTH = 12


class SeenRecords(Struct, gc=False):
    #: The offset of each record, by the end of its uuid.
    recent: dict[str, int] = field(default_factory=dict)
    older: dict[str, int] = field(default_factory=dict)
    #: The times at which the records in `older` end, and at which the forgotten ones do.
    older_until: float = 0
    forgotten_until: float = 0

    def offset_of(self, uuid: object) -> int | None:
        key = string(uuid)[-_KEY_LENGTH:]
        return self.recent.get(key, self.older.get(key))

    def is_new(self, log: Log, record: Record) -> bool:
        key = record.uuid[-_KEY_LENGTH:]
        if not key:
            return True
        if key in self.recent or key in self.older:
            return False
        # A repeat keeps its time. So does a new record after the clock was set back, but that follows a recent one.
        if log.at < self.forgotten_until and self.offset_of(record.parent_uuid) is None:
            return False
        self.recent[key] = log.offset
        if len(self.recent) >= _REMEMBERED:
            self.older, self.recent = self.recent, {}
            self.forgotten_until, self.older_until = self.older_until, log.at
        return True
