"""Which processes hold Codex's locks and rollouts, and which run a thread's commands. It looks, and takes no lock."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

LOCK_FOLDER = "thread-writer-locks"
_THREAD_VARIABLE = "CODEX_THREAD_ID"
#: A new process is looked at for this long, since Codex opens its thread some time after it starts.
_YOUNG_SECONDS = 10
_CLOCK_SLACK = 0.1


class OpenFile(NamedTuple):
    name: str
    inode: int


class Owner(NamedTuple):
    pid: int
    #: None unless it is Codex by name, whose start cannot come after a turn of its own.
    started_at: float | None
    #: Codex's daemon, or another app-server, which belongs to no terminal.
    is_server: bool
    tmux_socket: str | None
    #: Itself and its ancestors, if it is a terminal's own Codex.
    lineage: frozenset[int]


@dataclass
class Seen:
    at: float
    #: The owner of each thread, by the thread's lock.
    locks: dict[str, Owner] = field(default_factory=dict)
    rollouts: dict[OpenFile, Owner] = field(default_factory=dict)
    #: The threads, of those asked about, that have a command running.
    running: set[str] = field(default_factory=set)
    #: Whether some Codex would not let us see its files.
    blind: bool = False


def _is_codex_file(path: str) -> bool:
    return (path.endswith(".lock") and f"/{LOCK_FOLDER}/" in path) or (path.endswith(".jsonl") and "/rollout-" in path)


def files_by_psutil(pid: int) -> Iterator[OpenFile]:
    for file in psutil.Process(pid).open_files():
        if _is_codex_file(file.path) and (file.path.endswith(".lock") or getattr(file, "mode", "w") != "r"):
            with suppress(FileNotFoundError):
                yield OpenFile(os.path.basename(file.path), os.stat(file.path).st_ino)


def files_by_proc(pid: int) -> Iterator[OpenFile]:
    """psutil drops paths that do not exist for us, as those of a Codex in a container do not."""
    folder = f"/proc/{pid}/fd/"
    for descriptor in os.listdir(folder):
        link = folder + descriptor
        try:
            path = os.readlink(link)
            # A pager, or another monitor, has a rollout open only for reading.
            if _is_codex_file(path) and (path.endswith(".lock") or os.lstat(link).st_mode & stat.S_IWUSR):
                yield OpenFile(os.path.basename(path), os.stat(link).st_ino)
        except FileNotFoundError:
            continue


def _start_time(process: psutil.Process) -> float:
    """On Linux psutil counts from a boot time that is rounded down to the second."""
    if not psutil.LINUX:
        return process.create_time()
    return process.create_time() - psutil.boot_time() + time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)


def _variables(process: psutil.Process, *names: str) -> list[str | None]:
    """Only the variables named are kept: an environment holds secrets."""
    try:
        return list(map(process.environ().get, names))
    except (psutil.Error, OSError):
        return [None] * len(names)


def _describe(pid: int) -> Owner:
    try:
        process = psutil.Process(pid)
        arguments, is_codex = process.cmdline()[1:], process.name().partition("-")[0] == "codex"
        tmux, parent_thread = _variables(process, "TMUX", _THREAD_VARIABLE)
        is_server = "app-server" in arguments
        in_pane = tmux and not is_server and not parent_thread and arguments[:1] != ["exec"]
        lineage = frozenset([pid, *(parent.pid for parent in process.parents())] if in_pane else [])
        return Owner(
            pid, _start_time(process) if is_codex else None, is_server, tmux and tmux.rsplit(",", 2)[0], lineage
        )
    except psutil.Error:
        return Owner(pid, None, False, None, frozenset())


def listens_on(pid: int, socket_path: str) -> bool:
    try:
        addresses = {str(connection.laddr) for connection in psutil.Process(pid).net_connections("unix")}
    except psutil.Error:
        return False
    return socket_path in map(os.path.realpath, filter(None, addresses))


class ProcessProbe:
    """Blocking. Between thorough looks it lists the files of only the holders and of new processes."""

    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = homes
        self._list_files = files_by_proc if psutil.LINUX else files_by_psutil
        self._first_seen: dict[int, float] = {}
        self._owners: dict[int, Owner] = {}
        self._hidden: set[int] = set()
        self._commands: dict[int, tuple[str | None, float]] = {}

    def look(self, requests: Mapping[str, float], *, thorough: bool) -> Seen:
        """`requests` has the time of each thread's unanswered request."""
        seen, pids = Seen(time.time()), psutil.pids()
        now = time.monotonic()
        self._first_seen = {pid: self._first_seen.get(pid, now if self._first_seen else 0) for pid in pids}
        owners, self._owners = self._owners, {}
        self._hidden &= self._first_seen.keys()
        for pid in pids:
            if thorough or pid in owners or now - self._first_seen[pid] < _YOUNG_SECONDS:
                for file in self._files(pid):
                    self._note(seen, file, self._owners.setdefault(pid, owners.get(pid) or _describe(pid)))
        if self._hidden:
            self._read_lock_table(seen)
        if requests:
            seen.running = self._running(pids, requests)
        return seen

    def _files(self, pid: int) -> list[OpenFile]:
        try:
            return list(self._list_files(pid))
        except (PermissionError, psutil.AccessDenied):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.name() == "codex" and process.uids().real == os.getuid() and process.status() != "zombie":
                    self._hidden.add(pid)
        except (OSError, psutil.Error):
            pass  # It has just ended.
        return []

    def _note(self, seen: Seen, file: OpenFile, owner: Owner) -> None:
        if not file.name.endswith(".lock"):
            seen.rollouts[file] = owner
            return
        for home in self._homes:
            # By inode, so that the copy of a home does not seem alive.
            with suppress(OSError):
                if os.stat(f"{home}/{LOCK_FOLDER}/{file.name}").st_ino == file.inode:
                    seen.locks[file.name.removesuffix(".lock")] = owner

    def _read_lock_table(self, seen: Seen) -> None:
        """A Codex that hides its files from its own user still shows in Linux's table of locks."""
        holders = {}
        with suppress(OSError):
            for line in Path("/proc/locks").read_text().splitlines():
                *_, pid, place, _, _ = line.split()
                holders[int(place.rpartition(":")[2])] = int(pid)
            for path in (path for home in self._homes for path in home.glob(f"{LOCK_FOLDER}/*.lock")):
                if (holder := holders.get(path.stat().st_ino)) in self._hidden:
                    seen.locks[path.stem] = _describe(holder)
        seen.blind = bool(self._hidden - {owner.pid for owner in seen.locks.values()})

    def _running(self, pids: list[int], requests: Mapping[str, float]) -> set[str]:
        """An earlier background command has the variable too, so only a tree that began after the request counts."""
        known, self._commands, running = self._commands, {}, set()
        for pid in pids:
            settled = pid in known and time.time() - known[pid][1] > 2  # Until then it may not have run exec.
            thread, started = self._commands[pid] = (
                known[pid] if settled else self._command(pid, min(requests.values()))
            )
            if thread and thread in requests and started >= requests[thread] - _CLOCK_SLACK:
                running.add(thread)
        return running

    @staticmethod
    def _command(pid: int, earliest: float) -> tuple[str | None, float]:
        try:
            process = psutil.Process(pid)
            started = _start_time(process)
            thread = _variables(process, _THREAD_VARIABLE)[0] if started >= earliest - _CLOCK_SLACK else None
            parent = process.parent() if thread else None
            return (None if parent and _variables(parent, _THREAD_VARIABLE)[0] == thread else thread), started
        except psutil.Error:
            return None, 0
