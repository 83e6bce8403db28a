"""Which processes hold Codex's locks and rollouts, and which of them run a thread's commands."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from dashboard.harnesses.codex.clients import Client, Clients
from dashboard.model.status import Owner
from dashboard.system import processes, terminals
from dashboard.system.processes import OpenFile

_LOCK_FOLDER = "thread-writer-locks"
#: Codex sets this in the environment of every command that it runs.
_THREAD_VARIABLE = "CODEX_THREAD_ID"
#: A new process is looked at for this long, because Codex opens its thread some time after it starts.
_YOUNG_SECONDS = 10
#: Until a process is this old it may not have called exec, so its environment may still change.
_EXEC_SECONDS = 2
_CLOCK_SLACK_SECONDS = 0.1


class ProcessScan(Struct):
    at: float
    #: The owner of each thread whose lock is held, by the thread's id.
    locks: dict[str, Owner] = field(default_factory=dict)
    #: The owner of each rollout that is open for writing.
    rollouts: dict[OpenFile, Owner] = field(default_factory=dict)
    #: Those of the threads that were asked about that have a command running.
    running_commands: set[str] = field(default_factory=set)
    #: Whether some Codex would not let us see its files.
    is_partial: bool = False
    clients: list[Client] = field(default_factory=list)
    #: Whether a version that takes locks has run in one of the homes.
    has_locks: bool = False


class Asked(NamedTuple):
    """When a thread made its open request, and the process that runs the thread."""

    at: float
    owner_pid: int


class _Command(NamedTuple):
    #: None unless the process is the top of a tree that a thread started.
    thread_id: str | None
    started_at: float
    #: Its parent, if its environment cannot be seen.
    hidden_child_of: int | None = None


class ThreadProgress(NamedTuple):
    """How far a thread has come. Once a request is settled, its command is running or the rollout has grown."""

    rollout_sizes: list[int]
    command_pids: list[int]


def progress(pid: int, thread_id: str) -> ThreadProgress:
    """This blocks. It asks the process, because the index may be a moment behind."""
    commands = [
        child
        for child in processes.child_ids(pid)
        if processes.variables(child, _THREAD_VARIABLE) == [thread_id] or processes.hides_variables(child)
    ]
    sizes = processes.open_file_sizes(pid, lambda path: path.endswith(".jsonl") and thread_id in os.path.basename(path))
    return ThreadProgress(sizes, sorted(commands))


def _is_codex(pid: int) -> bool:
    process = processes.describe(pid)
    return process is not None and process.name.partition("-")[0] == "codex"


def _is_lock(path: str) -> bool:
    return path.endswith(".lock")


def _is_codex_file(path: str) -> bool:
    if _is_lock(path):
        return f"/{_LOCK_FOLDER}/" in path
    return path.endswith(".jsonl") and "/rollout-" in path


def _owner(pid: int) -> Owner:
    process = processes.describe(pid)
    if process is None:
        return Owner(pid)
    (parent_thread,) = processes.variables(pid, _THREAD_VARIABLE)
    is_server = "app-server" in process.arguments
    draws = not is_server and not parent_thread and process.arguments[:1] != ["exec"]
    return terminals.owner(pid, process.started_at if _is_codex(pid) else None, draws=draws, is_server=is_server)


class ProcessScanner:
    """Unless a scan is thorough, it lists the files of only the known owners and of new processes."""

    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = homes
        self._first_seen: dict[int, float] = {}
        self._owners: dict[int, Owner] = {}
        #: The Codex processes that hide their files from us.
        self._hidden: set[int] = set()
        self._commands: dict[int, _Command] = {}
        self._clients = Clients(homes)

    def scan(self, now: float, requests: Mapping[str, Asked], *, thorough: bool) -> ProcessScan:
        """This blocks. `requests` has the open request of each thread to look for a command of."""
        scan = ProcessScan(now)
        pids = processes.all_ids()
        young = self._young(pids)
        self._hidden.intersection_update(pids)
        known, self._owners = self._owners, {}
        for pid in pids:
            is_likely = thorough or pid in known or pid in young
            if is_likely and (files := self._codex_files(pid)):
                owner = self._owners[pid] = known.get(pid) or _owner(pid)
                self._note_files(scan, files, owner)
        scan.clients = self._clients.scan(pids)
        scan.has_locks = bool(scan.clients) and any((home / _LOCK_FOLDER).is_dir() for home in self._homes)
        if self._hidden:
            self._read_lock_table(scan)
        if requests:
            scan.running_commands = self._threads_with_commands(pids, requests)
        return scan

    def _young(self, pids: list[int]) -> set[int]:
        now = time.monotonic()
        # The processes of the first scan are not new. They were there before we started.
        first_seen_default = now if self._first_seen else now - _YOUNG_SECONDS
        self._first_seen = {pid: self._first_seen.get(pid, first_seen_default) for pid in pids}
        return {pid for pid, at in self._first_seen.items() if now - at < _YOUNG_SECONDS}

    def _codex_files(self, pid: int) -> list[OpenFile]:
        try:
            files = processes.open_files(pid, _is_codex_file)
        except PermissionError:
            if processes.is_our_running(pid, "codex"):
                self._hidden.add(pid)
            return []
        # A pager, or another monitor, has a rollout open only for reading. If that cannot be told, only Codex counts.
        return [
            file
            for file in files
            if _is_lock(file.name) or file.is_writable or (file.is_writable is None and _is_codex(pid))
        ]

    def _note_files(self, scan: ProcessScan, files: list[OpenFile], owner: Owner) -> None:
        for file in files:
            if not _is_lock(file.name):
                scan.rollouts[file] = owner
            elif file.inode in self._lock_inodes(file.name):
                scan.locks[file.name.removesuffix(".lock")] = owner

    def _lock_inodes(self, name: str) -> list[int]:
        """Locks are compared by inode, so that the copy of a live home does not seem alive."""
        inodes = []
        for home in self._homes:
            with suppress(OSError):  # The lock is in another home, or has just been released.
                inodes.append(os.stat(f"{home}/{_LOCK_FOLDER}/{name}").st_ino)
        return inodes

    def _read_lock_table(self, scan: ProcessScan) -> None:
        """A Codex that hides its files from its own user still shows in Linux's table of locks."""
        holders = processes.lock_holders()
        for home in self._homes:
            for path in home.glob(f"{_LOCK_FOLDER}/*.lock"):
                for inode in self._lock_inodes(path.name):
                    if holders.get(inode) in self._hidden:
                        scan.locks[path.stem] = _owner(holders[inode])
        scan.is_partial = bool(self._hidden - {owner.pid for owner in scan.locks.values()})

    def _threads_with_commands(self, pids: list[int], requests: Mapping[str, Asked]) -> set[str]:
        """An earlier background command has the variable too, so only a tree that began after the request counts."""
        known, self._commands = self._commands, {}
        earliest, now = min(asked.at for asked in requests.values()), time.time()
        running = set()
        for pid in pids:
            command = known.get(pid)
            if command is None or now - command.started_at <= _EXEC_SECONDS:
                command = _command(pid, earliest)
            self._commands[pid] = command
            thread_id = command.thread_id or _only_asker_in(command.hidden_child_of, requests)
            if (
                thread_id
                and thread_id in requests
                and command.started_at >= requests[thread_id].at - _CLOCK_SLACK_SECONDS
            ):
                running.add(thread_id)
        return running


def _only_asker_in(pid: int | None, requests: Mapping[str, Asked]) -> str | None:
    askers = [thread_id for thread_id, asked in requests.items() if asked.owner_pid == pid]
    return askers[0] if len(askers) == 1 else None


def _command(pid: int, earliest: float) -> _Command:
    started_at = processes.started_at(pid) or 0
    if started_at < earliest - _CLOCK_SLACK_SECONDS:
        return _Command(None, started_at)
    if processes.hides_variables(pid):
        return _Command(None, started_at, hidden_child_of=processes.parent_id(pid))
    (thread_id,) = processes.variables(pid, _THREAD_VARIABLE)
    parent = processes.parent_id(pid) if thread_id else None
    if parent and processes.variables(parent, _THREAD_VARIABLE) == [thread_id]:
        return _Command(None, started_at)
    return _Command(thread_id, started_at)
