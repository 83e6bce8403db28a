"""The Codex programs that run in terminals. One that uses the daemon holds nothing that names its thread."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses import starting
from dashboard.harnesses.starting import Starting
from dashboard.model.session import Session
from dashboard.model.status import Owner
from dashboard.system import terminals
from dashboard.system.foreground import Foreground, Program

_NO_THREAD = frozenset(
    {
        "--remote", "app-server", "apply", "cloud", "debug", "e", "exec", "login", "logout", "mcp", "mcp-server",
        "plugin", "queue", "review", "sandbox", "update",
    }
)  # fmt: skip


class Client(NamedTuple):
    program: Program
    owner: Owner


class Placed(NamedTuple):
    #: By thread, for those threads of the daemon that just one client could be showing.
    viewers: dict[str, Owner]
    unlogged: dict[str, Starting]


class Clients:
    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = homes
        self._programs = Foreground("codex")
        self._owners: dict[int, Owner | None] = {}

    def scan(self, pids: list[int]) -> list[Client]:
        """This blocks. The oldest is first."""
        programs, known = self._programs.scan(pids), self._owners
        self._owners = {each.pid: known[each.pid] if each.pid in known else self._owner(each) for each in programs}
        return [Client(each, owner) for each in programs if (owner := self._owners[each.pid])]

    def _owner(self, program: Program) -> Owner | None:
        home = starting.home_of(program, "CODEX_HOME", ".codex", self._homes)
        if home is None or not _NO_THREAD.isdisjoint(program.arguments):
            return None
        return terminals.owner(program.pid, program.started_at, draws=True)


def place(
    clients: list[Client], owners: Mapping[str, Owner], sessions: Sequence[Session], now: float, *, has_locks: bool
) -> Placed:
    """Old versions take no lock, so with those a client that has no thread is only waiting for its first prompt."""
    logged = {session.id: session for session in sessions if session.transcript}
    mains = [each for each in logged.values() if each.id in owners and each.lineage.role == "main"]
    in_daemon = [each for each in mains if owners[each.id].is_server]
    placed = Placed({}, {})
    busy = {owners[each.id].pid for each in mains}
    free = [client for client in clients if client.program.pid not in busy]
    for thread in in_daemon:
        beside = [client for client in free if client.program.folder == thread.cwd]
        if len(beside) == 1 and sum(other.cwd == thread.cwd for other in in_daemon) == 1:
            placed.viewers[thread.id] = beside[0].owner
    for thread in sorted(in_daemon, key=lambda each: each.id not in placed.viewers):
        if free:
            free.remove(min(free, key=lambda client: client.program.folder != thread.cwd))
    # The ids of threads are in the order of their making.
    fresh = sorted(thread_id for thread_id in owners if thread_id not in logged)
    for program, owner in free:
        own = [each for each in fresh if owners[each].pid == program.pid]
        own = own or [each for each in fresh if owners[each].is_server and _made_at(each) >= program.started_at]
        later_starts = [other.started_at for other, _ in free if other.started_at > program.started_at]
        if own and owners[own[0]].is_server and _made_at(own[0]) >= min(later_starts, default=now):
            own = own[len(later_starts) :]
        if own:
            fresh.remove(own[0])
        elif now - program.started_at < starting.START_SECONDS:
            continue
        thread_id = own[0] if own else f"codex-{program.pid}"
        session = starting.stand_in(thread_id, "codex", program.folder, owner)
        placed.unlogged[thread_id] = Starting(session, owner, is_stuck=has_locks and not own)
    return placed


def _made_at(thread_id: str) -> float:
    try:
        return int(thread_id.replace("-", "")[:12], 16) / 1000
    except ValueError:
        return 0
