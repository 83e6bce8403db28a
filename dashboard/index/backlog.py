"""Files that are too much to read in place. Worker processes parse them, newest first, and threads store the rows."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from dashboard.index.writer import Writer
from dashboard.sources.discovery import LogFile

if TYPE_CHECKING:
    from dashboard.index.worker import Worker

_MAX_WORKERS = 4
#: Small files go to a worker together, up to about this much.
_SHARE_BYTES, _SHARE_FILES = 5 << 20, 100


class Progress(NamedTuple):
    done_bytes: int
    total_bytes: int
    files_left: int

    @property
    def percent(self) -> int:
        return min(99, 100 * self.done_bytes // max(1, self.total_bytes))


class Backlog:
    """`on_change` is called, from any thread, after each write and when the work ends or fails."""

    def __init__(self, writer: Writer, on_change: Callable[[], None]) -> None:
        self._writer, self._on_change = writer, on_change
        self.failure: Exception | None = None
        self._lock = threading.Lock()
        #: Oldest first.
        self._waiting: dict[str, LogFile] = {}
        self._active: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._workers: dict[int, Worker] = {}
        self._running = self._done_bytes = self._total_bytes = 0
        self._stopped = False

    @property
    def progress(self) -> Progress | None:
        left = len(self._waiting) + len(self._active)
        return Progress(self._done_bytes, self._total_bytes, left) if left else None

    def is_waiting(self, log: LogFile) -> bool:
        return log.key in self._waiting

    def is_reading(self, log: LogFile) -> bool:
        return log.key in self._active

    def add(self, logs: list[LogFile]) -> None:
        with self._lock:
            if not self._running:
                self._done_bytes = self._total_bytes = 0
                self._threads = []
            self._total_bytes += sum(log.signature.size for log in logs if log.key not in self._waiting)
            merged = self._waiting | {log.key: log for log in logs}
            self._waiting = dict(sorted(merged.items(), key=lambda entry: entry[1].signature.mtime_ns))
            # One more than the cores, since a worker rests while its rows are written.
            wanted = min(len(self._waiting), (os.cpu_count() or 1) + 1, _MAX_WORKERS)
            while self._running < wanted and not self._stopped:
                self._running += 1
                self._threads.append(threading.Thread(target=self._work, name="backlog", daemon=True))
                self._threads[-1].start()

    def _take(self, finished: list[LogFile]) -> list[LogFile]:
        with self._lock:
            self._active -= {log.key for log in finished}
            self._done_bytes += sum(log.signature.size for log in finished)
            share, size = list[LogFile](), 0
            for log in () if self._stopped else reversed(self._waiting.values()):
                if log.key not in self._active:
                    size += log.signature.size
                    if share and (size > _SHARE_BYTES or len(share) == _SHARE_FILES):
                        break
                    share.append(log)
            self._active |= {self._waiting.pop(log.key).key for log in share}
            self._running -= not share
            return share

    def _work(self) -> None:
        share: list[LogFile] = []
        try:
            while share := self._take(share):
                self._read(share)
        except Exception as error:
            self.failure, self._stopped = self.failure or error, True
        finally:
            self._dismiss_worker()
            self._on_change()

    def _read(self, logs: list[LogFile]) -> None:
        from dashboard.index.worker import Worker, WorkerDiedError

        while not self._stopped and (jobs := list(filter(None, map(self._writer.job, logs)))):
            if threading.get_ident() not in self._workers:
                self._workers[threading.get_ident()] = Worker()
            overtaken: set[str] = set()
            try:
                for group in self._workers[threading.get_ident()].grouped(jobs):
                    overtaken |= self._writer.apply(group)
                    self._on_change()
                    if self._stopped or (overtaken and len(jobs) == 1 and not group[-1].finished):
                        self._dismiss_worker()  # The rest of a long file would be parsed for nothing.
                        break
            except WorkerDiedError:
                self._dismiss_worker()
                for log in logs if len(jobs) > 1 else ():  # One by one, to find which it was.
                    self._read([log])
                if len(jobs) == 1 and not self._stopped and (job := self._writer.job(jobs[0].file)):
                    self._writer.mark_failed(job, "the process reading it died")
            logs = [log for log in logs if log.key in overtaken]

    def _dismiss_worker(self) -> None:
        if worker := self._workers.pop(threading.get_ident(), None):
            worker.close()

    def wait(self, seconds: float) -> bool:
        """Returns whether the work has ended."""
        if busy := next((thread for thread in self._threads if thread.is_alive()), None):
            busy.join(seconds)
        if self.failure:
            raise self.failure
        return busy is None

    def close(self) -> None:
        self._stopped = True
        for worker in list(self._workers.values()):
            worker.kill()
        for thread in self._threads:
            thread.join()
