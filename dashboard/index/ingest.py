"""Keeps the index up with the logs: small changes at once, and the rest through the backlog."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dashboard.index.backlog import Backlog
from dashboard.index.jobs import Job
from dashboard.index.writer import Writer
from dashboard.sources import discovery
from dashboard.sources.discovery import LogFile

#: Up to this much is read in place. More is worth the start of a process.
_INLINE_BYTES = 4 << 20
#: Opening a file and storing its state costs about as much as reading this.
_FILE_BYTES = 10_000
_ZSTD_RATIO = 8


def _unread(job: Job) -> int:
    signature, cursor = job.file.signature, job.cursor
    if job.file.path.endswith(".zst"):
        return signature.size * _ZSTD_RATIO
    appended = cursor and cursor.signature.inode == signature.inode and signature.size > cursor.signature.size
    return signature.size - cursor.offset if cursor and appended else signature.size


class Ingest:
    def __init__(self, writer: Writer, on_backlog_change: Callable[[], None] = lambda: None) -> None:
        self._writer = writer
        self.backlog = Backlog(writer, on_backlog_change)

    def sweep(self, found: dict[str, LogFile]) -> bool:
        """Bring the index in line with all the logs there are. Returns whether it was not."""
        unread, gone = self._writer.compare(found)
        # Another copy may have indexed a file that appeared after the scan.
        if deleted := [key for key, path in gone.items() if discovery.signature(path) is None]:
            self._writer.forget(deleted)
        self.read(log for log in unread if not self.backlog.is_waiting(log) and not self.backlog.is_reading(log))
        return bool(unread or deleted)

    def read(self, logs: Iterable[LogFile]) -> None:
        budget, jobs, later = _INLINE_BYTES, [], []
        for log in sorted(logs, key=lambda log: -log.signature.mtime_ns):
            if budget < 0 or self.backlog.is_reading(log):
                later.append(log)
            elif job := self._writer.job(log):
                size = _unread(job)
                budget -= _FILE_BYTES + size * (fits := size <= budget)
                jobs += [job] if fits else []
                later += [] if fits else [log]
        if later:
            self.backlog.add(later)
        while jobs:
            from dashboard.index.parsing import grouped  # A warm start needs no reader.

            overtaken = {key for group in grouped(jobs) for key in self._writer.apply(group)}
            jobs = list(filter(None, (self._writer.job(job.file) for job in jobs if job.file.key in overtaken)))

    def close(self) -> None:
        self.backlog.close()
        self._writer.close()
