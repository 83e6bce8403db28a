"""What OpenCode's text log says: which process ran which sessions, and when it asked for a permission."""

from __future__ import annotations

import os
import re
from bisect import bisect_left

from msgspec import Struct, field

from dashboard.model.work import PERSON_SECONDS
from dashboard.sources import discovery
from dashboard.sources.values import timestamp

#: Only this much of the end of a log is read.
_LONGEST = 32 << 20
_REMEMBERED_ASKS = 20
#: The first form is of the one log that all processes share, and the second of a process's own.
_SHARED = re.compile(
    rb'^timestamp=(\S+) level=\w+ run=(\w+) message=(loop|created|asking|"creating instance"|"cli starting") (.*)',
    re.MULTILINE,
)
_OWN = re.compile(rb"^INFO +(\S+) \S+ (service=(?:session\.prompt|permission) .*) (loop|asking)$", re.MULTILINE)
_SESSION = re.compile(rb"\b(?:session\.id|sessionID|^id)=(ses_[\w-]+)")
_FOLDER = re.compile(rb'directory="?([^"]*)')
_RUN = re.compile(rb"^timestamp=\S+ level=\w+ run=(\w+)", re.MULTILINE)


class Run(Struct):
    """One process."""

    first_at: float
    folder: str = ""
    is_second_generation: bool = False
    #: When it last worked on each session.
    sessions: dict[str, float] = field(default_factory=dict)
    #: When it asked for permissions. The answers are not logged.
    asked_at: list[float] = field(default_factory=list)


class RunLog:
    """Every method blocks."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._inode = self._offset = 0
        self.runs: dict[str, Run] = {}
        self._asked_at: list[float] = []

    def read(self) -> None:
        found = discovery.signature(self._path)
        if found is None or (found.inode, found.size) == (self._inode, self._offset):
            return
        if found.inode != self._inode or found.size < self._offset:
            self._inode, self._offset = found.inode, max(0, found.size - _LONGEST)
        written = self._bytes(self._offset, found.size)
        end = written.rfind(b"\n") + 1
        self._offset += end
        if self._path.endswith("/opencode.log"):
            for stamp, run_id, message, rest in _SHARED.findall(written, 0, end):
                self._note(run_id.decode(), timestamp(stamp.decode(errors="replace")) or 0, message, rest)
        else:
            for stamp, rest, message in _OWN.findall(written, 0, end):
                # Its times are cut to the second, so this is the latest that it can have been.
                self._note("", (timestamp(stamp.decode(errors="replace")) or 0) + 0.999, message, rest)

    def _bytes(self, start: int, end: int) -> bytes:
        try:
            with open(self._path, "rb", buffering=0) as file:
                return os.pread(file.fileno(), end - start, start)
        except OSError:
            return b""  # The states that need it are then unknown.

    def _note(self, run_id: str, at: float, message: bytes, rest: bytes) -> None:
        run = self.runs.setdefault(run_id, Run(at))
        if message == b"asking":
            if b"id=per_" in rest:
                run.asked_at = [*run.asked_at[-_REMEMBERED_ASKS:], at]
                self._asked_at.append(at)
        elif message == b'"cli starting"':
            run.is_second_generation = True
        elif message == b'"creating instance"':
            run.folder = run.folder or os.fsdecode(found[1] if (found := _FOLDER.search(rest)) else b"")
        elif session := _SESSION.search(rest):
            run.sessions[session[1].decode()] = at

    def run_before(self, position: int) -> Run | None:
        """That of the line that ends here. A process's place in the shared log is the end of its own last line."""
        found = _RUN.findall(self._bytes(max(0, position - (1 << 16)), position))
        return self.runs.get(found[-1].decode()) if found else None

    def was_asked(self, start: float, end: float) -> bool | None:
        """Whether any process asked for a permission between two times. None if the log does not go back so far."""
        if end - start < PERSON_SECONDS:
            return False
        self.read()
        if not any(run.first_at <= start <= max(run.sessions.values(), default=0) + 600 for run in self.runs.values()):
            return None
        self._asked_at.sort()
        return bisect_left(self._asked_at, end) > bisect_left(self._asked_at, start - 0.1)
