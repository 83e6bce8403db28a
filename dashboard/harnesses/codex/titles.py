"""`session_index.jsonl`: the names that Codex or the user gave to threads."""

from __future__ import annotations

from dataclasses import dataclass

from dashboard.events import Json, Session
from dashboard.sources.discovery import LogFile
from dashboard.sources.reader import Log
from dashboard.sources.values import string


@dataclass(slots=True)
class TitleReader:
    log: Log

    @classmethod
    def start(cls, file: LogFile) -> TitleReader:
        return cls(Log(Session("")))

    def summary(self) -> None:
        return None

    def read(self, record: Json) -> None:
        thread, title = string(record.get("id")), string(record.get("thread_name")).strip()
        if not thread:
            self.log.skip("damaged")
        elif title and not title.startswith("<hcom>"):
            self.log.stamp(record.get("updated_at"))
            self.log.add("title", title).session_id = thread
