"""The work that makes things outlast their logs: the harnesses' mirrors, and the totals in the store."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from dashboard.errors import UserError
from dashboard.harnesses.base import Mirror, MirrorRun
from dashboard.index.schema import DamagedIndexError
from dashboard.index.sleeper import Sleeper
from dashboard.index.writer import Writer
from dashboard.model.indexing import Progress
from dashboard.store import forgotten

_LISTING_SECONDS = 5
_RETRY_SECONDS = 10
_TOTALS_SECONDS = 60
#: Work that ends sooner than this shows no progress.
_QUIET_SECONDS = 0.25


class Keeping:
    """`on_notice` may be called in another thread."""

    def __init__(self, writer: Writer, find_mirrors: Callable[[], list[Mirror]], on_notice: Callable[[str], None]):
        self._writer, self._find_mirrors, self._on_notice = writer, find_mirrors, on_notice
        self.progress: Progress | None = None
        #: What stopped a thread. The owner raises it.
        self.failure: Exception | None = None
        self._mirrors: dict[type, Mirror] = {}
        self._failing: set[type] = set()
        self._on_change: Callable[[str], None] = lambda _: None
        self._stop = threading.Event()
        self._threads: dict[object, threading.Thread] = {}
        self._sleepers: dict[object, Sleeper] = {}

    def _listed(self) -> list[Mirror]:
        """A mirror remembers what it has seen, so each is made only once."""
        for mirror in self._find_mirrors():
            self._mirrors.setdefault(type(mirror), mirror)
        return list(self._mirrors.values())

    def mirror(self, on_progress: Callable[[Progress], None]) -> None:
        for mirror in self._listed():
            self._update(mirror, on_progress)

    def _update(
        self, mirror: Mirror, on_progress: Callable[[Progress], None], only: Collection[str] | None = None
    ) -> float:
        shown_from, has_shown = time.monotonic() + _QUIET_SECONDS, False

        def note(progress: Progress) -> None:
            nonlocal has_shown
            if has_shown := time.monotonic() > shown_from:
                self.progress = progress
                on_progress(progress)

        def is_stopped() -> bool:
            return only is None and self._stop.is_set()

        run = MirrorRun(self._is_forgotten, is_stopped, note, self._on_change, only)
        if sleeper := self._sleepers.get(mirror):
            run = run._replace(wake_on=sleeper.wake_on)
        try:
            pause = mirror.update(run)
        except UserError as error:
            if type(mirror) not in self._failing:
                self._on_notice(str(error))
            self._failing.add(type(mirror))
            return _RETRY_SECONDS
        finally:
            self.progress = None if has_shown else self.progress
        self._failing.discard(type(mirror))
        return pause

    def _is_forgotten(self, path: str, size: int) -> bool:
        return bool(forgotten.among(self._writer.store, {path: size}))

    def follow(self, on_change: Callable[[str], None]) -> None:
        """Each mirror gets a thread, so that a long copy by one holds up no other."""
        self._on_change, next_save = on_change, time.monotonic() + _LISTING_SECONDS

        def look_after() -> float:
            nonlocal next_save
            for mirror in self._listed():
                if mirror not in self._threads:
                    self._repeat(mirror, partial(self._update, mirror, lambda _: None))
            if time.monotonic() >= next_save:
                self._writer.save_totals()
                next_save = time.monotonic() + _TOTALS_SECONDS
            return _LISTING_SECONDS

        self._repeat(self, look_after)

    def _repeat(self, name: object, work: Callable[[], float]) -> None:
        sleeper = self._sleepers[name] = Sleeper()

        def run() -> None:
            try:
                while sleeper.sleep(work()):
                    pass
            except Exception as error:
                self.failure = error

        self._threads[name] = threading.Thread(target=run, name="keeping", daemon=True)
        self._threads[name].start()

    def _end_thread(self, name: object) -> None:
        if sleeper := self._sleepers.pop(name, None):
            sleeper.stop()
            self._threads[name].join()
            sleeper.close()

    def close(self, live_paths: Collection[str]) -> None:
        """The next run may be weeks away, so the last minutes of the live sessions are kept now."""
        self._stop.set()
        if not self._threads:
            return
        self._end_thread(self)  # It goes first, because it starts the others.
        for name in list(self._sleepers):
            self._end_thread(name)
        for mirror in self._mirrors.values():
            self._update(mirror, lambda _: None, live_paths)
        with suppress(UserError, DamagedIndexError):  # It may be closing for that very reason.
            self._writer.save_totals()
