"""Waits until the system, or another thread, names a log that has changed."""

from __future__ import annotations

import logging
import os
import selectors
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from queue import SimpleQueue

from dashboard.sources.formats import Root
from dashboard.system import folder_events

#: watchfiles wakes at each step, and hands over an event at the second step after it. Short steps cost processor time,
#: so they are taken only for a while after a log has changed. On Linux, waiting on inotify itself needs no steps.
_ALERT_STEP_MS, _RESTING_STEP_MS, _ALERT_FOR_MS = 5, 50, 20_000
logger = logging.getLogger(__name__)


class _Watchfiles:
    """watchfiles on some folders and all below them, in a thread."""

    def __init__(self, folders: list[str], deliver: Callable[[set[str]], None], fail: Callable[[Exception], None]):
        self.folders = folders
        self._deliver, self._fail, self._stop = deliver, fail, threading.Event()
        self._thread = threading.Thread(target=self._run, name="file events", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        # `watchfiles.watch` cannot change its step, so this uses the class behind it, which watchfiles documents too.
        from watchfiles._rust_notify import RustNotify

        try:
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
            self._fail(error)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()


class FileEvents:
    """Only `announce` may be called from another thread."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self._announced: SimpleQueue[set[str]] = SimpleQueue()
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._ear, selectors.EVENT_READ)
        self._folders: folder_events.FolderEvents | None = None
        self._watchfiles: _Watchfiles | None = None

    def announce(self, paths: set[str]) -> None:
        self._announced.put(paths)
        with suppress(OSError):  # It is ringing already, or nobody listens any more.
            self._bell.send(b"!")

    def _fail(self, error: Exception) -> None:
        self.failure = getattr(error, "strerror", None) or str(error)
        logger.warning("There are no file events, so changes are found by polling", exc_info=error)

    def watch(self, folders: Collection[tuple[str, Root]]) -> bool:
        """Returns whether some folder has only now come to be watched."""
        wanted = {folder for folder, root in folders if root.watched}
        if self.failure:
            return False
        if not folder_events.IS_AVAILABLE:
            self._watch_trees(sorted({root.path for _, root in folders if root.watched and os.path.isdir(root.path)}))
            return False
        try:
            if self._folders is None:
                self._folders = folder_events.FolderEvents()
                self._selector.register(self._folders, selectors.EVENT_READ)
            self._folders.forget(self._folders.watched - wanted)
            return self._folders.watch(wanted)
        except OSError as error:
            self._fail(error)
            self._close_folders()  # Other programs need watches too.
            return False

    def _watch_trees(self, roots: list[str]) -> None:
        if roots != (self._watchfiles.folders if self._watchfiles else []):
            if self._watchfiles:
                self._watchfiles.close()
            self._watchfiles = _Watchfiles(roots, self.announce, self._fail) if roots else None

    def replaced(self, folder: str) -> None:
        if self._folders:
            self._folders.forget([folder])

    @property
    def exactly_watched(self) -> Collection[str]:
        """The folders in which every change is announced, as far as the system promises."""
        return self._folders.watched if self._folders else ()

    @property
    def is_watching(self) -> bool:
        return bool(self.exactly_watched or self._watchfiles)

    def wait(self, seconds: float) -> tuple[set[str], bool]:
        """The logs that changed, and whether folders may have come or gone."""
        changed, has_other_folders = set(), False
        for key, _ in self._selector.select(max(0, seconds)):
            if self._folders and key.fileobj is self._folders:
                files, has_other_folders = self._folders.read()
                changed |= {path for path in files if ".jsonl" in path}
            else:
                self._ear.recv(4096)
        while not self._announced.empty():
            changed |= self._announced.get()
        return changed, has_other_folders

    def _close_folders(self) -> None:
        if self._folders:
            self._selector.unregister(self._folders)
            self._folders.close()
            self._folders = None

    def close(self) -> None:
        if self._watchfiles:
            self._watchfiles.close()
        self._close_folders()
        for each in (self._selector, self._bell, self._ear):
            each.close()
