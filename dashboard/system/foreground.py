"""Finds the user's programs by their name, or only those that are in front in a terminal."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

import psutil

from dashboard.system import processes

#: Until a process is this old it may not have called exec, so its name may still change.
_EXEC_SECONDS = 3


class Program(NamedTuple):
    pid: int
    arguments: list[str]
    folder: str
    started_at: float


class NamedProcesses:
    """It reads the name of each process only while that is new."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._first_seen: dict[int, float] = {}
        self._named: set[int] = set()

    def scan(self, pids: list[int]) -> list[Program]:
        """This blocks."""
        now, known = time.monotonic(), self._first_seen
        self._first_seen = {pid: known.get(pid, now if known else 0) for pid in pids}
        new = {pid for pid, at in self._first_seen.items() if pid not in known or now - at < _EXEC_SECONDS}
        self._named = (self._named & self._first_seen.keys()) - new
        self._named |= {pid for pid in new if processes.name_of(pid) in self._names}
        return sorted(filter(None, map(_program, self._named)), key=lambda program: program.started_at)


class Foreground(NamedProcesses):
    def scan(self, pids: list[int]) -> list[Program]:
        return [program for program in super().scan(pids) if (job := processes.job(program.pid)) and job.is_in_front]


def _program(pid: int) -> Program | None:
    if (process := processes.describe(pid)) is None:
        return None
    try:
        own = psutil.Process(pid)
        return (
            Program(pid, process.arguments, own.cwd(), process.started_at) if own.uids().real == os.getuid() else None
        )
    except psutil.Error:
        return None
