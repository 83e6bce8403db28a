"""Notices changes to the logs in three ways: by file events, by polling the live files, and by sweeping every folder.

Each way is enough on its own. File events are the quickest, but macOS reports no append to a file that is held open,
and Linux can run out of watches.
"""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue

from dashboard.index.ingest import Ingest
from dashboard.sources import discovery
from dashboard.sources.formats import LogFile, Root, Signature

#: watchfiles wakes at each step, and hands over an event at the second step after it. Short steps cost processor time,
#: so they are taken only for a while after a log has changed.
_ALERT_STEP_MS, _RESTING_STEP_MS, _ALERT_FOR_MS = 5, 50, 20_000
_POLL_SECONDS = 0.5
#: After a poll has found a change that no event announced, polls come this often for this long.
_EAGER_POLL_SECONDS, _EAGER_FOR_SECONDS = 0.1, 120
#: Folders are checked every second, or at this many a second if there are more.
_FOLDERS_A_SECOND = 100
#: The next sweep waits this many times as long as the last one took, within these bounds.
_SWEEP_PATIENCE, _MIN_SWEEP_SECONDS, _MAX_SWEEP_SECONDS = 1000, 2, 120
_RECENT_FILES = 16
logger = logging.getLogger(__name__)

#: A folder's inode and ctime, which change when a file is added to it or removed. None if it is not known.
FolderStamp = tuple[int, int] | None


class FileEvents:
    """watchfiles on a set of folders, in a thread."""

    def __init__(self, folders: list[str], deliver: Callable[[set[str]], None]) -> None:
        self.folders = folders
        self.failure: str | None = None
        self._deliver, self._stop = deliver, threading.Event()
        self._thread = threading.Thread(target=self._run, name="file events", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        if not self.folders:
            return
        # `watchfiles.watch` cannot change its step, so this uses the class behind it, which watchfiles documents too.
        from watchfiles._rust_notify import RustNotify

        try:
            # Polling is never forced, because on WSL watchfiles would then rescan every folder three times a second.
            with RustNotify(
                self.folders,
                debug=False,
                force_polling=False,
                poll_delay_ms=300,
                recursive=True,
                ignore_permission_denied=True,
            ) as events:
                step = _RESTING_STEP_MS
                while (changes := events.watch(0, step, _ALERT_FOR_MS, self._stop)) not in ("stop", "signal"):
                    if isinstance(changes, str):
                        step = _RESTING_STEP_MS
                    elif paths := {path for _, path in changes if ".jsonl" in path}:
                        step = _ALERT_STEP_MS
                        self._deliver(paths)
        except (OSError, RuntimeError) as error:
            self.failure = str(error)
            logger.warning("There are no file events, so changes are found by polling", exc_info=True)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()


def watched_folders(roots: list[Root]) -> list[str]:
    return list(dict.fromkeys(root.path for root in roots if root.watched and os.path.isdir(root.path)))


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
        self._events: FileEvents | None = None
        self._roots: list[Root] = []
        self._logs: dict[str, LogFile] = {}
        self._keys_of_branches: dict[str, str] = {}
        #: The files that changed last, oldest first. They are polled too, in case their session is not known to live.
        self._recent: list[str] = []
        self._polled: dict[str, Signature | None] = {}
        self._stamps: dict[tuple[str, Root], FolderStamp] = {}
        self._next_sweep = self._next_folder_check = self._eager_until = 0.0
        #: The paths that events named, or None when it is time to stop.
        self._queue: SimpleQueue[set[str] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def announce(self, path: str) -> None:
        """As a file event would."""
        self._queue.put({path})

    def _run(self) -> None:
        try:
            changed: set[str] | None = set()
            next_poll = 0.0
            while changed is not None:
                self._read(changed)
                now = time.monotonic()
                if now >= next_poll:
                    self._poll(now)
                    next_poll = now + (_EAGER_POLL_SECONDS if now < self._eager_until else _POLL_SECONDS)
                changed = self._next_events(max(0, next_poll - time.monotonic()))
        except Exception as error:
            self.failure = error
            self._on_change()
        finally:
            if self._events:
                self._events.close()

    def _next_events(self, timeout: float) -> set[str] | None:
        """Wait for events, and take all that have come. None means stop."""
        changed: set[str] = set()
        try:
            while (more := self._queue.get(timeout=0 if changed else timeout)) is not None:
                changed |= more
        except Empty:
            return changed
        return None

    def _poll(self, now: float) -> None:
        if now >= self._next_folder_check:
            self._next_folder_check = now + max(1, min(5, len(self._stamps) / _FOLDERS_A_SECOND))
            self._update_roots()
            self._check_folders()
        if now >= self._next_sweep or self._ingest.needs_sweep:
            self._sweep()
        elif self._read(self._touched_since_last_poll()):
            self._eager_until = now + _EAGER_FOR_SECONDS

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
        self._keys_of_branches = {log.path: log.key for log in found.values() if log.follows}
        index_changed = self._ingest.sweep(found)
        is_first = not self.has_swept
        if is_first:
            by_age = sorted(found.values(), key=lambda log: log.signature.mtime_ns)
            self._recent = [log.path for log in by_age[-_RECENT_FILES:]]
            self._stamps = {(folder, root): _folder_stamp(folder) for folder, root in walked}
        self._next_sweep = time.monotonic() + min(_MAX_SWEEP_SECONDS, max(_MIN_SWEEP_SECONDS, took * _SWEEP_PATIENCE))
        self.has_swept = True
        if logs_changed or index_changed or is_first:
            self._on_change()
        self._ingest.purge()

    def _update_roots(self) -> None:
        roots = self._find_roots()
        if roots != self._roots:
            self._roots = roots
            self._next_sweep = 0
        folders = watched_folders(roots)
        if self._events is None or self._events.folders != folders:
            if self._events:
                self._events.close()
            self._events = FileEvents(folders, self._queue.put)

    def _check_folders(self) -> None:
        for (folder, root), stamp in list(self._stamps.items()):
            current = _folder_stamp(folder)
            if current == stamp:
                continue
            walked: discovery.Folders = set()
            present = {log.path for log in discovery.walk(root, folder, root.depth, walked)}
            known = {log.path for log in self._logs.values() if log.path.rpartition("/")[0] == folder}
            for new_folder in walked:
                self._stamps.setdefault(new_folder, None)
            self._stamps[folder, root] = current
            self._read(present | known)

    def _read(self, paths: Iterable[str]) -> bool:
        """Ingest those of these files that have changed. Returns whether any had."""
        changed = {}
        for path in paths:
            if log := self._changed_log(path):
                changed[log.key] = self._logs[log.key] = log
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
        known, signature = self._logs.get(self._keys_of_branches.get(path, key)), discovery.signature(path)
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
