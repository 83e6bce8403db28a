"""Joins what each harness observes about its sessions with what hcom knows."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from dashboard.harnesses import registry
from dashboard.harnesses.base import FindLogs
from dashboard.model.findings import Finding
from dashboard.model.hcom import HcomStatus, Identity, identify
from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner
from dashboard.settings import Settings
from dashboard.sources import discovery, hcom
from dashboard.sources.hcom import Hcom


class Observer:
    """`on_change` is called for news that arrives between two probes."""

    def __init__(
        self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._harnesses = {
            name: harness.liveness(settings, clock, on_change) for name, harness in registry.HARNESSES.items()
        }
        self.hcom = Hcom()
        self._hcom_files: object = [None, None]
        #: When each session was last seen with a process. It is kept for as long as an ended agent is shown.
        self.last_owned: dict[str, float] = {}
        self.has_probed = False

    def follow(self) -> None:
        """Say that this process goes on watching, and is not a command that takes one look."""
        for liveness in self._harnesses.values():
            liveness.follow()

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        """Find out which sessions are running."""
        probes = [
            partial(liveness.probe, _of_harness(sessions, name), find_logs, thorough=thorough)
            for name, liveness in self._harnesses.items()
        ]
        if thorough:  # It may hang, and a command then makes do with what the others found.
            await asyncio.gather(*(probe() for probe in probes), self.read_hcom())
        else:  # Threads that make system calls together hand the GIL to and fro at each, which costs more.
            for probe in probes:
                await probe()
            await self.read_hcom()
        self.has_probed = True
        now = self._clock()
        oldest = now - self._settings.ended_minutes * 60
        self.last_owned = {session_id: at for session_id, at in self.last_owned.items() if at > oldest}
        for liveness in self._harnesses.values():
            self.last_owned |= dict.fromkeys(liveness.owners(), now)

    async def examine(self, sessions: Sequence[Session]) -> None:
        """Find out what the running sessions wait for."""
        for name, liveness in self._harnesses.items():
            await liveness.examine(_of_harness(sessions, name))

    async def settled(self) -> None:
        for liveness in self._harnesses.values():
            await liveness.settled()

    async def read_hcom(self) -> None:
        database = self._settings.hcom_home / "hcom.db"
        signatures = [discovery.signature(f"{database}{suffix}") for suffix in ("", "-wal")]
        # The ctime is left out, because SQLite can change it when it only reads.
        files = [found and (found.inode, found.size, found.mtime_ns) for found in signatures]
        if files != self._hcom_files or self.hcom.error:
            self._hcom_files = files
            self.hcom = await hcom.read(database, self.hcom) if signatures[0] else Hcom()

    async def close(self) -> None:
        for liveness in self._harnesses.values():
            await liveness.close()

    def owner(self, session_id: str) -> Owner | None:
        for liveness in self._harnesses.values():
            if owner := liveness.owners().get(session_id):
                return owner
        return None

    def viewer(self, session_id: str) -> Owner | None:
        """The process that shows a session, which is its owner unless a server runs it."""
        viewers = (liveness.viewer(session_id) for liveness in self._harnesses.values())
        return next(filter(None, viewers), None) or self.owner(session_id)

    def unlogged(self, logged: Sequence[Session]) -> list[Session]:
        return [each for name, live in self._harnesses.items() for each in live.unlogged(_of_harness(logged, name))]

    def owners(self) -> list[Owner]:
        return [owner for liveness in self._harnesses.values() for owner in liveness.owners().values()]

    def sessions_of(self, owner: Owner) -> frozenset[str]:
        """The ids of all the sessions that one process runs, even those that have no log yet."""
        return frozenset(
            session_id
            for liveness in self._harnesses.values()
            for session_id, other in liveness.owners().items()
            if other.pid == owner.pid
        )

    def alive(self, now: float) -> frozenset[str]:
        statuses = {session_id: self._hcom_status(session_id) for session_id in self.hcom.statuses}
        beating = frozenset(session_id for session_id, status in statuses.items() if status and status.is_current(now))
        return beating.union(*(liveness.alive() for liveness in self._harnesses.values()))

    def visible_homes(self) -> frozenset[str]:
        return frozenset(home for liveness in self._harnesses.values() for home in liveness.visible_homes())

    def identity(self, session: Session) -> Identity | None:
        return identify(session, self.hcom.identities)

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        if liveness := self._harnesses.get(session.harness):
            evidence = liveness.evidence(session, others)
        else:
            evidence = Evidence(unseen=f"{session.harness} shows no sign of life or exit")
        evidence.hcom = self._hcom_status(session.id)
        return evidence

    def _hcom_status(self, session_id: str) -> HcomStatus | None:
        """A heartbeat stays recent for a while after its process has gone, so it does not count if we saw that."""
        was_seen_to_end = session_id in self.last_owned and self.owner(session_id) is None
        return None if was_seen_to_end else self.hcom.statuses.get(session_id)

    def findings(self) -> list[Finding]:
        return [finding for liveness in self._harnesses.values() for finding in liveness.findings()]


def _of_harness(sessions: Sequence[Session], name: str) -> list[Session]:
    return [session for session in sessions if session.harness == name]
