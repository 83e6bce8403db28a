"""Keeps the index up with the logs. It reads small changes at once, and gives the rest to the backlog."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from dashboard.index.backlog import Backlog
from dashboard.index.jobs import UNKNOWN_CHECKSUM, Job
from dashboard.index.writer import Writer
from dashboard.sources import discovery
from dashboard.sources.formats import LogFile
from dashboard.store import forgotten

#: Up to this much is read in the calling thread. More is worth the start of a worker process.
_INLINE_BYTES = 4 << 20
#: Opening a file and saving its reader costs about as much as reading this many bytes.
_FILE_BYTES = 10_000
#: The next purge waits this many times as long as the last one took.
_PURGE_PATIENCE = 100


def _needs_a_worker(job: Job) -> bool:
    """A small compressed file can hold a line that exhausts memory, and a file that killed a worker may do so again."""
    return job.file.path.endswith(".zst") or (job.cursor is not None and job.cursor.checksum == UNKNOWN_CHECKSUM)


def _unread_bytes(job: Job) -> int:
    signature, cursor = job.file.signature, job.cursor
    if cursor and cursor.signature.inode == signature.inode and signature.size > cursor.signature.size:
        return signature.size - cursor.offset
    return signature.size


class Ingest:
    def __init__(self, writer: Writer, on_backlog_change: Callable[[], None] = lambda: None) -> None:
        self._writer = writer
        self.backlog = Backlog(writer, on_backlog_change)
        self._next_purge = 0.0

    @property
    def needs_sweep(self) -> bool:
        return self._writer.needs_sweep and not self.backlog.progress

    def sweep(self, found: dict[str, LogFile]) -> bool:
        """Bring the index in line with all the logs there are. Returns whether there was anything to do."""
        unread, missing = self._writer.compare(found)
        unread = self._remembered(unread)
        # Another running copy may have indexed a file that appeared after our scan.
        paths = {log.path for log in found.values()} if missing else ()
        deleted = [key for key, path in missing.items() if path in paths or discovery.signature(path) is None]
        if deleted:
            self._writer.forget(deleted)
        self._read(log for log in unread if not self.backlog.is_waiting(log) and not self.backlog.is_reading(log))
        return bool(unread or deleted)

    def _remembered(self, logs: list[LogFile]) -> list[LogFile]:
        left_out = forgotten.among(self._writer.store, {log.path: log.signature.size for log in logs})
        return [log for log in logs if log.path not in left_out]

    def read(self, logs: Iterable[LogFile]) -> None:
        known: list[LogFile] = []
        new: list[LogFile] = []
        for log in logs:
            (known if self._writer.has(log.key) else new).append(log)
        self._read([*known, *self._remembered(new)])

    def _read(self, logs: Iterable[LogFile]) -> None:
        """The newest logs are read first."""
        budget = _INLINE_BYTES
        jobs, later = [], []
        for log in sorted(logs, key=lambda log: log.signature.mtime_ns, reverse=True):
            if budget < 0 or self.backlog.is_reading(log):
                later.append(log)
            elif job := self._writer.job(log):
                size = _unread_bytes(job)
                if size <= budget and not _needs_a_worker(job):
                    jobs.append(job)
                    budget -= size
                else:
                    later.append(log)
                budget -= _FILE_BYTES
        if not self.backlog.is_watched and sum(log.signature.size for log in later) > _INLINE_BYTES:
            # A command waits for all of them anyway, and reading some here would hold up the workers' start.
            jobs, later = [], [*(job.file for job in jobs), *later]
        if later:
            self.backlog.add(later)
        if jobs:
            self._read_now(jobs)

    def _read_now(self, jobs: list[Job]) -> None:
        from dashboard.index.parsing import grouped  # A start with nothing to read does not pay for this import.

        while jobs:
            overtaken: set[str] = set()
            for group in grouped(jobs):
                overtaken |= self._writer.apply(group)
            again = (self._writer.job(job.file) for job in jobs if job.file.key in overtaken)
            jobs = [job for job in again if job]

    def purge(self) -> None:
        """It rewrites the whole index, so it waits for the backlog, and rests after each time."""
        began = time.monotonic()
        if began >= self._next_purge and not self.backlog.progress and self._writer.purge():
            self._next_purge = began + _PURGE_PATIENCE * (time.monotonic() - began)

    def close(self) -> None:
        self.backlog.close()
