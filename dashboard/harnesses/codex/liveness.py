"""Which of Codex's threads are running and what they wait for, from its processes, its daemon and its tmux panes."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from dashboard import units
from dashboard.errors import UserError
from dashboard.harnesses.base import FindLogs
from dashboard.harnesses.codex import clients, daemon_link, pane_requests, pane_titles
from dashboard.harnesses.codex.daemon import DaemonClient
from dashboard.harnesses.codex.pane_requests import PaneRequest, likely_askers
from dashboard.harnesses.codex.processes import Asked, ProcessScan, ProcessScanner
from dashboard.model.actions import RequestDetail
from dashboard.model.findings import EvidenceFinding, Finding
from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner, PromptSign, Reported
from dashboard.model.terminal import Pane
from dashboard.settings import Settings
from dashboard.system import processes, terminals
from dashboard.system.processes import OpenFile

#: An older scan is not believed, because the next one may be hanging.
_STALE_SECONDS = 8
#: How often a process is asked whether it is the daemon. One that is not a server hardly ever becomes it.
_SERVER_RETRY_SECONDS, _OTHER_RETRY_SECONDS = 3, 60
#: A request is in the log before it is in the pane, where Codex waits for a pause in the typing.
_PROMPT_DELAY_SECONDS = 4
logger = logging.getLogger(__name__)


class _Asking(NamedTuple):
    seen_at: float
    #: None if only the pane's title could be understood.
    shown: PaneRequest | None


class CodexLiveness:
    def __init__(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._clock = clock
        self._on_change = on_change
        self._local_homes = [home for home in settings.codex_homes if home not in settings.remote_homes]
        self._scanner = ProcessScanner(self._local_homes)
        self._scan: ProcessScan | None = None
        self._scan_failed = False
        self._owners: dict[str, Owner] = {}
        #: Kept from one probe to the next, so that an idle board does not ask the index each second.
        self._threads_of_rollouts: dict[OpenFile, str] = {}
        #: The requests whose command was seen running, as (thread id, request id). They are remembered, because the
        #: process ends a moment before the log says so.
        self._started_requests: set[tuple[str, str]] = set()
        #: The panes that show a prompt, by the id of their process.
        self._asking: dict[int, _Asking] = {}
        self._daemons: dict[Path, DaemonClient] = {}
        self._daemon_pids: set[int] = set()
        self._next_daemon_try: dict[tuple[Path, int], float] = {}
        self._is_following = False
        self._placed = clients.Placed({}, {})

    def follow(self) -> None:
        self._is_following = True

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        requests = {
            session.id: session.request
            for session in sessions
            if session.request and session.request.kind != "question" and session.id in self._owners
        }
        asked_at = {
            thread_id: Asked(request.at, self._owners[thread_id].pid) for thread_id, request in requests.items()
        }
        try:
            scan = await asyncio.to_thread(self._scanner.scan, self._clock(), asked_at, thorough=thorough)
        except OSError:
            if not self._scan_failed:  # It is tried every second, and one traceback is enough.
                logger.exception("Cannot inspect the processes")
            self._scan, self._owners, self._scan_failed = None, {}, True
            return
        owners = await self._rollout_owners(scan, find_logs, thorough=thorough) | scan.locks
        self._scan, self._owners, self._scan_failed = scan, owners, False
        self._started_requests = {
            (thread_id, request.id)
            for thread_id, request in requests.items()
            if thread_id in scan.running_commands or (thread_id, request.id) in self._started_requests
        }

    async def _rollout_owners(self, scan: ProcessScan, find_logs: FindLogs, *, thorough: bool) -> dict[str, Owner]:
        """Rollouts are compared by inode, so that the copy of a live home does not seem alive."""
        known = {} if thorough else self._threads_of_rollouts
        threads = {file: known[file] for file in scan.rollouts if file in known}
        if new := [file for file in scan.rollouts if file not in threads]:
            indexed = await find_logs(file.name for file in new)
            for file in new:
                if file.name in indexed and indexed[file.name].inode == file.inode:
                    threads[file] = indexed[file.name].session_id
        self._threads_of_rollouts = threads
        return {threads[file]: owner for file, owner in scan.rollouts.items() if file in threads}

    async def examine(self, sessions: Sequence[Session]) -> None:
        await self._connect_daemons()
        await self._read_panes(sessions)

    async def _read_panes(self, sessions: Sequence[Session]) -> None:
        """Each look starts a tmux process, so only the panes of threads that might be asking are looked at."""
        busy = {self._owners[session.id] for session in sessions if session.id in self._owners and session.turn.is_open}
        busy = set(filter(terminals.can_type, busy))
        now = self._clock()
        panes = await terminals.panes_of(busy)
        found = {}
        for owner, pane in panes.items():
            if pane_titles.is_asking(pane.title):
                threads = [session for session in sessions if self._owners.get(session.id) == owner]
                found[owner.pid] = _Asking(now, await _request_in(pane, owner, threads))
        self._asking = found

    async def _connect_daemons(self) -> None:
        if not self._settings.use_daemon:
            return
        pids = {owner.pid for owner in self._owners.values()}
        self._next_daemon_try = {(home, pid): at for (home, pid), at in self._next_daemon_try.items() if pid in pids}
        for home in self._local_homes:
            if home in self._daemons and not self._daemons[home].task.done():
                continue
            path = daemon_link.socket_path(home)
            if os.path.exists(path) and await self._daemon_holds_a_thread(home, path):
                self._daemons[home] = DaemonClient(path, self._on_change)
        if self._is_following and self._daemons:
            from dashboard.harnesses.codex.daemon_hooks import HookRecorder

            for client in self._daemons.values():
                client.record_hooks(lambda: HookRecorder(self._settings))

    async def _daemon_holds_a_thread(self, home: Path, socket_path: str) -> bool:
        now = time.monotonic()
        for owner in set(self._owners.values()):
            if now < self._next_daemon_try.get((home, owner.pid), now):
                continue
            if await asyncio.to_thread(processes.listens_on, owner.pid, socket_path):
                self._daemon_pids.add(owner.pid)
                self._next_daemon_try[home, owner.pid] = now + _SERVER_RETRY_SECONDS
                return True
            is_likely = owner.is_server or owner.pid in self._daemon_pids
            self._next_daemon_try[home, owner.pid] = now + (
                _SERVER_RETRY_SECONDS if is_likely else _OTHER_RETRY_SECONDS
            )
        return False

    async def settled(self) -> None:
        for client in list(self._daemons.values()):
            await client.settled.wait()

    async def close(self) -> None:
        tasks = [client.task for client in self._daemons.values()]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    def _current_scan(self) -> ProcessScan | None:
        return self._scan if self._scan and self._clock() - self._scan.at < _STALE_SECONDS else None

    def owners(self) -> Mapping[str, Owner]:
        return self._owners if self._current_scan() else {}

    def viewer(self, session_id: str) -> Owner | None:
        unlogged = self._placed.unlogged.get(session_id)
        return unlogged.owner if unlogged else self._placed.viewers.get(session_id)

    def unlogged(self, logged: Sequence[Session]) -> list[Session]:
        scan = self._current_scan()
        self._placed = clients.Placed({}, {})
        if scan and scan.clients and not scan.is_partial:
            self._placed = clients.place(scan.clients, self._owners, logged, self._clock(), has_locks=scan.has_locks)
        return [each.session for each in self._placed.unlogged.values()]

    def alive(self) -> set[str]:
        return set(self.owners()).union(*(client.states for client in self._daemons.values()))

    def visible_homes(self) -> frozenset[str]:
        scan = self._current_scan()
        return frozenset(map(str, self._local_homes)) if scan and not scan.is_partial else frozenset()

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        if session.transcript is None and (unlogged := self._placed.unlogged.get(session.id)):
            return unlogged.evidence(self._clock())
        evidence = Evidence(absence="no process holds its lock or its rollout", unseen=self._why_unseen(session))
        for client in self._daemons.values():
            if session.id in client.states:
                evidence.reported = Reported(client.states[session.id], "the daemon")
                evidence.requests = tuple(_tied_to_log(detail, session) for detail in client.requests(session.id))
                evidence.requests_are_coming = client.expects_requests(session.id)
        if session.request:
            evidence.command_running = (session.id, session.request.id) in self._started_requests
        scan, owner = self._current_scan(), self._owners.get(session.id)
        if scan is None or owner is None:
            return evidence
        evidence.probed_at = scan.at
        evidence.owner = f"process {owner.pid} holds its {'lock' if session.id in scan.locks else 'rollout open'}"
        evidence.owner_started_at = owner.started_at
        evidence.out_of_reach = self._why_out_of_reach(owner)
        if terminals.can_type(owner) or evidence.reported:
            evidence.verbs = ("interrupt", "send")
        elif not owner.is_server:
            evidence.verbs = ("send",)
        if terminals.can_type(owner) and session.request:
            evidence.requests_are_coming = self._clock() - session.request.at < _PROMPT_DELAY_SECONDS
        if asking := self._asking.get(owner.pid):
            threads = [other for other in others.values() if self._owners.get(other.id) == owner]
            _note_prompt(evidence, asking, session, threads)
        return evidence

    def _why_out_of_reach(self, owner: Owner) -> str:
        if terminals.can_type(owner):
            return "The agent's pane does not show this request in a form that codexdash knows."
        if not owner.is_server:
            return daemon_link.NO_ROUTE
        return "Codex's server did not name this request." if self._settings.use_daemon else daemon_link.TURNED_OFF

    def _why_unseen(self, session: Session) -> str | None:
        if session.transcript is None:
            return "it has no rollout"
        if session.transcript.home in self.visible_homes():
            return None
        if Path(session.transcript.home) in self._settings.remote_homes:
            return "its home is marked as remote"
        return "the processes could not be inspected"

    def findings(self) -> list[Finding]:
        if self.visible_homes():
            owned = EvidenceFinding.present("processes", f"{units.plural(len(self._owners), 'thread')} with an owner")
        else:
            advice = "States show as unknown. Run codexdash as the user who runs Codex."
            owned = EvidenceFinding.missing("processes", "cannot be inspected", advice)
        return [owned, self._daemon_finding()]

    def _daemon_finding(self) -> Finding:
        links = self._daemons.values()
        if not self._settings.use_daemon:
            advice = "Without it, its sessions cannot be acted on, and a wait for approval may be shown as a guess."
            return EvidenceFinding.missing("daemon", "turned off in the settings", advice)
        if any(client.was_accepted and not client.failure for client in links):
            return EvidenceFinding.present("daemon", "connected")
        failure = next((client.failure for client in links if client.failure), None)
        advice = "Optional: without it, a wait for approval may be shown as a guess."
        return EvidenceFinding.missing("daemon", failure or "none holds a thread now", advice)


async def _request_in(pane: Pane, owner: Owner, threads: list[Session]) -> PaneRequest | None:
    try:
        return await pane_requests.read(pane, owner.pid, threads)
    except UserError:
        return None  # The pane has closed since it was listed.


def _note_prompt(evidence: Evidence, asking: _Asking, session: Session, threads: list[Session]) -> None:
    askers, shown = likely_askers(threads), asking.shown
    if shown:
        asker = shown.detail.request.session_id
        askers = [asker] if shown.is_certain else [asker, *(other for other in askers if other != asker)]
    if askers[:1] == [session.id]:
        is_certain = shown.is_certain if shown else len(askers) == 1
        evidence.prompt = PromptSign("its tmux pane is titled Action Required", asking.seen_at, is_certain)
        if shown and asking.seen_at >= (session.turn.worked_at or 0):
            evidence.requests = (shown.detail,)
    evidence.may_be_asking = session.id in askers[1:]


def _tied_to_log(detail: RequestDetail, session: Session) -> RequestDetail:
    """The daemon's ids are not in the rollout, so a request is recognised there by what it asks."""
    request, logged = detail.request, session.request
    if logged is None:
        return detail
    if request.kind == "patch":
        is_same = logged.kind == "patch" and any(path in logged.text for path in request.text.split("\n"))
    else:
        is_same = logged.text == request.text
    if not is_same:
        return detail
    # The daemon does not say when a question was asked.
    at = logged.at if request.kind == "question" else request.at
    return structs.replace(detail, request=structs.replace(request, at=at, logged_id=logged.id))
