"""Notices changes to the logs in three ways: by file events, by polling the live files, and by sweeping every folder.

Each way is enough on its own. File events are the quickest, but macOS reports no append to a file that is held open,
and Linux can run out of watches.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Iterable

from dashboard.index.file_events import FileEvents
from dashboard.index.ingest import Ingest
from dashboard.index.pacing import Pacer
from dashboard.sources import discovery
from dashboard.sources.formats import LogFile, Root, Signature

#: Polls come less often where the system promises an event for each change.
_POLL_SECONDS, _WATCHED_POLL_SECONDS = 0.5, 2
#: After a poll has found a change that no event announced, polls come this often for this long.
_EAGER_POLL_SECONDS, _EAGER_FOR_SECONDS = 0.1, 120
#: Folders are checked every second, or at this many a second if there are more.
_FOLDERS_A_SECOND = 100
#: While records wait for their turn, events are gathered for this long.
_GATHER_SECONDS = 0.01
#: The next sweep waits this many times as long as the last one took, within these bounds.
_SWEEP_PATIENCE, _MIN_SWEEP_SECONDS, _MAX_SWEEP_SECONDS = 2000, 2, 120
#: Where the system promises an event for each change, folders are checked and swept this many times less often.
_WATCHED_PATIENCE = 4
_RECENT_FILES = 16

#: A folder's inode and ctime, which change when a file is added to it or removed. None if it is not known.
FolderStamp = tuple[int, int] | None


def _folder_stamp(folder: str) -> FolderStamp:
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


class Watcher:
    """Feeds the ingest from a thread of its own, and calls `on_change` in that thread when the index has news."""

    def __init__(self, find_roots: Callable[[], list[Root]], ingest: Ingest, on_change: Callable[[], None]) -> None:
        self._find_roots = find_roots
        self._ingest = ingest
        self._on_change = on_change
        #: The files of the live sessions, which are polled. The owner of the watcher keeps this up to date.
        self.live_paths: list[str] = []
        self.has_swept = False
        #: What stopped the thread. The owner of the watcher raises it.
        self.failure: Exception | None = None
        self._events = FileEvents()
        self._pacer = Pacer(self._known_log)
        self._is_stopped = False
        self._must_hurry, self._has_hurried = threading.Event(), threading.Event()
        self._roots: list[Root] = []
        self._logs: dict[str, LogFile] = {}
        self._keys_by_path: dict[str, str] = {}
        #: The files that changed last, oldest first. They are polled too, in case their session is not known to live.
        self._recent: list[str] = []
        self._polled: dict[str, Signature | None] = {}
        self._stamps: dict[tuple[str, Root], FolderStamp] = {}
        self._next_sweep = self._next_folder_check = self._next_full_check = self._eager_until = 0.0
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_stopped = True
        self._events.announce(set())
        self._thread.join()

    def announce(self, path: str) -> None:
        """As a file event would."""
        self._events.announce({path})

    def hurry(self, seconds: float) -> None:
        """Have the records that wait for their turn read. It blocks until they are, or for at most this long."""
        self._has_hurried.clear()
        self._must_hurry.set()
        self._events.announce(set())
        self._has_hurried.wait(seconds)

    def _run(self) -> None:
        try:
            next_poll = 0.0
            while not self._is_stopped:
                now = time.monotonic()
                if now >= next_poll:
                    self._poll(now)
                    next_poll = now + self._poll_seconds(now)
                elif now + _GATHER_SECONDS < self._pacer.next_read_at < math.inf:
                    self._must_hurry.wait(_GATHER_SECONDS)
                changed, has_other_folders = self._events.wait(
                    min(next_poll, self._pacer.next_read_at) - time.monotonic()
                )
                if is_hurried := self._must_hurry.is_set():
                    self._must_hurry.clear()
                self._read(self._pacer.due(changed, time.monotonic(), is_hurried=is_hurried))
                if is_hurried:
                    self._has_hurried.set()
                if has_other_folders:
                    self._check_folders(with_watched=True)
        except Exception as error:
            self.failure = error
            self._on_change()
        finally:
            self._events.close()

    def _poll_seconds(self, now: float) -> float:
        if now < self._eager_until:
            return _EAGER_POLL_SECONDS
        return _WATCHED_POLL_SECONDS if self._events.exactly_watched else _POLL_SECONDS

    def _poll(self, now: float) -> None:
        if now >= self._next_folder_check:
            is_full = now >= self._next_full_check or now < self._eager_until or not self._events.exactly_watched
            pause = max(1, min(5, len(self._stamps) / _FOLDERS_A_SECOND))
            self._next_folder_check = now + pause * is_full
            if is_full:
                self._next_full_check = now + pause * _WATCHED_PATIENCE
                self._update_roots()
            self._check_folders(with_watched=is_full)
        if now >= self._next_sweep or self._ingest.needs_sweep:
            self._sweep()
            return
        touched = self._touched_since_last_poll()
        if missed := [path for path in touched if not self._pacer.is_waiting(path) and self._changed_log(path)]:
            announced, has_other_folders = self._events.wait(0)
            if not announced.issuperset(missed):
                self._eager_until = now + _EAGER_FOR_SECONDS
            self._read(self._pacer.due(announced.union(missed), now))
            if has_other_folders:
                self._check_folders(with_watched=True)

    def _touched_since_last_poll(self) -> list[str]:
        """One stat for each file is all that a quiet poll costs."""
        before = self._polled
        self._polled = {path: discovery.signature(path) for path in {*self.live_paths, *self._recent}}
        return [path for path, signature in self._polled.items() if path not in before or before[path] != signature]

    def _sweep(self) -> None:
        walked: discovery.Folders = set()
        began = time.thread_time()
        found = discovery.scan(self._roots, walked)
        took = time.thread_time() - began
        # A folder keeps its stamp from before the scan, so that a change during the scan is looked at again.
        self._stamps = {folder: self._stamps.get(folder) for folder in walked}
        logs_changed = found != self._logs
        self._logs = found
        self._keys_by_path = {log.path: log.key for log in found.values()}
        is_first = not self.has_swept
        if self._events.watch(self._stamps):  # What was written before the watches began has no event.
            self._next_folder_check = self._next_full_check = 0
        index_changed = self._ingest.sweep(found)
        if is_first:
            by_age = sorted(found.values(), key=lambda log: log.signature.mtime_ns)
            self._recent = [log.path for log in by_age[-_RECENT_FILES:]]
            self._stamps = {(folder, root): _folder_stamp(folder) for folder, root in walked}
        patience = _SWEEP_PATIENCE * (_WATCHED_PATIENCE if self._events.exactly_watched else 1)
        self._next_sweep = time.monotonic() + min(_MAX_SWEEP_SECONDS, max(_MIN_SWEEP_SECONDS, took * patience))
        self.has_swept = True
        if logs_changed or index_changed or is_first:
            self._on_change()
        self._ingest.purge()

    def _update_roots(self) -> None:
        roots = self._find_roots()
        if roots != self._roots:
            self._roots = roots
            self._next_sweep = 0

    def _check_folders(self, *, with_watched: bool) -> None:
        skipped = () if with_watched else self._events.exactly_watched
        for (folder, root), stamp in list(self._stamps.items()):
            if folder not in skipped and (current := _folder_stamp(folder)) != stamp:
                if stamp and (current is None or current[0] != stamp[0]):
                    self._events.replaced(folder)
                self._stamps[folder, root] = current
                self._look_through(folder, root)

    def _look_through(self, folder: str, root: Root) -> None:
        """A folder that has only now come to be watched may have been written to meanwhile, so it is walked again."""
        is_unsure = True
        while is_unsure:
            walked: discovery.Folders = set()
            depth = root.depth - folder.count("/", len(root.path))
            present = {
                log.path for log in discovery.walk(root, folder, depth, walked) if log != self._logs.get(log.key)
            }
            for new_folder in walked:
                self._stamps.setdefault(new_folder, None)
            is_unsure = self._events.watch(self._stamps)
        self._read(present | {path for path in self._keys_by_path if path.rpartition("/")[0] == folder})

    def _known_log(self, path: str) -> LogFile | None:
        return self._logs.get(self._keys_by_path.get(path, ""))

    def _read(self, paths: Iterable[str]) -> bool:
        """Ingest those of these files that have changed. Returns whether any had."""
        changed = {}
        for path in paths:
            if log := self._changed_log(path):
                changed[log.key] = self._logs[log.key] = log
                self._keys_by_path[path] = log.key
        if not changed:
            return False
        changed_paths = [log.path for log in changed.values()]
        unchanged = [path for path in self._recent if path not in changed_paths]
        self._recent = [*unchanged, *changed_paths][-_RECENT_FILES:]
        self._ingest.read(changed.values())
        self._on_change()
        return True

    def _changed_log(self, path: str) -> LogFile | None:
        identified = discovery.identify(self._roots, path)
        if identified is None:
            return None
        key, root = identified
        known, signature = self._known_log(path) or self._logs.get(key), discovery.signature(path)
        if signature is None:
            if known and known.path == path:
                self._next_sweep = 0  # It was deleted, moved or compressed, and only a sweep can tell which.
            return None
        if known is None:
            return LogFile(key, path, root, signature)
        if known.path != path:
            self._next_sweep = 0  # It has the name of another log, and only a sweep can tell what it is to that one.
            return None
        return known._replace(signature=signature) if signature != known.signature else None
