"""Looks at this machine's processes. Every function blocks, and none takes a lock or sends a signal.

A process can end at any moment, so a function that is asked about one that is gone gives an empty answer.
"""

from __future__ import annotations

import os
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_PSEUDO_TERMINALS = range(136, 144)


class OpenFile(NamedTuple):
    name: str
    inode: int
    #: None where the system does not say, which is everywhere but on Linux.
    is_writable: bool | None


class Process(NamedTuple):
    name: str
    arguments: list[str]
    started_at: float


class Ancestor(NamedTuple):
    pid: int
    name: str
    #: Its terminal, such as `pts/4`, if it has one.
    device: str


class Job(NamedTuple):
    """A process's place in its terminal."""

    #: It is the same for all the processes of one terminal.
    terminal: str
    #: Whether it runs, and what is typed in the terminal goes to its group.
    is_in_front: bool


def all_ids() -> list[int]:
    return psutil.pids()


def open_files(pid: int, is_wanted: Callable[[str], bool]) -> list[OpenFile]:
    """Those of a process's open files whose path is wanted. Raises PermissionError if the process hides them."""
    list_files = files_by_proc if psutil.LINUX else files_by_psutil
    try:
        return list(list_files(pid, is_wanted))
    except (PermissionError, psutil.AccessDenied) as error:
        raise PermissionError from error
    except (OSError, RuntimeError, psutil.Error):  # On macOS, psutil raises RuntimeError for a process that is ending.
        return []


def files_by_psutil(pid: int, is_wanted: Callable[[str], bool]) -> Iterator[OpenFile]:
    for file in psutil.Process(pid).open_files():
        if is_wanted(file.path):
            mode = getattr(file, "mode", None)
            with suppress(FileNotFoundError):  # The file was moved while we looked.
                inode = os.stat(file.path).st_ino
                yield OpenFile(os.path.basename(file.path), inode, None if mode is None else mode != "r")


def files_by_proc(pid: int, is_wanted: Callable[[str], bool]) -> Iterator[OpenFile]:
    """psutil leaves out paths that do not exist for us, which would hide an agent that runs in a container."""
    folder = f"/proc/{pid}/fd/"
    for descriptor in os.listdir(folder):
        link = folder + descriptor
        try:
            path = os.readlink(link)
            if is_wanted(path):
                is_writable = bool(os.lstat(link).st_mode & stat.S_IWUSR)
                yield OpenFile(os.path.basename(path), os.stat(link).st_ino, is_writable)
        except FileNotFoundError:
            continue  # The file was closed while we looked.


def open_file_sizes(pid: int, is_wanted: Callable[[str], bool]) -> list[int]:
    """The sizes of those of a process's open files whose path is wanted."""
    try:
        return sorted(os.stat(file.path).st_size for file in psutil.Process(pid).open_files() if is_wanted(file.path))
    except (OSError, RuntimeError, psutil.Error):
        return []


def positions(pid: int, is_wanted: Callable[[str], bool]) -> list[tuple[str, int | None]]:
    """The wanted paths among a process's open files, each with its place in the file. Only Linux gives that."""
    try:
        files = psutil.Process(pid).open_files()
    except (OSError, RuntimeError, psutil.Error):
        return []
    return [(file.path, getattr(file, "position", None)) for file in files if is_wanted(file.path)]


def job(pid: int) -> Job | None:
    """psutil does not know which group is in front, and its list of terminals goes out of date."""
    return job_by_proc(pid) if psutil.LINUX else job_by_ps(pid)


def _stat_fields(pid: int) -> list[str]:
    """Those after the name, which may hold spaces and brackets. The first is the state."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            return file.read().rpartition(b")")[2].decode().split()
    except OSError:
        return []


def job_by_proc(pid: int) -> Job | None:
    if not (fields := _stat_fields(pid)):
        return None
    state, _parent, group, _session, terminal, front_group = fields[:6]
    return _job(state, group, front_group, terminal)


def job_by_ps(pid: int) -> Job | None:
    argv = ["ps", "-o", "stat=", "-o", "pgid=", "-o", "tpgid=", "-o", "tty=", "-p", str(pid)]
    fields = subprocess.run(argv, capture_output=True, text=True, check=False).stdout.split()
    return _job(*fields) if fields else None


def _job(state: str, group: str, front_group: str, terminal: str) -> Job:
    is_stopped = state[0] in "TtZ"
    return Job(terminal, is_in_front=group == front_group and not is_stopped)


def child_ids(pid: int) -> list[int]:
    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def name_of(pid: int) -> str:
    try:
        if not psutil.LINUX:
            return psutil.Process(pid).name()
        with open(f"/proc/{pid}/comm", "rb", buffering=0) as file:
            return file.read().decode(errors="replace").rstrip("\n")
    except (OSError, psutil.Error):
        return ""


def describe(pid: int) -> Process | None:
    try:
        process = psutil.Process(pid)
        return Process(process.name(), process.cmdline()[1:], _start_time(process))
    except psutil.Error:
        return None


def started_at(pid: int) -> float | None:
    try:
        return _start_time(psutil.Process(pid))
    except psutil.Error:
        return None


def _start_time(process: psutil.Process) -> float:
    if not psutil.LINUX:
        return process.create_time()
    # On Linux psutil counts from a boot time that is rounded down to the second, which is too rough for us.
    booted_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return process.create_time() - psutil.boot_time() + booted_at


def start_ticks(pid: int) -> int | None:
    """When a process started, in clock ticks since the boot. Only Linux gives this, and not for a zombie."""
    fields = _stat_fields(pid)
    return None if not fields or fields[0] == "Z" else int(fields[19])


def is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def id_namespace() -> str | None:
    """The machine and the namespace in which our process ids hold, as `MACHINE:pid:[NUMBER]`. Only Linux has these."""
    if not psutil.LINUX:
        return None
    machine = ""
    with suppress(OSError):  # A container often has no machine id.
        machine = Path("/etc/machine-id").read_text().strip()
    return f"{machine}:{os.readlink('/proc/self/ns/pid')}"


def parent_id(pid: int) -> int | None:
    try:
        return psutil.Process(pid).ppid() or None
    except psutil.Error:
        return None


def ancestors(pid: int) -> list[Ancestor]:
    """A process, its parent, and so on."""
    found = []
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in [process, *process.parents()]:
            found.append(Ancestor(each.pid, each.name(), _device(each)))
    return found


def _device(process: psutil.Process) -> str:
    """On Linux, psutil's list of terminals is made once, and so lacks any that was opened later."""
    if psutil.LINUX:
        number = int((_stat_fields(process.pid) or ["0"] * 5)[4])
        if os.major(number) in _PSEUDO_TERMINALS:
            return f"pts/{(os.major(number) - _PSEUDO_TERMINALS.start) * 256 + os.minor(number)}"
    return (process.terminal() or "").removeprefix("/dev/")


def variables(pid: int, *names: str) -> list[str | None]:
    """The values of some environment variables. The rest are dropped at once, because they hold secrets."""
    try:
        return list(map(psutil.Process(pid).environ().get, names))
    except (psutil.Error, OSError):
        return [None] * len(names)


def hides_variables(pid: int) -> bool:
    """macOS shows an empty environment for its own protected programs, such as `sleep`."""
    try:
        return psutil.MACOS and not psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return False


def is_our_running(pid: int, name: str) -> bool:
    """Whether a process is a running program of this name that belongs to our user."""
    try:
        process = psutil.Process(pid)
        return process.name() == name and process.uids().real == os.getuid() and process.status() != "zombie"
    except psutil.Error:
        return False


def listens_on(pid: int, socket_path: str) -> bool:
    try:
        connections = psutil.Process(pid).net_connections("unix")
    except psutil.Error:
        return False
    return any(
        connection.laddr and os.path.realpath(str(connection.laddr)) == socket_path for connection in connections
    )


def lock_holders() -> dict[int, int]:
    """The process that holds each locked file, by the file's inode. Only Linux has such a table."""
    try:
        table = Path("/proc/locks").read_text()
    except OSError:
        return {}
    holders = {}
    for line in table.splitlines():
        *_, pid, device_and_inode, _start, _end = line.split()
        holders[int(device_and_inode.rpartition(":")[2])] = int(pid)
    return holders
