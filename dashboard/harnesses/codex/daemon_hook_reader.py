"""The stored form of the hook runs that Codex's daemon reported, and its reader."""

from __future__ import annotations

import re
import zlib
from typing import Literal

import msgspec
from msgspec import Struct, field

from dashboard import text
from dashboard.model.items import Hook, HookOutcome, Item
from dashboard.model.session import Session
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, sequence, string, timestamp

#: Every later release must read this version. A field that has a default can be added without raising it.
VERSION = 1
_OUTCOMES: dict[str, HookOutcome] = {
    "completed": "passed",
    "failed": "failed",
    "blocked": "blocked",
    "stopped": "blocked",
}
_EXIT_CODE = re.compile(r"hook exited with code (\d{1,3})\b")
_KILLED = re.compile(r"hook (?:timed out|exited without a status code)")
#: A hook begins within this time of the report of its start.
_START_SECONDS = 2
_REMEMBERED = 200


class Entry(Struct):
    #: `error` is Codex's own word on a failure. The other kinds hold what the hook said.
    kind: str
    text: str


class Record(Struct, omit_defaults=True):
    version: int
    #: `lost` repeats a start, and says that the copy of codexdash that saw it will not see its end.
    type: Literal["started", "ended", "lost"]
    #: When the daemon sent the report, which is the same for every copy that listens.
    timestamp: str
    session_id: str
    turn_id: str
    #: A Stop hook has the same one each time that it runs.
    run_id: str
    event: str
    name: str
    started_second: float
    cwd: str = ""
    file: str = ""
    #: As the user wrote it, without capture's wrapper.
    command: str = ""
    may_be_wrapped: bool = False
    timeout_seconds: int | None = None
    is_async: bool = False
    #: Whether this hook's other runs are left out.
    only_failures: bool = False
    status: str = ""
    duration_ms: int | None = None
    entries: list[Entry] = []


class _Open(Struct):
    item: Item[Hook]
    sent_at: float
    listeners: int = 1


class DaemonHookReader(Struct):
    """Each copy of codexdash that listens writes the same records, and one may be far behind another."""

    log: Log
    #: The runs that have no end yet, and when each of the latest others ended. The keys are checksums of their ids.
    running: dict[int, _Open] = field(default_factory=dict)
    ended_at: dict[int, float] = field(default_factory=dict)
    #: The latest of the ends that `ended_at` has dropped.
    forgotten_until: float = 0.0

    def summary(self) -> Session | None:
        return self.log.session if self.log.item_count else None

    def read(self, record: Json) -> None:
        if (integer(record.get("version")) or 0) > VERSION:
            self.log.skip("written by a newer codexdash")
            return
        try:
            report = msgspec.convert(record, Record)
        except msgspec.ValidationError:
            self.log.skip("not a hook record")
            return
        key, sent_at = zlib.crc32(f"{report.turn_id}:{report.run_id}".encode()), timestamp(report.timestamp) or 0
        opened = self.running.get(key)
        if sent_at <= self.ended_at.get(key, 0 if opened else self.forgotten_until):
            return
        self.log.stamp(report.timestamp)
        self.log.session.cwd = self.log.session.cwd or report.cwd or None
        if opened and sent_at < opened.sent_at:
            return  # It is about an earlier run with the same id.
        if report.type == "ended":
            self._end(key, report, sent_at)
        elif opened and sent_at == opened.sent_at:
            opened.listeners += 1 if report.type == "started" else -1
            self.log.update(opened.item).outcome = None if opened.listeners > 0 else "abandoned"
        elif report.type == "started":
            self._start(key, report, sent_at)

    def _add(self, report: Record) -> Item[Hook]:
        hook = Hook(
            "daemon",
            report.event,
            plugin=self.log.session.harness,
            command=text.clip(report.command, Hook.LONGEST_TEXT) or None,
            timeout_ms=_milliseconds(report.timeout_seconds, 1000),
            background=report.is_async,
            only_failures=report.only_failures,
        )
        return self.log.add(hook, name=report.name)

    def _start(self, key: int, report: Record, sent_at: float) -> None:
        if earlier := self.running.pop(key, None):
            self.log.update(earlier.item).outcome = "abandoned"
        self.running[key] = _Open(self._add(report), sent_at)
        if len(self.running) > _REMEMBERED:
            del self.running[next(iter(self.running))]

    def _end(self, key: int, report: Record, sent_at: float) -> None:
        self.ended_at.pop(key, None)
        self.ended_at[key] = sent_at
        if len(self.ended_at) > _REMEMBERED:
            self.forgotten_until = max(self.forgotten_until, self.ended_at.pop(next(iter(self.ended_at))))
        duration_ms = _milliseconds(report.duration_ms)
        opened = self.running.pop(key, None)
        # A start from before this run's own belongs to an earlier run, whose end nobody saw.
        if opened and opened.sent_at < report.started_second - _START_SECONDS:
            self.log.update(opened.item).outcome = "abandoned"
            opened = None
        run = self.log.update(opened.item) if opened else self._add(report)
        if opened is None:
            # The hooks of one event are reported together, when the slowest of them ends.
            run.at = max(0.0, min(run.at - (duration_ms or 0) / 1000, report.started_second + 1))
        run.duration_ms, run.result_offset = duration_ms, self.log.offset
        self._judge(run, report)

    def _judge(self, run: Item[Hook], report: Record) -> None:
        outcome = _OUTCOMES.get(report.status)
        if outcome is None:
            self.log.unknown_type("daemon", report.status)
            run.outcome = "abandoned"
            return
        reason = "\n".join(entry.text for entry in report.entries if entry.kind in ("error", "feedback", "stop"))
        run.outcome = "killed" if outcome == "failed" and _KILLED.match(reason) else outcome
        run.detail.reason = text.clip(reason, 2000) or None
        if outcome == "passed":
            run.exit_code = 0
            return
        if outcome == "failed" and (exited := _EXIT_CODE.match(reason)):
            run.exit_code = int(exited[1])
        note_failure(run, reason, reason)
        self.log.session.counts.failed_hooks += 1


def _milliseconds(count: int | None, each: int = 1) -> int | None:
    believed = integer(count)
    return None if believed is None else max(0, believed) * each


def output(record: Json) -> str:
    """All that the daemon passes on of what a hook said. A hook that fails says nothing here."""
    entries = map(mapping, sequence(record.get("entries")))
    return "\n".join(string(entry.get("text")) for entry in entries if entry.get("kind") != "error")
