"""Which of Claude Code's sessions are running and what they wait for, from its status files.

A process has one status for its session and all of that session's sub-agents. The transcripts show whose it is.
"""

from __future__ import annotations

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from dashboard import units
from dashboard.harnesses import starting
from dashboard.harnesses.base import FindLogs
from dashboard.harnesses.claude.prompts import Prompts
from dashboard.harnesses.claude.starting import StuckAgents
from dashboard.harnesses.claude.status_bell import StatusBell
from dashboard.harnesses.claude.status_files import DIALOG, INPUT, Running, StatusFiles, StatusScan
from dashboard.harnesses.starting import Starting
from dashboard.model.actions import OpenRequest, Verb
from dashboard.model.findings import EvidenceFinding, Finding
from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner, Reported
from dashboard.settings import Settings
from dashboard.system import terminals

#: An older scan is not believed, because the next one may be hanging.
_STALE_SECONDS = 8
#: The oldest version that is known to write a status file. No record in a transcript says whether its version does.
_WRITES_STATUS_SINCE = (2, 1, 224)
#: A prompt, its call in the log and the status do not all come at once.
_PROMPT_DELAY_SECONDS, _HOOK_DELAY_SECONDS = 2, 0.5
#: The search for agents that are stuck at start-up lists every process.
_PROBES_BETWEEN_SEARCHES = 3
_SOURCE = "Claude Code"
_DEEPEST_FAMILY = 10
logger = logging.getLogger(__name__)


class _Family:
    """The sessions that are at work in one process."""

    def __init__(self, members: list[Session], probed_at: float, process: Running) -> None:
        self.members = {member.id: member for member in members}
        self.requests = sum(member.request is not None for member in members)
        self.worked_at = max(member.turn.worked_at or 0 for member in members)
        self.is_in_turn = any(member.turn.is_open for member in members)
        self.askers = likely_askers(members, probed_at, wants_input=process.waiting_for == INPUT)


class ClaudeLiveness:
    def __init__(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> None:
        self._clock = clock
        self._on_change = on_change
        self._files = StatusFiles(settings.claude_homes)
        self._scan: StatusScan | None = None
        self._scan_failed = False
        self._owners: dict[str, Owner] = {}
        self._versions_with_status: set[str] = set()
        self._prompts = Prompts(self._files, settings.connect_dir)
        self._status_bell = StatusBell(settings.claude_homes, self._ring)
        self._stuck_agents = StuckAgents(settings.claude_homes)
        self._stuck: dict[str, Starting] = {}
        self._is_following = False
        self._probes = 0
        self._families_of: tuple[object, object, dict[int, _Family]] = (None, None, {})
        #: One look at a time, so that an older one never replaces a newer.
        self._looking = asyncio.Lock()
        self._rings: set[asyncio.Task[None]] = set()

    def _read_files(self, now: float, *, with_stuck: bool) -> StatusScan:
        scan = self._files.scan(now)
        if with_stuck:
            self._stuck = {each.session.id: each for each in self._stuck_agents.scan(scan.pids, now)}
        return scan

    def _ring(self) -> None:
        async def look() -> None:
            async with self._looking:
                with suppress(OSError):  # The next probe reports it.
                    self._scan = await asyncio.to_thread(self._read_files, self._clock(), with_stuck=False)
                await self._prompts.read_hooks(self._asking())
            self._on_change()

        task = asyncio.create_task(look())
        self._rings.add(task)
        task.add_done_callback(self._rings.discard)

    def _asking(self) -> list[Running]:
        return [process for process in (self._scan.running.values() if self._scan else ()) if process.is_asking]

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        if self._is_following:
            self._prompts.hooks.listen(self._ring)
            self._status_bell.listen()
        try:
            async with self._looking:
                with_stuck = thorough or bool(self._stuck) or self._probes % _PROBES_BETWEEN_SEARCHES == 0
                self._probes += 1
                self._scan = await asyncio.to_thread(self._read_files, self._clock(), with_stuck=with_stuck)
                await self._prompts.read_hooks(self._asking())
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
        await self._prompts.read_panes(self._asking())

    def _find_owners(self, sessions: Sequence[Session]) -> None:
        """A sub-agent has no status file, so it gets its owner once its session is known."""
        by_id = {session.id: session for session in sessions}
        running = self._scan.running if self._scan else {}
        self._owners = {session_id: process.owner for session_id, process in running.items()}
        for session in sessions:
            if process := self._process_of(session, by_id):
                self._owners[session.id] = process.owner

    def follow(self) -> None:
        self._is_following = True

    async def settled(self) -> None:
        """Nothing pushes its answers here."""

    async def close(self) -> None:
        self._prompts.hooks.close()
        self._status_bell.close()
        for task in self._rings:
            task.cancel()

    def _current_scan(self) -> StatusScan | None:
        return self._scan if self._scan and self._clock() - self._scan.at < _STALE_SECONDS else None

    def owners(self) -> Mapping[str, Owner]:
        return self._owners if self._current_scan() else {}

    def viewer(self, session_id: str) -> Owner | None:
        return self._stuck[session_id].owner if session_id in self._stuck else None

    def unlogged(self, logged: Sequence[Session]) -> list[Session]:
        scan, known = self._current_scan(), {session.id for session in logged}
        if scan is None:
            return []
        new = [each for each in scan.running.values() if each.session_id not in known and each.owner.seat.device]
        stand_ins = [starting.stand_in(each.session_id, "claude-code", each.folder, each.owner) for each in new]
        return stand_ins + [each.session for each in self._stuck.values()]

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
        if stuck := self._stuck.get(session.id):
            return stuck.evidence(self._clock())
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
        family = self._families(scan, others).get(process.owner.pid) or _Family([session], scan.at, process)
        evidence.reported = _reported(session, family, process, scan.at)
        if session.lineage.role == "main":
            typing: tuple[Verb, ...] = ("interrupt", "send") if terminals.can_type(process.owner) else ()
            evidence.verbs = typing or (("send",) if process.inbox else ())
        if process.status == "waiting":
            self._note_prompt(evidence, session, family, process)
        if session.request and process.status == "busy" and process.changed_at:
            # It went back to work after the call was made, so it has been answered. A refusal would be in the log.
            is_only_request = family.requests == 1
            evidence.command_running = is_only_request and process.changed_at > session.request.at
        return evidence

    def _families(self, scan: StatusScan, sessions: Mapping[str, Session]) -> dict[int, _Family]:
        """By process. Every member asks, so they are worked out once for each set of sessions."""
        if self._families_of[0] is not scan or self._families_of[1] is not sessions:
            members = defaultdict(list)
            for session in sessions.values():
                if session.harness == "claude-code" and (process := self._process_of(session, sessions)):
                    members[process.owner.pid].append(session)
            found = {
                process.owner.pid: _Family(own, scan.at, process)
                for process in scan.running.values()
                if (own := members.get(process.owner.pid))
            }
            self._families_of = scan, sessions, found
        return self._families_of[2]

    def _note_prompt(self, evidence: Evidence, session: Session, family: _Family, process: Running) -> None:
        sighting, hooked = self._prompts.sighting(process), self._prompts.from_hooks(process)
        if process.waiting_for == DIALOG:
            evidence.requests_are_coming = True  # The dialog is about none of the open calls.
        elif hooked and session.lineage.role == "main":
            evidence.reported = _asking(hooked[0].request, session, process)
            evidence.requests, evidence.verbs = hooked, (*evidence.verbs, "interrupt")
        elif hooked and not (sighting and sighting.request):
            evidence.reported = Reported("active", _SOURCE)
        elif not terminals.can_type(process.owner):
            is_main, age = session.lineage.role == "main", self._clock() - (process.changed_at or 0)
            evidence.requests_are_coming = is_main and age < _HOOK_DELAY_SECONDS and self._prompts.is_connected
            evidence.out_of_reach = (
                f"This request can be answered only in {process.owner.seat.in_words or 'its terminal'}."
            )
            evidence.needs_connect = is_main and not self._prompts.is_connected
        elif (
            sighting and sighting.request and (asker := family.members.get(sighting.request.detail.request.session_id))
        ):
            evidence.reported = Reported("active", _SOURCE)
            if asker is session:
                evidence.reported = _asking(sighting.request.detail.request, session, process)
                evidence.requests = (sighting.request.detail,)
        elif process.is_asking:
            changed_at = max(process.changed_at or 0, family.worked_at)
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


def _asking(request: OpenRequest, session: Session, process: Running) -> Reported:
    """The log's request is the oldest open call, which need not be the one in the pane."""
    logged = session.request
    # A hook may have rewritten a command since it was logged.
    is_logged = logged and logged.id == request.logged_id and (request.kind != "command" or logged.text == request.text)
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


def _reported(session: Session, family: _Family, process: Running, probed_at: float) -> Reported | None:
    if process.is_idle:
        # The file is read once a second, so the transcript may already show the next turn.
        is_newer = session.turn.is_open and (session.turn.worked_at or 0) > probed_at
        detail = None if session.transcript else starting.NO_PROMPT
        return None if is_newer or session.lineage.role != "main" else Reported("idle", _SOURCE, detail=detail)
    if process.status == "waiting" and (waiting := _waiting(session, family, process, probed_at)):
        return waiting
    if process.status not in ("busy", "waiting"):
        return None
    if session.turn.is_open:
        return Reported("active", _SOURCE)
    return Reported("active", _SOURCE, detail="waiting for sub-agents" if len(family.members) > 1 else "busy")


def _waiting(session: Session, family: _Family, process: Running, probed_at: float) -> Reported | None:
    """None unless it is this session that waits."""
    is_main = session.lineage.role == "main"
    if process.waiting_for == DIALOG:
        # A menu that the user has opened between turns holds up nothing.
        if session.transcript and not family.is_in_turn:
            return Reported("idle", _SOURCE)
        return Reported("answer", _SOURCE, process.changed_at, "a dialog is open") if is_main else None
    wants_input = process.waiting_for == INPUT
    askers = family.askers
    if not askers:
        was_answered = family.worked_at > probed_at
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
