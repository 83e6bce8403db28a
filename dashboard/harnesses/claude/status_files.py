"""The file in which each running Claude Code keeps its state, `sessions/PID.json`, checked against the process.

A clean exit removes the file, but a kill leaves it as it was. The keys that lie beside it are never opened.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from dashboard.model.status import Owner
from dashboard.sources import discovery
from dashboard.sources.values import Json, mapping, number, parse, string
from dashboard.system import processes, terminals

#: What a process may be waiting for.
PERMISSION, INPUT, DIALOG = "permission prompt", "input needed", "dialog open"
_NAME = re.compile(r"([1-9][0-9]{0,8})\.json")
#: `shell` means that only a background command is running.
_IDLE = ("idle", "shell")
_LARGEST_FILE = 1 << 20
#: A process starts before it writes its file. This allows for the rounding of the two clocks.
_CLOCK_SLACK_SECONDS = 2


class Running(NamedTuple):
    """A live Claude Code, and what it says of itself."""

    owner: Owner
    session_id: str
    #: What the session is called, which its composer may show.
    name: str
    #: Empty where it gives none, as some versions do under `-p`.
    status: str
    waiting_for: str
    changed_at: float | None
    #: The latest time at which nothing is known to have been at work in it.
    rested_at: float
    folder: str = ""
    #: The socket on which it takes messages from other sessions, if it has one.
    inbox: str = ""

    @property
    def is_idle(self) -> bool:
        return self.status in _IDLE

    @property
    def is_asking(self) -> bool:
        """Whether it waits for a decision about a call, or for the answer to a question."""
        return self.status == "waiting" and self.waiting_for in (PERMISSION, INPUT)


class StatusScan(Struct):
    at: float
    #: By the id of the session that each has open.
    running: dict[str, Running] = field(default_factory=dict)
    #: The sessions whose process is in a container or on another machine, where it cannot be checked.
    elsewhere: set[str] = field(default_factory=set)
    #: The versions that wrote the files.
    versions: set[str] = field(default_factory=set)
    #: The id of every process that has a file.
    pids: set[int] = field(default_factory=set)


class StatusFiles:
    def __init__(self, homes: Sequence[Path]) -> None:
        self.homes = homes
        #: The last whole reading of each file, and what was made of each process.
        self._facts: dict[tuple[Path, int], Json] = {}
        self._running: dict[int, Running] = {}

    def scan(self, now: float) -> StatusScan:
        """This blocks. It raises OSError if the folder is there and cannot be read."""
        scan = StatusScan(now)
        files = [(home, pid) for home in self.homes for pid in _pids(home)]
        # A file that is being rewritten is empty for a moment.
        self._facts = {file: _read(*file) or self._facts.get(file, {}) for file in files}
        known, self._running = self._running, {}
        scan.pids = {pid for _, pid in files}
        # If two processes have one session open, the last in this order speaks for it.
        for (_, pid), facts in sorted(self._facts.items(), key=lambda pair: _urgency(pair[1])):
            if not (session_id := string(facts.get("sessionId"))):
                continue
            scan.versions.add(string(facts.get("version")))
            if _wrote(pid, facts):
                before = known.get(pid)
                owner = before.owner if before else _owner(pid, facts)
                scan.running[session_id] = self._running[pid] = _running(owner, facts, before)
            elif _is_elsewhere(string(facts.get("pidDomain"))):
                scan.elsewhere.add(session_id)
        return scan

    def afresh(self, owner: Owner) -> Running | None:
        """What one process says now. None if it has ended, or is rewriting its file. This blocks."""
        found = (_read(home, owner.pid) for home in self.homes)
        return next((_running(owner, facts, None) for facts in found if facts and _wrote(owner.pid, facts)), None)

    def home_of(self, owner: Owner) -> Path | None:
        """This blocks."""
        homes = [home for home in self.homes if discovery.signature(f"{home}/sessions/{owner.pid}.json")]
        # A process that was killed in one home may have left a file with the same id.
        return max(homes, key=lambda home: _wrote(owner.pid, _read(home, owner.pid)), default=None)


def _pids(home: Path) -> list[int]:
    folder = home / "sessions"
    names = os.listdir(folder) if folder.is_dir() else []
    return [int(found[1]) for name in names if (found := _NAME.fullmatch(name))]


def says_waiting(path: str) -> bool:
    if not _NAME.fullmatch(os.path.basename(path)):
        return False
    with suppress(OSError):
        return _facts_in(path).get("status") == "waiting"
    return False


def _read(home: Path, pid: int) -> Json:
    return _facts_in(f"{home}/sessions/{pid}.json")


def _facts_in(path: str) -> Json:
    found = discovery.signature(path)
    if found is None or found.size > _LARGEST_FILE:
        return {}
    try:
        with open(path, "rb", buffering=0) as file:
            return mapping(parse(file.read()))
    except FileNotFoundError:
        return {}  # Its process has just exited.


def _seconds(facts: Json, name: str) -> float | None:
    milliseconds = number(facts.get(name))
    return milliseconds / 1000 if milliseconds else None


def _urgency(facts: Json) -> tuple[bool, bool, bool, float]:
    status = string(facts.get("status"))
    is_asking = status == "waiting" and string(facts.get("waitingFor")) in (PERMISSION, INPUT)
    return is_asking, status == "waiting", status not in _IDLE, _seconds(facts, "statusUpdatedAt") or 0


def _wrote(pid: int, facts: Json) -> bool:
    """Whether the process that has this id now is the one that wrote the file. Ids are used again."""
    logged, actual = string(facts.get("procStart")), processes.start_ticks(pid)
    if logged.isdecimal() and actual is not None:
        return logged == str(actual)
    if not processes.is_running(pid):
        return False
    started_at, written_at = processes.started_at(pid), _seconds(facts, "startedAt")
    return started_at is not None and written_at is not None and started_at <= written_at + _CLOCK_SLACK_SECONDS


def _is_elsewhere(domain: str) -> bool:
    """On Linux the domain is `linux:MACHINE:pid:[NAMESPACE]`."""
    if not domain.startswith("linux:"):
        return False
    ours = processes.id_namespace()
    return ours is None or not domain.endswith(ours)


def _running(owner: Owner, facts: Json, before: Running | None) -> Running:
    status, changed_at = string(facts.get("status")), _seconds(facts, "statusUpdatedAt")
    rested_at = before.rested_at if before else owner.started_at or 0
    if status in _IDLE and changed_at:
        rested_at = changed_at
    return Running(
        owner,
        session_id=string(facts.get("sessionId")),
        name=string(facts.get("name")),
        status=status,
        waiting_for=string(facts.get("waitingFor")),
        changed_at=changed_at,
        rested_at=rested_at,
        folder=string(facts.get("cwd")),
        inbox=string(facts.get("messagingSocketPath")),
    )


def _owner(pid: int, facts: Json) -> Owner:
    draws = facts.get("kind") in (None, "interactive") and facts.get("entrypoint") in (None, "cli")
    return terminals.owner(pid, processes.started_at(pid), draws=draws)
