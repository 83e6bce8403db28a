"""Which of Claude Code's sessions are running and what they wait for, from its status files.

A process has one status for its session and all of that session's sub-agents. The transcripts show whose it is.
"""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from dashboard import units
from dashboard.errors import UserError
from dashboard.harnesses.base import FindLogs
from dashboard.harnesses.claude.pane_requests import NOT_IN_TMUX, PaneReader, PaneRequest, Sighting
from dashboard.harnesses.claude.status_files import DIALOG, INPUT, Running, StatusFiles, StatusScan
from dashboard.model.actions import OpenRequest
from dashboard.model.findings import EvidenceFinding, Finding
from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner, Reported
from dashboard.system import terminals

#: An older scan is not believed, because the next one may be hanging.
_STALE_SECONDS = 8
#: The oldest version that is known to write a status file. No record in a transcript says whether its version does.
_WRITES_STATUS_SINCE = (2, 1, 224)
#: A prompt, its call in the log and the status do not all come at once.
_PROMPT_DELAY_SECONDS = 2
_SOURCE = "Claude Code"
_DEEPEST_FAMILY = 10
logger = logging.getLogger(__name__)


class ClaudeLiveness:
    def __init__(self, homes: Sequence[Path], clock: Callable[[], float]) -> None:
        self._clock = clock
        self._files = StatusFiles(homes)
        self._scan: StatusScan | None = None
        self._scan_failed = False
        self._owners: dict[str, Owner] = {}
        self._versions_with_status: set[str] = set()
        #: For each process that is asking something in a tmux pane, by its id.
        self._readers: dict[int, PaneReader] = {}
        self._sightings: dict[int, Sighting] = {}

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        try:
            self._scan = await asyncio.to_thread(self._files.scan, self._clock())
        except OSError:
            if not self._scan_failed:  # It is tried every second, and one traceback is enough.
                logger.exception("Cannot read Claude Code's status files")
            self._scan, self._scan_failed = None, True
            return
        self._scan_failed = False
        self._versions_with_status |= self._scan.versions
        self._find_owners(sessions)

    async def examine(self, sessions: Sequence[Session]) -> None:
        self._find_owners(sessions)
        await self._read_panes()

    async def _read_panes(self) -> None:
        """Each look starts a tmux process, so a pane is looked at only while its status file says that it asks."""
        running = self._scan.running.values() if self._scan else ()
        asking = [process for process in running if process.is_asking and terminals.can_type(process.owner)]
        unplaced = [process.owner for process in asking if process.owner.pid not in self._readers]
        panes = await terminals.panes_of(unplaced)
        readers = {}
        for process in asking:
            owner = process.owner
            if owner.pid in self._readers and self._readers[owner.pid].session_id == process.session_id:
                readers[owner.pid] = self._readers[owner.pid]
            elif pane := panes.get(owner):
                home = await asyncio.to_thread(self._files.home_of, owner) or self._files.homes[0]
                readers[owner.pid] = PaneReader(home, pane, owner, process.session_id)
        self._readers = readers
        self._sightings = dict(zip(readers, await asyncio.gather(*map(_sighting, readers.values())), strict=True))

    def _find_owners(self, sessions: Sequence[Session]) -> None:
        """A sub-agent has no status file, so it gets its owner once its session is known."""
        by_id = {session.id: session for session in sessions}
        running = self._scan.running if self._scan else {}
        self._owners = {session_id: process.owner for session_id, process in running.items()}
        for session in sessions:
            if process := self._process_of(session, by_id):
                self._owners[session.id] = process.owner

    def follow(self) -> None:
        """Claude Code tells a listener nothing."""

    async def settled(self) -> None:
        """Nothing pushes its answers here."""

    async def close(self) -> None:
        """Nothing is held open."""

    def _current_scan(self) -> StatusScan | None:
        return self._scan if self._scan and self._clock() - self._scan.at < _STALE_SECONDS else None

    def owners(self) -> Mapping[str, Owner]:
        return self._owners if self._current_scan() else {}

    def alive(self) -> set[str]:
        return set(self.owners())

    def visible_homes(self) -> frozenset[str]:
        return frozenset(map(str, self._files.homes)) if self._current_scan() else frozenset()

    def _process_of(self, session: Session, others: Mapping[str, Session]) -> Running | None:
        scan = self._current_scan()
        process = scan.running.get(_root_id(session, others)) if scan else None
        if process is None or session.lineage.role == "main":
            return process
        # A sub-agent that was killed stays open in its log, but has done no work since its process last rested.
        return process if session.turn.is_open and (session.turn.worked_at or 0) >= process.rested_at else None

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        scan, process = self._current_scan(), self._process_of(session, others)
        if scan is None or process is None:
            absence = "no live process has a status file for it"
            if session.lineage.role == "subagent":
                absence = "its task is over, or its parent has stopped"
            return Evidence(absence=absence, unseen=self._why_unseen(session, others))
        whose = "its" if session.lineage.role == "main" else "its parent's"
        evidence = Evidence(
            owner=f"process {process.owner.pid} keeps {whose} status file",
            owner_started_at=process.owner.started_at,
            probed_at=scan.at,
        )
        family = [other for other in others.values() if other.harness == session.harness and other.id != session.id]
        family = [session, *(other for other in family if self._process_of(other, others) is process)]
        evidence.reported = _reported(session, family, process, scan.at)
        if process.status == "waiting":
            self._note_prompt(evidence, session, family, process)
        if session.request and process.status == "busy" and process.changed_at:
            # It went back to work after the call was made, so it has been answered. A refusal would be in the log.
            is_only_request = not any(other.request for other in family[1:])
            evidence.command_running = is_only_request and process.changed_at > session.request.at
        return evidence

    def _note_prompt(self, evidence: Evidence, session: Session, family: list[Session], process: Running) -> None:
        sighting = self._sightings.get(process.owner.pid)
        if process.waiting_for == DIALOG:
            evidence.requests_are_coming = True  # The dialog is about none of the open calls.
        elif not terminals.can_type(process.owner):
            evidence.out_of_reach = NOT_IN_TMUX
        elif sighting and sighting.request and (asker := _asker(sighting.request, family)):
            evidence.reported = Reported("active", _SOURCE)
            if asker is session:
                evidence.reported = _asking(sighting.request.detail.request, session, process)
                evidence.requests = (sighting.request.detail,)
        elif process.is_asking:
            changed_at = max(process.changed_at or 0, *(member.turn.worked_at or 0 for member in family))
            is_new = self._clock() - changed_at < _PROMPT_DELAY_SECONDS
            evidence.requests_are_coming = is_new or (sighting is not None and sighting.why_not is None)
            evidence.out_of_reach = (sighting and sighting.why_not) or evidence.out_of_reach

    def _why_unseen(self, session: Session, others: Mapping[str, Session]) -> str | None:
        scan = self._current_scan()
        if scan is None:
            return "Claude Code's status files could not be read"
        if session.transcript is None:
            return "it has no transcript"
        if session.lineage.role == "subagent" and not session.turn.is_open:
            return None
        if _root_id(session, others) in scan.elsewhere:
            return "its process is in a container or on another machine"
        version = tuple(map(int, re.findall(r"[0-9]{1,9}", session.version or "")))
        if version >= _WRITES_STATUS_SINCE or session.version in self._versions_with_status:
            return None
        return "its version of Claude Code may keep no status file"

    def findings(self) -> list[Finding]:
        subject, scan = "Claude Code status", self._current_scan()
        folders = [home / "sessions" for home in self._files.homes]
        if scan is None:
            advice = f"Its states show as unknown. Check the permissions of {' and '.join(map(str, folders))}."
            return [EvidenceFinding.missing(subject, "cannot be read", advice)]
        if not any(folder.is_dir() for folder in folders):
            advice = "Optional: Claude Code 2.1.224 and later write these. Older versions show as unknown."
            return [EvidenceFinding.missing(subject, "no status files", advice)]
        return [EvidenceFinding.present(subject, f"{units.plural(len(scan.running), 'session')} running")]


async def _sighting(reader: PaneReader) -> Sighting:
    try:
        return await reader.look()
    except UserError as error:  # The pane has closed since it was listed, or a transcript cannot be read.
        return Sighting(why_not=str(error))


def _asker(shown: PaneRequest, family: list[Session]) -> Session | None:
    """None until the index has the session's log."""
    return next((member for member in family if member.id == shown.detail.request.session_id), None)


def _asking(request: OpenRequest, session: Session, process: Running) -> Reported:
    """The log's request is the oldest open call, which need not be the one in the pane."""
    is_logged = session.request is not None and session.request.id == request.logged_id
    since = process.changed_at or request.at
    if request.kind == "question":
        return Reported("answer", _SOURCE, since, request.text)
    return Reported("approval", _SOURCE, since, None if is_logged else request.text)


def _root_id(session: Session, others: Mapping[str, Session]) -> str:
    """The id of the session that a sub-agent works for, through any other sub-agents."""
    for _ in range(_DEEPEST_FAMILY):
        parent_id = session.lineage.parent_id
        if parent_id is None or parent_id not in others:
            return parent_id or session.id
        session = others[parent_id]
    return session.id


def _reported(session: Session, family: list[Session], process: Running, probed_at: float) -> Reported | None:
    """`family` has the sessions that are at work in the process."""
    if process.is_idle:
        # The file is read once a second, so the transcript may already show the next turn.
        is_newer = session.turn.is_open and (session.turn.worked_at or 0) > probed_at
        return None if is_newer or session.lineage.role != "main" else Reported("idle", _SOURCE)
    if process.status == "waiting" and (waiting := _waiting(session, family, process, probed_at)):
        return waiting
    if process.status not in ("busy", "waiting"):
        return None
    if session.turn.is_open:
        return Reported("active", _SOURCE)
    return Reported("active", _SOURCE, detail="waiting for sub-agents" if len(family) > 1 else "busy")


def _waiting(session: Session, family: list[Session], process: Running, probed_at: float) -> Reported | None:
    """None unless it is this session that waits."""
    is_main = session.lineage.role == "main"
    if process.waiting_for == DIALOG:
        # A menu that the user has opened between turns holds up nothing.
        if not any(member.turn.is_open for member in family):
            return Reported("idle", _SOURCE)
        return Reported("answer", _SOURCE, process.changed_at, "a dialog is open") if is_main else None
    wants_input = process.waiting_for == INPUT
    askers = likely_askers(family, probed_at, wants_input=wants_input)
    if not askers:
        was_answered = any((member.turn.worked_at or 0) > probed_at for member in family)
        if was_answered or not is_main:
            return None
    elif askers[0] is not session:
        return None
    is_question = wants_input or (session.request is not None and session.request.kind == "question")
    return Reported("answer" if is_question else "approval", _SOURCE, process.changed_at, certain=len(askers) <= 1)


def likely_askers(family: list[Session], probed_at: float, *, wants_input: bool) -> list[Session]:
    """The sessions of one process that its prompt could belong to. The one that made its call last is first.

    A call that was made after the status was read cannot be what it was about.
    """
    requests = {each.id: each.request for each in family if each.request and each.request.at <= probed_at}
    fitting = {each for each, request in requests.items() if (request.kind == "question") == wants_input}
    askers = [each for each in family if each.id in (fitting or requests)]
    return sorted(askers, key=lambda each: (requests[each.id].at, each.id), reverse=True)
