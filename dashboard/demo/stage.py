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
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from dashboard.demo import projects, story
from dashboard.demo.claude_logs import Conversation
from dashboard.demo.hcom import Hcom
from dashboard.demo.logs import Clock, Thread
from dashboard.model.actions import Action
from dashboard.settings import Settings

_PAST_SESSIONS = 26
_HOURS_APART = 13
#: The live agents began this long before the demo does, so that it opens on work in progress.
_HEAD_START_SECONDS = 59


class Stage:
    def __init__(self, home: Path, start: float) -> None:
        self.home, self._clock = home, Clock(start)
        self._logs: list[Thread | Conversation] = []
        #: The story is played in one thread, and replies come from another.
        self._lock = threading.Lock()
        #: The parts that wait for the user, with their numbers, by the id of the session.
        self._waiting: dict[str, tuple[int, story.Part]] = {}
        (home / ".codex/rules").mkdir(parents=True)
        (home / ".codex/rules/default.rules").write_text(story.RULES)
        projects.set_up(home, ["trainer", *(project for project, *_ in story.PAST)])
        self._due = sorted((at, number, part) for number, (at, part) in enumerate(self._parts(start)))
        self.advance(start)

    def _parts(self, start: float) -> Iterator[tuple[float, story.Part]]:
        """Each with the time at which it begins."""
        codex, claude = self._new_thread, self._new_conversation
        hcom, began = Hcom(self.home, self._clock), start - _HEAD_START_SECONDS
        for number in range(_PAST_SESSIONS):
            is_claudes = number % 4 == 2
            part = story.past_conversation(claude, number) if is_claudes else story.past_session(codex, number)
            yield start - (number + 1) * _HOURS_APART * 3600, part
        yield start - 860, story.docs(codex, hcom)
        yield start - 300, story.tax(claude)
        yield began - 3, story.checkout(codex)
        yield began, story.migrations(codex, hcom)
        yield began, story.rounding(codex)
        yield began, story.loader(claude)

    def _new_thread(self, project: str, title: str, parent: Thread | None = None) -> Thread:
        self._logs.append(thread := Thread(self.home, self._clock, project, title, parent, self.home / "code"))
        return thread

    def _new_conversation(self, project: str, title: str) -> Conversation:
        self._logs.append(conversation := Conversation(self.home, self._clock, project, title, self.home / "code"))
        return conversation

    def advance(self, until: float) -> None:
        with self._lock:
            while self._due[0][0] <= until:
                self._clock.now, number, part = heapq.heappop(self._due)
                self._step(number, part, None)

    def is_waiting(self, session_id: str) -> bool:
        return session_id in self._waiting

    def reply(self, session_id: str, action: Action, now: float) -> None:
        with self._lock:
            if session_id in self._waiting:
                self._clock.now = now
                self._step(*self._waiting.pop(session_id), action)

    def _step(self, number: int, part: story.Part, reply: Action | None) -> None:
        with suppress(StopIteration):  # The part is over.
            wanted = part.send(reply)
            if isinstance(wanted, str):
                self._waiting[wanted] = number, part
            else:
                heapq.heappush(self._due, (self._clock.now + wanted, number, part))

    def close(self) -> None:
        for log in self._logs:
            log.close()


def settings_for(home: Path, base: Settings) -> Settings:
    """The user's looks and keys, with none of the user's folders, and no alert that leaves the window."""
    return replace(
        base, codex_homes=(home / ".codex",), remote_homes=(), han_home=home / ".han",
        claude_homes=(home / ".claude",), opencode_home=home / "opencode", opencode_database="",
        hcom_home=home / ".hcom", cache_dir=home / "cache", data_dir=home / "data", state_dir=home / "state",
        hosts=(), alert_command=(), desktop=False, bell=False,
    )  # fmt: skip


@contextmanager
def staged() -> Iterator[Stage]:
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
            yield stage
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            stop.set()
            player.join()
