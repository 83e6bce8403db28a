"""The work that makes things outlast their logs: the harnesses' mirrors, and the totals in the store."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from dashboard.errors import UserError
from dashboard.harnesses.base import Mirror, MirrorRun
from dashboard.index.schema import DamagedIndexError
from dashboard.index.writer import Writer
from dashboard.model.indexing import Progress
from dashboard.store import forgotten

#: The next look at the mirrors waits this many times as long as the last one took, within these bounds.
_PATIENCE, _MIN_SECONDS, _MAX_SECONDS = 1000, 2, 120
_TOTALS_SECONDS = 60
#: Work that ends sooner than this shows no progress.
_QUIET_SECONDS = 0.25


class Keeping:
    """`on_notice` may be called in another thread."""

    def __init__(self, writer: Writer, find_mirrors: Callable[[], list[Mirror]], on_notice: Callable[[str], None]):
        self._writer, self._find_mirrors, self._on_notice = writer, find_mirrors, on_notice
        self.progress: Progress | None = None
        #: What stopped the thread. The owner raises it.
        self.failure: Exception | None = None
        self._notice = ""
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def mirror(self, on_progress: Callable[[Progress], None] = lambda _: None) -> None:
        shown_from = time.monotonic() + _QUIET_SECONDS

        def note(progress: Progress) -> None:
            if time.monotonic() > shown_from:
                self.progress = progress
                on_progress(progress)

        try:
            self._update(MirrorRun(self._is_forgotten, self._stop.is_set, note))
        finally:
            self.progress = None

    def _is_forgotten(self, path: str, size: int) -> bool:
        return bool(forgotten.among(self._writer.store, {path: size}))

    def _update(self, run: MirrorRun) -> None:
        notices = []
        for mirror in self._find_mirrors():
            try:
                mirror.update(run)
            except UserError as error:
                notices.append(str(error))
        if notices and not self._notice:
            self._on_notice("\n".join(notices))
        self._notice = "\n".join(notices)

    def follow(self) -> None:
        self._thread = threading.Thread(target=self._run, name="keeping", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        pause, next_save = 0.0, time.monotonic() + _MIN_SECONDS
        try:
            while not self._stop.wait(pause):
                began = time.thread_time()
                self.mirror()
                pause = min(_MAX_SECONDS, max(_MIN_SECONDS, (time.thread_time() - began) * _PATIENCE))
                if time.monotonic() >= next_save:
                    self._writer.save_totals()
                    next_save = time.monotonic() + _TOTALS_SECONDS
        except Exception as error:
            self.failure = error

    def close(self, live_paths: Collection[str]) -> None:
        """The next run may be weeks away, so the last minutes of the live sessions are kept now."""
        self._stop.set()
        if self._thread:
            self._thread.join()
            self._update(MirrorRun(self._is_forgotten, lambda: False, lambda _: None, live_paths))
            with suppress(UserError, DamagedIndexError):  # It may be closing for that very reason.
                self._writer.save_totals()
