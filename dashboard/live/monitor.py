"""Runs the watcher and the probes, and yields a snapshot on every change and every second."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.index import schema
from dashboard.index.ingest import Ingest
from dashboard.index.queries import Index
from dashboard.index.schema import DAMAGED_NOTICE, OUTDATED_NOTICE, DamagedIndexError
from dashboard.index.writer import Writer
from dashboard.live import agents
from dashboard.live.agents import Agent
from dashboard.live.observer import Observer
from dashboard.live.snapshot import Logged, Snapshot
from dashboard.live.status import decide
from dashboard.live.watcher import Watcher
from dashboard.reports import hook_health
from dashboard.reports.hook_health import HookWarning
from dashboard.reports.moment import Moment
from dashboard.settings import Settings
from dashboard.sources.discovery import signature

_PROBE_SECONDS = 1
_THOROUGH_SECONDS = 30
_FIRST_PROBE_SECONDS = 0.5
_OWNER_WAIT_SECONDS = 0.05
_BREATH_SECONDS = 0.015
_BACKLOG_SECONDS = 0.4
_RETRY_SECONDS = 10


class Monitor:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self.clock = settings, clock
        self._wake, self._probe_now, self._probed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.observer = Observer(settings, self._wake.set)
        #: Open while snapshots are being yielded, for reports to share.
        self.index: Index | None = None
        self._stale = True
        self._revision = 0
        self._sessions: dict[str, Session] = {}
        self._setup_warnings: list[HookWarning] = []
        self._setup_signature: object = None
        self._warned_about: object = None
        self._hook_warnings: list[HookWarning] = []
        self._notice: str | None = None
        self._damage: DamagedIndexError | None = None
        #: When each thread with no known owner last prompted a thorough look.
        self._searched: dict[str, float] = {}
        self._search_wanted = True

    def report_damage(self, damage: DamagedIndexError) -> None:
        self._damage = damage
        self._wake.set()

    async def snapshots(self) -> AsyncGenerator[Snapshot, None]:
        path = self.settings.index_path
        while True:
            inode = None
            try:
                writer = await asyncio.to_thread(Writer, path)
                inode, self._notice = writer.inode, OUTDATED_NOTICE if writer.was_outdated else self._notice
                async with aclosing(self._follow(writer)) as stream:
                    async for snapshot in stream:
                        yield snapshot
            except DamagedIndexError:
                await asyncio.to_thread(schema.discard, path, inode)
                self._notice, self._damage = DAMAGED_NOTICE, None
            except UserError as error:
                yield Snapshot(Moment(self.clock()), problem=str(error))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, writer: Writer) -> AsyncGenerator[Snapshot, None]:
        loop = asyncio.get_running_loop()

        def changed() -> None:
            self._stale = True

        def changed_now() -> None:
            changed()
            loop.call_soon_threadsafe(self._wake.set)

        async with AsyncExitStack() as running:
            ingest = Ingest(writer, changed)
            running.callback(ingest.close)
            index = self.index = await running.enter_async_context(Index.open(writer.path))
            running.callback(setattr, self, "index", None)
            running.push_async_callback(self.observer.close)
            prober = asyncio.create_task(self._probe_forever(index))
            running.callback(prober.cancel)
            logged, watcher = await Logged.fetch(index), None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._probed.wait(), _FIRST_PROBE_SECONDS)
            self._stale, alive = False, None
            while True:
                self._wake.clear()
                if failure := self._damage or ingest.backlog.failure or (watcher.failure if watcher else None):
                    raise failure
                if prober.done():
                    prober.result()
                complete, now = bool(watcher and watcher.swept), self.clock()
                if self._stale or alive != (alive := self.observer.alive(now)):
                    if self._stale:
                        self._stale, self._revision = False, self._revision + 1
                        logged = await Logged.fetch(index)
                    await self._refresh_sessions(index, now)
                    if watcher:
                        watcher.live_paths = await index.paths_of(self.observer.alive(now))
                yield self._snapshot(logged, ingest, complete)
                if watcher is None:  # Only now, so that its first sweep does not hold up the first rows.
                    watcher = Watcher(self.settings, ingest, changed_now)
                    running.callback(watcher.close)
                await asyncio.sleep(_BREATH_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_BACKLOG_SECONDS if ingest.backlog.progress else 2 * _PROBE_SECONDS):
                        await self._wake.wait()

    async def _refresh_sessions(self, index: Index, now: float) -> None:
        before, self._sessions = self._sessions, await agents.candidates(index, self.observer, self.settings, now)
        self._searched = {thread: at for thread, at in self._searched.items() if now - at < _THOROUGH_SECONDS / 2}
        # A write means a writer. Find it before the thread is shown as ended.
        written = [
            session.id
            for session in self._sessions.values()
            if session.home
            and session.id not in self.observer.owners
            and session.id not in self._searched
            and self._revision
            and (session.id not in before or before[session.id].last_activity_at != session.last_activity_at)
        ]
        if written:
            self._searched |= dict.fromkeys(written, now)
            self._search_wanted = True
            self._probed.clear()
            self._probe_now.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._probed.wait(), _OWNER_WAIT_SECONDS)

    async def _probe_forever(self, index: Index) -> None:
        observer, next_thorough = self.observer, 0.0
        while True:
            self._probe_now.clear()
            thorough, self._search_wanted = self._search_wanted or time.monotonic() >= next_thorough, False
            next_thorough = time.monotonic() + _THOROUGH_SECONDS if thorough else next_thorough
            sessions = list(self._sessions.values())
            await asyncio.gather(
                observer.probe_processes(index, sessions, thorough=thorough),
                observer.probe_panes(sessions),
                observer.read_hcom(),
            )
            if not self._search_wanted:
                self._probed.set()
            await observer.connect_daemons()
            await self._check_setup()
            self._wake.set()
            with suppress(TimeoutError):  # On the second, so that all timers tick together.
                async with asyncio.timeout(_PROBE_SECONDS - time.time() % _PROBE_SECONDS):
                    await self._probe_now.wait()

    async def _check_setup(self) -> None:
        """Read the hook definitions again when one of their files changes."""
        folders = sorted({f"{s.cwd}/.codex" for s in self._sessions.values() if s.cwd and s.id in self.observer.owners})
        files = [
            f"{folder}/{name}"
            for folder in (*self.settings.codex_homes, *folders)
            for name in ("hooks.json", "config.toml")
        ]
        current = {path: found for path in files if (found := signature(path))}
        if current != self._setup_signature:
            from dashboard.reports import hook_setup

            self._setup_signature = current
            projects = [Path(folder) for folder in folders if Path(folder) != Path.home() / ".codex"]
            self._setup_warnings = (await asyncio.to_thread(hook_setup.load, self.settings, projects)).warnings()

    def _snapshot(self, logged: Logged, ingest: Ingest, complete: bool) -> Snapshot:
        observer, settings, now = self.observer, self.settings, self.clock()
        board, moment, runs = agents.assess(self._sessions, logged.hooks, observer, settings, now)
        present = agents.present(board)
        latest = [
            Agent(session, decide(session, observer.evidence(session, {}), now), observer.identity(session))
            for session in (logged.latest if not present else ())
            if session.id not in {agent.session.id for agent in board}
        ]
        if runs is not self._warned_about:
            self._warned_about, self._hook_warnings = runs, hook_health.warnings(runs, settings.loop_failures)
        return Snapshot(
            moment=moment,
            agents=board,
            latest=latest,
            hooks=runs,
            failing=hook_health.failing(runs, present),
            warnings=self._setup_warnings + self._hook_warnings,
            escalations=logged.escalations.at(moment),
            compactions=logged.compactions,
            activity=logged.with_messages(observer.hcom),
            identities=observer.hcom.identities,
            limits=logged.limits,
            progress=ingest.backlog.progress,
            complete=complete,
            revision=self._revision,
            notice=self._notice,
        )
