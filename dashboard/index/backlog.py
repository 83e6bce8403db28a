"""The files that are too much to read at once. Workers parse them, newest first, and threads store the rows."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from dashboard.index.jobs import Job
from dashboard.index.writer import Writer
from dashboard.model.indexing import Progress
from dashboard.sources.formats import LogFile

if TYPE_CHECKING:
    from dashboard.index.worker import Pool

#: Even one core gets two, so that a huge file does not hold up all the others.
_WORKERS = max(2, min(os.cpu_count() or 1, 4))
#: The workers go on with other shares while some wait to be stored.
_THREADS = _WORKERS + 2
#: Small files go to a worker together, up to about this much while live logs are watched.
_SHARE_BYTES, _SHARE_FILES = 5 << 20, 100
#: Larger shares need fewer transactions, but each holds up the news from live logs for longer.
_SMALLEST_SHARE_BYTES, _LARGEST_SHARE_BYTES = 2 << 20, 32 << 20
logger = logging.getLogger(__name__)


class Backlog:
    """`on_change` is called from any thread, after each write and when the work ends or fails."""

    def __init__(self, writer: Writer, on_change: Callable[[], None]) -> None:
        self._writer = writer
        self._on_change = on_change
        #: What stopped the work. The owner of the backlog raises it.
        self.failure: Exception | None = None
        #: Whether live logs are being written to the index meanwhile.
        self.is_watched = False
        self._lock = threading.Lock()
        #: By key, with the oldest first.
        self._waiting: dict[str, LogFile] = {}
        self._reading: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._busy_threads = 0
        self._pool: Pool | None = None
        self._done_bytes = self._total_bytes = 0
        self._stopped = False

    @property
    def progress(self) -> Progress | None:
        left = len(self._waiting) + len(self._reading)
        return Progress(self._done_bytes, self._total_bytes, left) if left else None

    def is_waiting(self, log: LogFile) -> bool:
        return log.key in self._waiting

    def is_reading(self, log: LogFile) -> bool:
        return log.key in self._reading

    def add(self, logs: list[LogFile]) -> None:
        from dashboard.index.worker import Pool

        with self._lock:
            self._pool = self._pool or Pool(_WORKERS)
            if not self._busy_threads:
                self._done_bytes = self._total_bytes = 0
                self._threads = []
            self._total_bytes += sum(log.signature.size for log in logs if log.key not in self._waiting)
            waiting = self._waiting | {log.key: log for log in logs}
            self._waiting = {log.key: log for log in sorted(waiting.values(), key=lambda log: log.signature.mtime_ns)}
            wanted = min(len(self._waiting), _THREADS)
            while self._busy_threads < wanted and not self._stopped:
                thread = threading.Thread(target=self._work, name="backlog", daemon=True)
                self._threads.append(thread)
                self._busy_threads += 1
                thread.start()

    def _next_share(self, finished: list[LogFile]) -> list[LogFile]:
        """Hand in the files that a thread has finished, and take the newest that wait."""
        with self._lock:
            self._reading -= {log.key for log in finished}
            self._done_bytes += sum(log.signature.size for log in finished)
            share = [] if self._stopped else self._newest_waiting()
            for log in share:
                del self._waiting[log.key]
                self._reading.add(log.key)
            if not share:
                self._busy_threads -= 1
            return share

    def _newest_waiting(self) -> list[LogFile]:
        share: list[LogFile] = []
        size, most = 0, self._share_bytes()
        for log in reversed(self._waiting.values()):
            if log.key in self._reading:
                continue
            size += log.signature.size
            if share and (size > most or len(share) == _SHARE_FILES):
                break
            share.append(log)
        return share

    def _share_bytes(self) -> int:
        """The shares shrink towards the end, so that the workers finish together."""
        even = (self._total_bytes - self._done_bytes) // (2 * _THREADS)
        return _SHARE_BYTES if self.is_watched else max(_SMALLEST_SHARE_BYTES, min(even, _LARGEST_SHARE_BYTES))

    def _work(self) -> None:
        share: list[LogFile] = []
        try:
            while share := self._next_share(share):
                if not self._read(share):
                    self._read_one_by_one(share)
        except Exception as error:
            self.failure = self.failure or error
            self._stopped = True
        finally:
            if self._pool and (self._stopped or not self._busy_threads):
                self._pool.dismiss_idle()
            self._on_change()

    def _read(self, logs: list[LogFile]) -> bool:
        """Returns False if the worker died."""
        from dashboard.index.worker import WorkerDiedError

        while not self._stopped and (jobs := list(filter(None, map(self._writer.job, logs)))):
            try:
                overtaken = self._parse_and_store(jobs)
            except WorkerDiedError as last_words:
                if not self._stopped:
                    logger.error("A worker died while it read %s. %s", [job.file.path for job in jobs], last_words)
                return False
            logs = [log for log in logs if log.key in overtaken]
        return True

    def _read_one_by_one(self, logs: list[LogFile]) -> None:
        """After a worker's death each file gets a second try alone. One that kills its worker again is set aside."""
        for log in logs:
            if not self._read([log]) and not self._stopped and (job := self._writer.job(log)):
                self._writer.mark_failed(job, "the process reading it died")

    def _parse_and_store(self, jobs: list[Job]) -> set[str]:
        """Returns the keys of the files that another reader got to first."""
        assert self._pool
        overtaken: set[str] = set()
        size = self._share_bytes()
        with closing(self._pool.grouped([job._replace(batch_bytes=size) for job in jobs])) as groups:
            for group in groups:
                overtaken |= self._writer.apply(group)
                self._on_change()
                is_wasted = overtaken and len(jobs) == 1  # The worker would parse the rest of a long file for nothing.
                if self._stopped or is_wasted:
                    break
        return overtaken

    def wait(self, seconds: float) -> bool:
        """Returns whether the work has ended."""
        busy = [thread for thread in self._threads if thread.is_alive()]
        if busy:
            busy[0].join(seconds)
        if self.failure:
            raise self.failure
        return not busy

    def close(self) -> None:
        self._stopped = True
        if self._pool:
            self._pool.kill()
        for thread in self._threads:
            thread.join()
