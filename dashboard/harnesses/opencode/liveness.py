"""Which of OpenCode's sessions are running and what they wait for. No file holds a status, so much is inferred."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from dashboard import text, units
from dashboard.harnesses import starting
from dashboard.harnesses.base import FindLogs
from dashboard.harnesses.opencode import places
from dashboard.harnesses.starting import Starting
from dashboard.model.findings import EvidenceFinding, Finding
from dashboard.model.session import Request, Session
from dashboard.model.status import Evidence, Owner, Reported
from dashboard.settings import Settings

if TYPE_CHECKING:
    from dashboard.harnesses.opencode.processes import Running, Scanner

_STALE_SECONDS = 8
#: A line can reach the log this late. A call that needs no approval has started its command, or ended, sooner.
_LAG_SECONDS = 1.5
#: The times of processes are only this exact.
_SLACK_SECONDS = 0.1


class OpenCodeLiveness:
    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self._settings, self._clock = settings, clock
        self._scanner: Scanner | None = None
        self._running: list[Running] = []
        self._probed_at: float | None = None
        self._processes: dict[str, Running] = {}
        self._is_following = False

    def follow(self) -> None:
        self._is_following = True

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        now = self._clock()
        if self._scanner is None and os.path.isdir(self._settings.opencode_home):
            from dashboard.harnesses.opencode.processes import Scanner

            self._scanner = Scanner(self._settings)
        if self._scanner:
            has_request = any(each.request and each.id in self._processes for each in sessions)
            if thorough or has_request or not self._scanner.is_unchanged():
                self._running = await asyncio.to_thread(self._scanner.scan, looks_for_commands=has_request)
        self._probed_at = now
        await self.examine(sessions)

    async def examine(self, sessions: Sequence[Session]) -> None:
        """A process keeps the session that it shows. It keeps any other only while that is in a turn."""
        known = {session.id: session for session in sessions}
        self._processes = {process.shown: process for process in self._running if process.shown}
        for process in self._running:
            # One that is not known yet is named, so that it gets looked up. A dashboard knows all that are recent.
            unknown = set() if self._is_following and not process.is_service else process.sessions - known.keys()
            at_work = {each for each in process.sessions & known.keys() if known[each].turn.is_open}
            self._processes |= dict.fromkeys(unknown | at_work, process)

    async def settled(self) -> None:
        """Nothing pushes its answers here."""

    async def close(self) -> None:
        """Nothing is held open."""

    @property
    def _is_current(self) -> bool:
        return self._probed_at is not None and self._clock() - self._probed_at < _STALE_SECONDS

    def owners(self) -> Mapping[str, Owner]:
        return {each: process.owner for each, process in self._processes.items()} if self._is_current else {}

    def _starting(self) -> dict[str, Starting]:
        found = {}
        for process in self._running if self._is_current else ():
            if process.is_terminal and not process.shown:
                session = starting.stand_in(
                    f"opencode-{process.owner.pid}", "opencode", process.program.folder, process.owner
                )
                found[session.id] = Starting(session, process.owner, is_stuck=False)
        return found

    def viewer(self, session_id: str) -> Owner | None:
        if new := self._starting().get(session_id):
            return new.owner
        return next((process.owner for process in self._running if process.shown == session_id), None)

    def unlogged(self, logged: Sequence[Session]) -> list[Session]:
        return [each.session for each in self._starting().values()]

    def alive(self) -> set[str]:
        return set(self.owners())

    def visible_homes(self) -> frozenset[str]:
        return frozenset([str(self._settings.opencode_home)] if self._is_current else [])

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        if new := self._starting().get(session.id):
            return new.evidence(self._clock())
        process = self._processes.get(session.id) if self._is_current else None
        if process is None:
            return Evidence(absence="no OpenCode process has it", unseen=self._why_unseen(session))
        evidence = Evidence(owner=f"process {process.owner.pid} has it", probed_at=self._probed_at or 0)
        if session.id not in process.sessions:
            # It is only on that screen, so a turn that is open in the database was killed.
            is_new = session.turn.is_open and (session.turn.worked_at or 0) > evidence.probed_at - _LAG_SECONDS
            why = "the terminal in its folder" if process.is_guess else f"process {process.owner.pid}"
            evidence.reported = None if is_new else Reported("idle", why, certain=not process.is_guess)
        elif session.request and session.request.kind != "question":
            _judge(session.request, process, evidence)
        seat = (self.viewer(session.id) or process.owner).seat
        evidence.out_of_reach = f"OpenCode's requests can be answered only in {seat.in_words or 'its terminal'}."
        return evidence

    def _why_unseen(self, session: Session) -> str | None:
        if session.transcript is None:
            return "it has no transcript"
        if not self._is_current:
            return "the processes could not be looked at"
        for process in self._running:
            is_mute = process.runs_sessions and process.run is None and not process.is_service
            if (
                is_mute
                and process.program.folder == session.cwd
                and process.program.started_at < (session.last_activity_at or 0)
            ):
                return f"process {process.owner.pid} runs in its folder, but has not logged which session it has"
        return None

    def findings(self) -> list[Finding]:
        from dashboard.harnesses.opencode import database
        from dashboard.harnesses.opencode.mirror import Swept

        found: list[Finding] = []
        for path in places.databases(self._settings):
            try:
                with database.opened(path) as db:
                    count, error = len(db.sessions()), Swept.load(places.mirror_folder(self._settings, path)).error
            except database.DatabaseError as failure:
                error = str(failure)
            if error:
                advice = "Its sessions stay as they were last read, and it is tried again."
                words = f"{text.from_home(path)} {error}"
                found.append(
                    EvidenceFinding("evidence", "OpenCode's database", "problem", words, advice, available=False)
                )
            else:
                found.append(EvidenceFinding.present("OpenCode's database", units.plural(count, "session")))
        return found


def _judge(request: Request, process: Running, evidence: Evidence) -> None:
    """A call that waits for approval looks the same in the database as one that runs."""
    is_command = request.kind == "command"
    if is_command and any(at >= request.at - _SLACK_SECONDS for at in process.children):
        evidence.command_running = True
        return
    has_had_time = evidence.probed_at >= request.at + _LAG_SECONDS
    # An approval is not logged, so only a call that would then start a process or end is sure to wait still.
    is_telling = is_command or request.kind == "patch"
    if process.is_service:
        if has_had_time and (is_telling or request.text.startswith("read ")):
            evidence.reported = Reported("approval", "a call that neither runs nor ends", certain=False)
    elif process.run and any(at >= request.at - _SLACK_SECONDS for at in process.run.asked_at):
        evidence.reported = Reported("approval", "OpenCode's log", certain=is_telling)
    elif has_had_time:
        evidence.reported = Reported("active", "OpenCode's log")
