"""Notices changes to the logs in three ways, each right on its own: file events, a poll of live files, and a sweep.

macOS reports no append to a file that is held open, and inotify watches run out.
"""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue

from dashboard.index.ingest import Ingest
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.sources.discovery import LogFile, Root

_POLL_SECONDS, _EAGER_POLL_SECONDS = 0.5, 0.1
_EAGER_FOR_SECONDS = 120
#: Folders are checked every second, or at this many a second when there are more.
_FOLDERS_A_SECOND = 100
#: A sweep waits this many times as long as the last one took, and at least two seconds.
_SWEEP_PATIENCE = 1000
_RECENT_FILES = 16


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
        import watchfiles

        logging.getLogger("watchfiles").setLevel(logging.ERROR)
        try:
            for changes in watchfiles.watch(
                *self.folders,
                watch_filter=lambda _, path: ".jsonl" in path,
                step=25,
                debounce=20,
                stop_event=self._stop,
                raise_interrupt=False,
                ignore_permission_denied=True,
            ):
                self._deliver({path for _, path in changes})
        except (OSError, RuntimeError) as error:
            self.failure = str(error)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()


def watched_folders(roots: list[Root]) -> list[str]:
    """The log folders that exist. A home itself is not one: most of it is busy and none of our business."""
    return [root.path for root in roots if root.format != "titles" and os.path.isdir(root.path)]


def _folder_stamp(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


class Watcher:
    """Feeds the ingest from its own thread, and calls `on_change` there when the index has news."""

    def __init__(self, settings: Settings, ingest: Ingest, on_change: Callable[[], None]) -> None:
        self._settings, self._ingest, self._on_change = settings, ingest, on_change
        #: The files of live sessions, to be polled.
        self.live_paths: list[str] = []
        self.swept = False
        self.failure: Exception | None = None
        self.events: FileEvents | None = None
        self._roots: list[Root] = []
        self._logs: dict[str, LogFile] = {}
        self._recent: dict[str, None] = {}
        self._folders: dict[str, tuple[Root, object]] = {}
        self._next_sweep = self._next_folder_check = self._eager_until = 0.0
        self._queue: SimpleQueue[set[str] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            changed: set[str] | None = set()
            next_poll = 0.0
            while changed is not None:
                self._read(changed)
                now = time.monotonic()
                if now >= next_poll:
                    self._look_around(now)
                    next_poll = now + (_EAGER_POLL_SECONDS if now < self._eager_until else _POLL_SECONDS)
                changed = self._next_events(max(0, next_poll - time.monotonic()))
        except Exception as error:
            self.failure = error
            self._on_change()
        finally:
            if self.events:
                self.events.close()

    def _next_events(self, timeout: float) -> set[str] | None:
        changed: set[str] = set()
        try:
            while (more := self._queue.get(timeout=0 if changed else timeout)) is not None:
                changed |= more
        except Empty:
            return changed
        return None

    def _look_around(self, now: float) -> None:
        if now >= self._next_folder_check:
            self._next_folder_check = now + max(1, min(5, len(self._folders) / _FOLDERS_A_SECOND))
            self._check_folders()
        if now >= self._next_sweep:
            self._sweep()
        elif self._read([*self.live_paths, *self._recent]):
            self._eager_until = now + _EAGER_FOR_SECONDS  # No event announced that, so events may be missing.

    def _sweep(self) -> None:
        began, folders = time.thread_time(), dict[str, Root]()
        found = discovery.scan(self._roots, folders)
        took = time.thread_time() - began
        # A folder's stamp from before the scan makes sure that a change during it is looked at again.
        self._folders = {folder: (root, self._folders.get(folder, (root, None))[1]) for folder, root in folders.items()}
        changed, self._logs = found != self._logs, found
        changed |= self._ingest.sweep(found)
        if not self.swept:
            newest = sorted(found.values(), key=lambda log: log.signature.mtime_ns)[-_RECENT_FILES:]
            self._recent = dict.fromkeys(log.path for log in newest)
            self._folders = {folder: (root, _folder_stamp(folder)) for folder, root in folders.items()}
        self._next_sweep = time.monotonic() + min(120, max(2, took * _SWEEP_PATIENCE))
        if changed or not self.swept:
            self.swept = True
            self._on_change()

    def _check_folders(self) -> None:
        roots = discovery.roots(self._settings)
        if roots != self._roots:
            self._roots, self._next_sweep = roots, 0
        folders = watched_folders(roots)
        if self.events is None or self.events.folders != folders:
            if self.events:
                self.events.close()
            self.events = FileEvents(folders, self._queue.put)
        for folder, (root, stamp) in list(self._folders.items()):
            if (current := _folder_stamp(folder)) != stamp:
                inside = dict[str, Root]()
                found = {log.path for log in discovery.walk(root, folder, root.depth, inside)}
                self._folders |= {path: (root, None) for path in inside if path not in self._folders}
                self._folders[folder] = root, current
                self._read(found | {log.path for log in self._logs.values() if log.path.rpartition("/")[0] == folder})

    def _read(self, paths: Iterable[str]) -> bool:
        """Ingest those of these files that have changed. Returns whether any had."""
        changed = {}
        for path in paths:
            root = self._folders.get(path.rpartition("/")[0], (None,))[0] or self._root_of(path)
            if root is None or not (key := discovery.key_of(root, path, path.rpartition("/")[2])):
                continue
            known, signature = self._logs.get(key), discovery.signature(path)
            if signature is None:
                if known and known.path == path:  # Deleted, moved or compressed: only a sweep can tell which.
                    self._next_sweep = 0
                continue
            log = LogFile(key, path, root, signature)
            if log != known and (
                not known or known.path == path or discovery.preference(log) < discovery.preference(known)
            ):
                changed[key] = self._logs[key] = log
                self._recent.pop(path, None)
                self._recent[path] = None
        if changed:
            self._recent = dict.fromkeys(list(self._recent)[-_RECENT_FILES:])
            self._ingest.read(changed.values())
            self._on_change()
        return bool(changed)

    def _root_of(self, path: str) -> Root | None:
        return next((root for root in self._roots if root.depth and path.startswith(root.path + "/")), None)
