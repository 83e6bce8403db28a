"""Plays the story into a temporary home, which the real watcher and index then read."""

from __future__ import annotations

import heapq
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from dashboard.demo import story
from dashboard.demo.hcom import Hcom
from dashboard.demo.logs import Clock, Thread
from dashboard.settings import Settings

_PAST_SESSIONS = 26
_HOURS_APART = 13
#: The live agents began this long before the demo does, so that it opens on work in progress.
_HEAD_START_SECONDS = 59


class Stage:
    def __init__(self, home: Path, start: float) -> None:
        self._home, self._clock = home, Clock(start)
        self._threads: list[Thread] = []
        hcom, new, began = Hcom(home, self._clock), self._new_thread, start - _HEAD_START_SECONDS
        (home / ".codex/rules").mkdir(parents=True)
        (home / ".codex/rules/default.rules").write_text(story.RULES)
        parts = [(start - (n + 1) * _HOURS_APART * 3600, story.past_session(new, n)) for n in range(_PAST_SESSIONS)]
        parts += [(start - 860, story.docs(new, hcom)), (began, story.migrations(new, hcom))]
        parts += [(began, story.rounding(new)), (began - 3, story.checkout(new))]
        self._due = sorted((at, number, part) for number, (at, part) in enumerate(parts))
        self.advance(start)

    def _new_thread(self, project: str, title: str, parent: Thread | None = None) -> Thread:
        self._threads.append(Thread(self._home, self._clock, project, title, parent))
        return self._threads[-1]

    def advance(self, until: float) -> None:
        while self._due[0][0] <= until:
            self._clock.now, number, part = heapq.heappop(self._due)
            if (pause := next(part, None)) is not None:
                heapq.heappush(self._due, (self._clock.now + pause, number, part))

    def close(self) -> None:
        for thread in self._threads:
            thread.close()


def settings_for(home: Path, base: Settings) -> Settings:
    """The user's looks and keys, with none of the user's folders, and no alert that leaves the window."""
    return replace(
        base, codex_homes=(home / ".codex",), remote_homes=(), han_home=home / ".han", claude_home=home / ".claude",
        hcom_home=home / ".hcom", cache_dir=home / "cache", data_dir=home / "data", state_dir=home / "state",
        alert_command=(), desktop=False, bell=False,
    )  # fmt: skip


@contextmanager
def staged(base: Settings) -> Iterator[Settings]:
    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory(prefix="codexdash-demo-") as folder,
        closing(Stage(Path(folder), time.time())) as stage,
    ):

        def play() -> None:
            while not stop.wait(0.1):
                stage.advance(time.time())

        player = threading.Thread(target=play, name="demo")
        player.start()

        def vanish(received: int, _: object) -> None:
            """Cleans up after a signal that comes before or after the app. While the app runs, it takes the signals."""
            stop.set()
            player.join()
            for _attempt in range(3):  # The index may still be writing.
                shutil.rmtree(folder, ignore_errors=True)
            os._exit(128 + received)

        handlers = {number: signal.signal(number, vanish) for number in (signal.SIGTERM, signal.SIGHUP)}
        try:
            yield settings_for(Path(folder), base)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            stop.set()
            player.join()
