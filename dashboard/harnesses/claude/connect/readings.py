"""Reads what the status line has noted. These files only add to a session that has a transcript."""

from __future__ import annotations

import os

from msgspec import Struct

from dashboard.harnesses.claude import limits
from dashboard.model.session import Session
from dashboard.model.tokens import latest_of_each_quota
from dashboard.sources.formats import LogFile
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, number, timestamp


class StatusLineReader(Struct):
    log: Log

    @classmethod
    def start(cls, file: LogFile) -> StatusLineReader:
        return cls(Log(Session(os.path.basename(file.path).removesuffix(".jsonl"), "claude-code")))

    def summary(self) -> Session:
        return self.log.session

    def read(self, record: Json) -> None:
        session, reading = self.log.session, mapping(record.get("reading"))
        at = min(timestamp(record.get("timestamp")) or 0, self.log.latest_believed)
        session.context.size = integer(reading.get("window_size")) or session.context.size
        logged = mapping(reading.get("limits"))
        found = []
        for window in limits.WINDOW_MINUTES:
            facts = mapping(logged.get(window))
            if (percent := number(facts.get("used_percentage"))) is not None:
                found.append(limits.reading(window, max(0, min(100, percent)), number(facts.get("resets_at")), at))
        self.log.moved_limits += found
        session.limits = latest_of_each_quota(found) or session.limits
