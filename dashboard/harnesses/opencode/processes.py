"""Finds OpenCode's processes, and the sessions that each one has. Everything here blocks."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from msgspec import Struct, field

from dashboard.harnesses.opencode import database, places
from dashboard.harnesses.opencode.database import DatabaseError, SessionRow
from dashboard.harnesses.opencode.run_log import Run, RunLog
from dashboard.model.status import Owner
from dashboard.settings import Settings
from dashboard.system import processes, terminals
from dashboard.system.foreground import NamedProcesses, Program

#: npm and Nix start it under other names.
_NAMES = ("opencode", ".opencode", "opencode.exe", ".opencode-wrapp")
_SERVERS = ("serve", "web", "acp")
#: A process has logged its first line within this time.
_START_SECONDS = 20
_LOG_FILE = re.compile(r"/log/[^/]+\.log$")


class Running(Struct):
    program: Program
    owner: Owner
    #: Whether it holds the database open. In the second generation, a terminal only shows what the service runs.
    runs_sessions: bool
    #: None unless its log tells.
    run: Run | None = None
    #: The session that it shows, and whether that rests only on its folder and the time.
    shown: str | None = None
    is_guess: bool = False
    #: Those that it may be working on.
    sessions: set[str] = field(default_factory=set)
    #: When each of its child processes started.
    children: list[float] = field(default_factory=list)

    @property
    def is_service(self) -> bool:
        is_second = "--service" in self.program.arguments or (self.run is not None and self.run.is_second_generation)
        return self.runs_sessions and is_second

    @property
    def is_terminal(self) -> bool:
        """Whether it is the program with a screen, and no other command."""
        first = next(iter(self.program.arguments), "-")
        is_plain = first.startswith(("-", ".", "/", "~")) or os.path.isdir(f"{self.program.folder}/{first}")
        return is_plain and bool(self.owner.seat.device)


class Scanner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = os.path.realpath(settings.opencode_home)
        self._named = NamedProcesses(*_NAMES)
        shared = f"{self._home}/log/opencode.log"
        self._logs = {shared: RunLog(shared)}
        self._databases: list[str] = []
        self._state: object = None
        self._found: list[Running] = []
        self._rows: dict[str, SessionRow] = {}
        self._in_turn: set[str] = set()

    def _state_now(self) -> object:
        home = self._home
        return [*map(places.state_of, self._databases), *map(_size_and_time, [home, f"{home}/log", *self._logs])]

    def is_unchanged(self) -> bool:
        """While OpenCode writes nothing and its processes live, all stays as it was. This is quick."""
        return self._state_now() == self._state and all(processes.is_running(each.program.pid) for each in self._found)

    def scan(self, *, looks_for_commands: bool) -> list[Running]:
        databases = self._databases = places.databases(self._settings)
        self._state = self._state_now()
        known = {(each.program.pid, round(each.program.started_at)): each.owner for each in self._found}
        programs = self._named.scan(processes.all_ids()) if databases else []
        running = list(filter(None, (self._running(program, databases, known) for program in programs)))
        if running:
            self._read_sessions(databases, running)
        self._assign(running)
        self._found = running
        for each in self._found if looks_for_commands else ():
            each.children = list(filter(None, map(processes.started_at, processes.child_ids(each.program.pid))))
        return self._found

    def _running(self, program: Program, databases: list[str], known: dict[tuple[int, int], Owner]) -> Running | None:
        real = set(map(os.path.realpath, databases))
        places_in = processes.positions(program.pid, lambda path: path in real or path.startswith(f"{self._home}/log/"))
        if not places_in:
            return None  # It uses another folder.
        is_server = not set(program.arguments[:1]).isdisjoint(_SERVERS)
        owner = known.get((program.pid, round(program.started_at)))
        owner = owner or terminals.owner(program.pid, program.started_at, draws=not is_server, is_server=is_server)
        running = Running(program, owner, any(path in real for path, _ in places_in))
        for path, position in sorted(places_in, key=lambda place: -(place[1] or 0)):
            if _LOG_FILE.search(path) and running.run is None:
                running.run = self._run_of(program, path, position)
        return running

    def _run_of(self, program: Program, path: str, position: int | None) -> Run | None:
        log = self._logs.setdefault(path, RunLog(path))
        log.read()
        if not path.endswith("/opencode.log"):
            return log.runs.get("")
        if position is not None:
            return log.run_before(position)
        fitting = [
            run
            for run in log.runs.values()
            if run.folder == program.folder and 0 <= run.first_at - program.started_at < _START_SECONDS
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _read_sessions(self, databases: list[str], running: Sequence[Running]) -> None:
        named = {
            each for process in running for each in (*(process.run.sessions if process.run else ()), _resumed(process))
        }
        earliest_ms = min(process.program.started_at for process in running) * 1000
        rows: dict[str, SessionRow] = {}
        in_turn: set[str] = set()
        with suppress(DatabaseError):  # What was last known stays, and `doctor` reports the cause.
            for path in databases:
                with database.opened(path) as db:
                    found = db.sessions(named | db.recent_ids() | self._in_turn)
                    rows |= found
                    fresh = (row for row in found.values() if row.is_second and row.updated_ms >= earliest_ms)
                    in_turn |= {row.id for row in fresh if db.is_in_turn(row)}
            self._rows, self._in_turn = rows, in_turn

    def _assign(self, running: Sequence[Running]) -> None:
        rows = self._rows
        mains = sorted((row for row in rows.values() if not row.parent_id), key=lambda row: -row.updated_ms)
        worked = [
            (at, each, process) for process in running if process.run for each, at in process.run.sessions.items()
        ]
        # A session that two processes have had belongs to the later.
        for _, session_id, process in {
            entry[1]: entry for entry in sorted(worked, key=lambda entry: entry[0])
        }.values():
            process.sessions.add(session_id)
        for process in running:
            if process.is_service:
                since_ms = process.program.started_at * 1000
                process.sessions = {each for each in self._in_turn if rows[each].updated_ms >= since_ms}
            elif process.run and (own := [row.id for row in mains if row.id in process.sessions]):
                process.shown = max(own, key=process.run.sessions.__getitem__)
            elif process.is_terminal and _resumed(process) in rows:
                process.shown = _resumed(process)
        taken = {process.shown for process in running}
        for process in reversed(running):
            if process.is_terminal and (not process.runs_sessions or process.is_service):
                since_ms, folder = process.program.started_at * 1000, process.program.folder
                fitting = (
                    row.id for row in mains if row.is_second and row.folder == folder and row.updated_ms >= since_ms
                )
                if latest := next((each for each in fitting if each == process.shown or each not in taken), None):
                    process.shown, process.is_guess = latest, latest != process.shown
                    taken.add(latest)


def _size_and_time(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def _resumed(process: Running) -> str:
    """The session that its arguments name. After a fork, that is no longer the one that it has."""
    words = [part for word in process.program.arguments for part in word.split("=", 1)]
    named = (after for before, after in pairwise(words) if before in ("--session", "-s"))
    return "" if "--fork" in words else next(named, "")
