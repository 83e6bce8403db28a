"""Gathers the observations, and says which of them are about which thread."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import psutil

from dashboard.events import Session
from dashboard.harnesses.codex import daemon
from dashboard.harnesses.codex.daemon import Daemon
from dashboard.index.queries import Index
from dashboard.live.status import Evidence, believable
from dashboard.settings import Settings
from dashboard.sources import hcom
from dashboard.sources.discovery import signature
from dashboard.sources.hcom import Hcom, Identity
from dashboard.system import tmux
from dashboard.system.processes import Owner, ProcessProbe, Seen, listens_on
from dashboard.system.tmux import Pane

#: Older observations of processes are not trusted.
_STALE_SECONDS = 8
_RETRY_DAEMON_SECONDS = 3


class Observer:
    def __init__(self, settings: Settings, on_change: Callable[[], None] = lambda: None) -> None:
        self._settings, self._on_change = settings, on_change
        self._local_homes = [home for home in settings.codex_homes if home not in settings.remote_homes]
        self.processes = ProcessProbe(self._local_homes)
        self.seen: Seen | None = None
        self.owners: dict[str, Owner] = {}
        self.panes: dict[int, Pane] = {}
        self.daemons: dict[Path, Daemon] = {}
        self.hcom = Hcom()
        #: When each thread was last seen with an owner.
        self.last_owned: dict[str, float] = {}
        self._hcom_signature: object = (None, None)
        self._daemon_tried: dict[tuple[Path, int], float] = {}
        self._listeners: set[int] = set()
        #: The time of each thread's request that was seen running. Its process ends a moment before the log says so.
        self._ran: dict[str, float] = {}

    async def probe_processes(self, index: Index, sessions: Iterable[Session], *, thorough: bool) -> None:
        requests = {
            s.id: s.request_at for s in sessions if s.request_at and s.request != "answer" and s.id in self.owners
        }
        try:
            seen = await asyncio.to_thread(self.processes.look, requests, thorough=thorough)
        except (OSError, psutil.Error):
            self.seen, self.owners = None, {}
            return
        indexed = await index.rollouts_by_name(file.name for file in seen.rollouts) if seen.rollouts else {}
        by_rollout = {
            indexed[f.name][0]: owner for f, owner in seen.rollouts.items() if indexed.get(f.name, "..")[1] == f.inode
        }
        self.seen, self.owners = seen, by_rollout | seen.locks
        self._ran = {t: at for t, at in requests.items() if t in seen.running or self._ran.get(t) == at}
        recent = {
            thread: at for thread, at in self.last_owned.items() if at > seen.at - self._settings.ended_minutes * 60
        }
        self.last_owned = recent | dict.fromkeys(self.owners, seen.at)

    async def probe_panes(self, sessions: Iterable[Session]) -> None:
        """Only for threads that might be asking, as each look starts a process."""
        owners = {self.owners[s.id] for s in sessions if s.id in self.owners and s.last_turn == "unfinished"}
        sockets = {owner.tmux_socket for owner in owners if owner.lineage}
        panes = [pane for listed in await asyncio.gather(*map(tmux.panes, sockets)) for pane in listed]
        self.panes = {o.pid: p for o in owners for p in panes if p.pid in o.lineage and p.socket == o.tmux_socket}

    async def connect_daemons(self) -> None:
        now, pids = time.monotonic(), {owner.pid for owner in self.owners.values()}
        self._daemon_tried = {key: at for key, at in self._daemon_tried.items() if key[1] in pids}
        for home in self._local_homes:
            path = daemon.socket_path(home)
            if (home in self.daemons and not self.daemons[home].task.done()) or not Path(path).is_socket():
                continue
            for owner in set(self.owners.values()):
                # Most processes that are no app-server will never listen, so they are asked seldom.
                wait = (
                    _RETRY_DAEMON_SECONDS
                    if owner.is_server or owner.pid in self._listeners
                    else 20 * _RETRY_DAEMON_SECONDS
                )
                if now - self._daemon_tried.get((home, owner.pid), -wait) >= wait:
                    self._daemon_tried[home, owner.pid] = now
                    if await asyncio.to_thread(listens_on, owner.pid, path):
                        self._listeners.add(owner.pid)
                        self.daemons[home] = Daemon(path, self._on_change)
                        break

    async def read_hcom(self) -> None:
        database = self._settings.hcom_home / "hcom.db"
        current = (signature(str(database)), signature(f"{database}-wal"))
        current_content = tuple(found and found[:3] for found in current)
        if current_content != self._hcom_signature or self.hcom.error:
            self._hcom_signature = current_content
            self.hcom = await hcom.read(database, self.hcom) if current[0] else Hcom()

    async def close(self) -> None:
        for client in self.daemons.values():
            client.task.cancel()
        await asyncio.gather(*(client.task for client in self.daemons.values()), return_exceptions=True)

    def _is_current(self) -> bool:
        return self.seen is not None and time.time() - self.seen.at < _STALE_SECONDS

    def visible_homes(self) -> frozenset[str]:
        sees_all = self._is_current() and self.seen is not None and not self.seen.blind
        return frozenset(map(str, self._local_homes) if sees_all else ())

    def alive(self, now: float) -> frozenset[str]:
        loaded = (thread for client in self.daemons.values() for thread in client.states)
        beating = (thread for thread in self.hcom.instances if believable(self._hcom_row(thread), now))
        return frozenset([*(self.owners if self._is_current() else ()), *loaded, *beating])

    def _hcom_row(self, thread: str) -> hcom.Instance | None:
        """Not for a thread whose process we saw go: its last heartbeat stays fresh for a while."""
        return None if thread in self.last_owned and thread not in self.owners else self.hcom.instances.get(thread)

    def identity(self, session: Session) -> Identity | None:
        return hcom.identify(session, self.hcom.identities)

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        seen = self.seen if self._is_current() else None
        owner = self.owners.get(session.id) if seen else None
        held = "lock" if seen and session.id in seen.locks else "rollout open"
        return Evidence(
            owner=f"process {owner.pid} holds its {held}" if owner else None,
            owner_started_at=owner.started_at if owner else None,
            unseen=self._unseen(session),
            probed_at=seen.at if seen else 0,
            daemon=next((c.states[session.id] for c in self.daemons.values() if session.id in c.states), None),
            command_running=session.request_at is not None and self._ran.get(session.id) == session.request_at,
            pane_asking=owner is not None and self._asking_thread(owner, others) == session.id,
            hcom=self._hcom_row(session.id),
        )

    def _unseen(self, session: Session) -> str | None:
        if session.home is None:
            return (
                "it has no rollout"
                if session.harness == "codex"
                else f"{session.harness} shows no sign of life or exit"
            )
        if session.home in self.visible_homes():
            return None
        is_remote = Path(session.home) in self._settings.remote_homes
        return "its home is marked as remote" if is_remote else "the processes could not be inspected"

    def _asking_thread(self, owner: Owner, sessions: Mapping[str, Session]) -> str | None:
        """A pane has one title for all the threads of its Codex. It is about the one most likely to be asking."""
        if owner.pid not in self.panes or not self.panes[owner.pid].is_asking:
            return None
        own = [s for s in sessions.values() if self.owners.get(s.id) == owner and s.role != "reviewer"]
        working = [session for session in own if session.last_turn == "unfinished"]
        ranks = {s.id: (s.request in ("approval", "answer"), s.call_at or 0, s.role == "main") for s in working}
        return max(ranks, key=ranks.__getitem__, default=None)
