"""Keeps the hook runs that Codex's daemon reports. They are in no log, so they go into files in the user's data."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import time
from collections import deque
from typing import NamedTuple

import msgspec
from msgspec import structs

from dashboard import text, units
from dashboard.harnesses.codex.daemon_hook_reader import VERSION, Entry, Record
from dashboard.harnesses.codex.daemon_link import DaemonError, Link, sent_at
from dashboard.harnesses.codex.formats import DaemonHookFormat
from dashboard.settings import Settings
from dashboard.sources import discovery, han, hook_command, hook_names
from dashboard.sources.values import Json, integer, mapping, number, sequence, string

#: Trusting a hook changes a thread's list of them, so a list is used only for this long.
_LIST_SECONDS = 2
_LONGEST_ENTRY = 64_000
#: A thread's id becomes the name of a file.
_THREAD_ID = re.compile(r"[\w-]{1,100}", re.ASCII)
logger = logging.getLogger(__name__)


class _HookList(NamedTuple):
    asked_at: float
    cwd: str
    hooks: list[Json]


class _Notice(NamedTuple):
    thread_id: str
    #: None says that we have stopped listening to the thread.
    message: Json | None


class HookRecorder:
    """It is given the hook notifications of one connection. Every running copy records; the reader drops repeats."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._notices: deque[_Notice] = deque()
        self._has_news = asyncio.Event()
        self._lists: dict[str, _HookList] = {}
        #: The starts that were recorded and have no end yet, by thread and run.
        self._open: dict[tuple[str, str], Record] = {}
        self._is_failing = False

    def note(self, thread_id: str, message: Json) -> None:
        if _THREAD_ID.fullmatch(thread_id):
            self._notices.append(_Notice(thread_id, message))
            self._has_news.set()

    def note_leaving(self, thread_id: str) -> None:
        self._notices.append(_Notice(thread_id, None))
        self._has_news.set()

    async def run(self, link: Link) -> None:
        try:
            while True:
                await link.until(self._has_news)
                self._has_news.clear()
                count = len(self._notices)
                for thread_id in {notice.thread_id for notice in self._notices if notice.message}:
                    await self._list_hooks(link, thread_id)
                await asyncio.to_thread(self._write, self._take(count))
        finally:
            self._write(self._take(len(self._notices)) + [_lost(start) for start in self._open.values()])

    async def _list_hooks(self, link: Link, thread_id: str) -> None:
        """A report has no command. This list has the hooks as the thread loaded them, whatever their file says now."""
        known, now = self._lists.get(thread_id), time.monotonic()
        if known and now - known.asked_at < _LIST_SECONDS:
            return
        try:
            places = sequence((await link.call("hooks/list", {"threadId": thread_id})).get("data"))
        except DaemonError:
            logger.info("The hooks of thread %s are named after their files", thread_id, exc_info=True)
            places = []
        place = mapping(places[0]) if places else {}
        self._lists[thread_id] = _HookList(now, string(place.get("cwd")), [*map(mapping, sequence(place.get("hooks")))])

    def _take(self, count: int) -> list[Record]:
        records = []
        for _ in range(count):
            thread_id, message = self._notices.popleft()
            if message is None:
                self._lists.pop(thread_id, None)
                records += [_lost(self._open.pop(key)) for key in list(self._open) if key[0] == thread_id]
                continue
            record = _record(thread_id, message, self._lists.get(thread_id, _HookList(0, "", [])))
            if not _is_wanted(record):
                continue
            records.append(record)
            if record.type == "started":
                self._open[thread_id, record.run_id] = record
            else:
                self._open.pop((thread_id, record.run_id), None)
        return records

    def _write(self, records: list[Record]) -> None:
        try:
            for record in records:
                if not self._was_captured(record):
                    self._append(record)
                    self._is_failing = False
        except OSError:
            if not self._is_failing:  # One traceback is enough for a disk that stays full.
                logger.exception("Cannot keep the hook runs that Codex's daemon reports")
            self._is_failing = True

    def _was_captured(self, record: Record) -> bool:
        """A wrapped hook still runs if its wrapper is gone or cannot write, and then only the daemon sees it."""
        if not record.may_be_wrapped:
            return False
        captured = discovery.signature(f"{self._settings.capture_dir}/{record.session_id}{han.SUFFIX}")
        # The daemon gives whole seconds, and a file's time comes from a clock that lags a little.
        return captured is not None and captured.mtime_ns / 1e9 >= record.started_second - 0.1

    def _append(self, record: Record) -> None:
        folder = self._settings.daemon_hooks_dir
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        path, line = folder / f"{record.session_id}{DaemonHookFormat.SUFFIX}", msgspec.json.encode(record) + b"\n"
        with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line  # A full disk cut the last record short, which must not spoil this one.
            file.write(line)  # One write, so that two running copies never interleave.


def _record(thread_id: str, message: Json, listed: _HookList) -> Record:
    params = mapping(message.get("params"))
    run = mapping(params.get("run"))
    place = ("eventName", "sourcePath", "displayOrder")
    hook = next((hook for hook in listed.hooks if all(hook.get(key) == run.get(key) for key in place)), {})
    command, event = string(hook.get("command")), string(run.get("eventName"))
    original = hook_command.as_written(command)
    started_second = number(run.get("startedAt")) or time.time()
    entries = map(mapping, sequence(run.get("entries")))
    return Record(
        version=VERSION,
        type="started" if message.get("method") == "hook/started" else "ended",
        timestamp=units.iso(sent_at(message) or number(run.get("completedAt")) or started_second) or "",
        session_id=thread_id,
        turn_id=string(params.get("turnId")),
        run_id=string(run.get("id")),
        event=event[:1].upper() + event[1:],
        name=_name(run, hook),
        started_second=started_second,
        cwd=listed.cwd,
        file=string(run.get("sourcePath")),
        command=original,
        may_be_wrapped=not hook or original != command,
        timeout_seconds=integer(hook.get("timeoutSec")),
        is_async=run.get("executionMode") == "async",
        # Han logs what its bridge runs, and hcom delivers messages by blocking. An unknown hook may be either.
        only_failures=not hook or hook_command.is_hans(original) or hook_command.is_hcoms(original),
        status=string(run.get("status")),
        duration_ms=integer(run.get("durationMs")),
        entries=[
            Entry(string(e.get("kind")), text.clip_middle(string(e.get("text")), _LONGEST_ENTRY)) for e in entries
        ],
    )


def _name(run: Json, hook: Json) -> str:
    if command := string(hook.get("command")):
        return hook_names.name_of(command)
    file = os.path.basename(string(run.get("sourcePath")))
    return string(hook.get("tool")) or f"{file} #{(integer(run.get('displayOrder')) or 0) + 1}"


def _is_wanted(record: Record) -> bool:
    if record.only_failures:
        return record.status == "failed"
    # Only at its end can we tell whether capture has a run.
    return record.type == "ended" or not record.may_be_wrapped


def _lost(start: Record) -> Record:
    return structs.replace(start, type="lost")
