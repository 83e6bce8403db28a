"""Reads `session_index.jsonl`, which holds the names that Codex or the user gave to threads."""

from __future__ import annotations

from msgspec import Struct

from dashboard.model.items import Title
from dashboard.model.session import Session
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, string


class TitleReader(Struct):
    log: Log

    @classmethod
    def start(cls) -> TitleReader:
        return cls(Log(Session("", "codex")))

    def summary(self) -> None:
        """The file is about many sessions, and is the log of none."""

    def read(self, record: Json) -> None:
        thread_id, title = string(record.get("id")), string(record.get("thread_name")).strip()
        if not thread_id:
            self.log.skip("damaged")
        elif title and not title.startswith("<hcom>"):
            self.log.stamp(record.get("updated_at"))
            self.log.add(Title(), title).session_id = thread_id
