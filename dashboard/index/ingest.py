"""Keeps the index up with the logs: small changes at once, and a backlog in worker processes, newest first."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from dashboard.index.jobs import Batch, Cursor, Job
from dashboard.index.writer import Writer
from dashboard.sources import discovery
from dashboard.sources.discovery import LogFile

if TYPE_CHECKING:
    from dashboard.index.worker import Worker

#: Up to this much is read in place. More is worth the start of a process.
_INLINE_BYTES = 8 << 20
_ZSTD_RATIO = 8
_MAX_WORKERS = 4


class Progress(NamedTuple):
    done_bytes: int
    total_bytes: int
    files_left: int

    @property
    def percent(self) -> int:
        return min(99, 100 * self.done_bytes // max(1, self.total_bytes))


def _unread(job: Job) -> int:
    size, cursor = job.file.signature.size, job.cursor
    if job.file.path.endswith(".zst"):
        return size * _ZSTD_RATIO
    appended = cursor and cursor.signature.inode == job.file.signature.inode and size > cursor.signature.size
    return size - cursor.offset if cursor and appended else size


class Ingest:
    """`on_change` is called, from any thread, after each write and when the backlog ends or fails."""

    def __init__(self, writer: Writer, on_change: Callable[[], None] = lambda: None) -> None:
        self.writer, self._on_change = writer, on_change
        self.failure: Exception | None = None
        self._lock = threading.Lock()
        self._waiting: dict[str, LogFile] = {}
        self._active: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._workers: list[Worker] = []
        self._running = self._done_bytes = self._total_bytes = 0
        self._stopped = False

    @property
    def progress(self) -> Progress | None:
        left = len(self._waiting) + len(self._active)
        return Progress(self._done_bytes, self._total_bytes, left) if left else None

    def sweep(self, found: dict[str, LogFile]) -> bool:
        """Bring the index in line with all the logs there are. Returns whether it was not."""
        unread, gone = self.writer.compare(found)
        # Another copy may have indexed a file that appeared after the scan.
        deleted = [key for key, path in gone.items() if discovery.signature(path) is None]
        if deleted:
            self.writer.forget(deleted)
            self._on_change()
        self.read([log for log in unread if log.key not in self._waiting and log.key not in self._active])
        return bool(unread or deleted)

    def read(self, logs: Iterable[LogFile]) -> None:
        budget, backlog = _INLINE_BYTES, []
        for log in sorted(logs, key=lambda log: -log.signature.mtime_ns):
            if budget < 0 or log.key in self._active:
                backlog.append(log)
            elif job := self._job(log):
                if (size := _unread(job)) > budget:
                    backlog.append(log)
                else:
                    from dashboard.index.parsing import batches  # A warm start needs no reader.

                    budget -= size + 10_000
                    if not self._store(job, batches(job)):
                        backlog.append(log)
        if backlog:
            self._enqueue(backlog)

    def _job(self, log: LogFile) -> Job | None:
        signature = discovery.signature(log.path)
        return self.writer.job(log._replace(signature=signature)) if signature else None

    def _store(self, job: Job, batches: Iterable[Batch]) -> bool:
        """False if another reader got there first, in which case the file has to be looked at again."""
        expected: Cursor | None = job.cursor
        for batch in batches:
            if self._stopped or not self.writer.apply(batch, expected):
                return False
            expected = batch.cursor
            self._on_change()
        return True

    def _enqueue(self, logs: list[LogFile]) -> None:
        with self._lock:
            if not self._running:
                self._done_bytes = self._total_bytes = 0
                self._threads = []
            self._total_bytes += sum(log.signature.size for log in logs if log.key not in self._waiting)
            merged = self._waiting | {log.key: log for log in logs}
            self._waiting = dict(sorted(merged.items(), key=lambda entry: entry[1].signature.mtime_ns))
            # One more than the cores, since a worker rests while its batch is written.
            wanted = min(len(self._waiting), (os.cpu_count() or 1) + 1, _MAX_WORKERS)
            while self._running < wanted and not self._stopped:
                self._running += 1
                self._threads.append(threading.Thread(target=self._work, name="backlog", daemon=True))
                self._threads[-1].start()

    def _take(self, finished: LogFile | None) -> LogFile | None:
        with self._lock:
            if finished:
                self._active.discard(finished.key)
                self._done_bytes += finished.signature.size
            key = next((key for key in reversed(self._waiting) if key not in self._active), None)
            if key is None or self._stopped:
                self._running -= 1
                return None
            self._active.add(key)
            return self._waiting.pop(key)

    def _work(self) -> None:
        from dashboard.index.worker import Worker, WorkerDiedError

        worker, log = None, None
        try:
            while log := self._take(log):
                while not self._stopped and (job := self._job(log)):
                    if worker is None:
                        self._workers.append(worker := Worker())
                    stream = worker.batches(job)
                    try:
                        if self._store(job, stream):
                            break
                        if _unread(job) <= _INLINE_BYTES:
                            list(stream)
                            continue
                    except WorkerDiedError:
                        self._give_up(log)
                    self._dismiss(worker)
                    worker = None
        except Exception as error:
            self.failure, self._stopped = self.failure or error, True
        finally:
            if worker:
                self._dismiss(worker)
            self._on_change()

    def _dismiss(self, worker: Worker) -> None:
        worker.close()
        self._workers.remove(worker)

    def _give_up(self, log: LogFile) -> None:
        """A file that kills its parser is left alone until it changes."""
        if not self._stopped and (job := self._job(log)):
            self.writer.mark_failed(job, "the process reading it died")

    def wait(self, seconds: float) -> bool:
        """Wait for the backlog. Returns whether it has ended."""
        busy = next((thread for thread in self._threads if thread.is_alive()), None)
        if busy:
            busy.join(seconds)
        if self.failure:
            raise self.failure
        return busy is None

    def close(self) -> None:
        self._stopped = True
        for worker in list(self._workers):
            worker.kill()
        for thread in self._threads:
            thread.join()
        self.writer.close()
