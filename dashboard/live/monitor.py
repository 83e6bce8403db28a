"""Makes a snapshot of the board on every change, and once a second."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dashboard.index.recovery import OpenIndex
from dashboard.live import agents
from dashboard.live.collisions import EditedFiles
from dashboard.live.costs import RunningCosts
from dashboard.live.feeds import IndexedFeeds
from dashboard.live.observer import Observer
from dashboard.live.prober import PROBE_SECONDS, Prober
from dashboard.live.setup_warnings import SetupWarnings
from dashboard.live.snapshot import Snapshot
from dashboard.live.status import decide
from dashboard.live.unseen import Unseen
from dashboard.model import groups
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.reports.costs.prices import PriceList
from dashboard.reports.hooks.hook_guesses import Guesses
from dashboard.reports.hooks.hook_health import Warner
from dashboard.settings import Settings

#: How long a snapshot waits for the processes: the first snapshot, and one in which a new session appears.
_FIRST_PROBE_SECONDS, _NEW_OWNER_SECONDS = 0.5, 0.05
#: The least time between two snapshots, so that a burst of records leaves the screen time to draw.
_PAUSE_SECONDS = 0.005
#: The backlog's writes wake nobody, so while it works the index is looked at this often.
_BACKLOG_SECONDS = 0.4
#: How long a snapshot with a new request waits for the record that says what is asked.
_HURRIED_READ_SECONDS = 0.05


class Monitor:
    """Setting `wake` makes it look again at once. With no `prices`, the snapshots have no costs."""

    def __init__(
        self,
        settings: Settings,
        observer: Observer,
        clock: Callable[[], float],
        wake: asyncio.Event,
        prices: PriceList | None = None,
    ) -> None:
        self._settings = settings
        self._observer = observer
        self._clock = clock
        self._wake = wake
        self._setup = SetupWarnings(settings, clock, wake.set)
        self._unseen = Unseen(settings)
        self._edited = EditedFiles()
        self._prices = prices
        self._costs = RunningCosts(wake.set)
        self._sessions: dict[str, Session] = {}
        self._revision = 0
        self._warner = Warner(settings.loop_failures)
        self._guesses = Guesses(settings)

    async def run(self, opened: OpenIndex, on_snapshot: Callable[[Snapshot], Awaitable[None]]) -> None:
        """It runs until it is cancelled, or until the index or one of the background tasks fails."""
        prober = Prober(opened.index, self._observer, self._wake.set)
        tasks = [asyncio.create_task(prober.run()), asyncio.create_task(self._setup.run(opened.index))]
        if self._prices:
            tasks.append(asyncio.create_task(self._costs.run(opened.index, self._prices)))
        try:
            await self._follow(opened, prober, tasks, on_snapshot)
        finally:
            for task in tasks:
                task.cancel()
            self._revision += 1

    async def _follow(
        self,
        opened: OpenIndex,
        prober: Prober,
        tasks: list[asyncio.Task[None]],
        on_snapshot: Callable[[Snapshot], Awaitable[None]],
    ) -> None:
        index, indexer, loop = opened.index, opened.indexer, asyncio.get_running_loop()

        def wake_from_thread() -> None:
            loop.call_soon_threadsafe(self._wake.set)

        await prober.wait_for_probe(_FIRST_PROBE_SECONDS)
        alive: frozenset[str] = frozenset()
        waiting: set[str] = set()
        feeds: IndexedFeeds | None = None
        while True:
            self._wake.clear()
            index.check_open()
            indexer.raise_any_failure()
            for task in tasks:
                if task.done():
                    task.result()
            # This is read before the index is, so that no snapshot claims to be complete with older rows.
            is_complete = indexer.has_swept
            index_changed = indexer.take_change()
            if index_changed:
                self._revision += 1
                prober.note_change()
            previous, alive = alive, self._observer.alive(self._clock())
            if feeds is None or index_changed or alive != previous:
                await self._refresh_sessions(opened, prober, index_changed=index_changed)
                feeds = await IndexedFeeds.fetch(index, self._sessions, self._settings.store_path, feeds)
                await self._guesses.name(feeds.hooks)
                await self._edited.refresh(index, self._sessions.values())
            await self._unseen.refresh(index, self._clock(), index_changed=index_changed)
            snapshot = self._snapshot(feeds, opened, is_complete=is_complete)
            asking = groups.longest_waiting_first(snapshot.agents)
            waited, waiting = waiting, {agent.session.id for agent in asking}
            # What an agent asks may be in a record that waits for its turn. Drawing first would hold up its reading.
            if any(agent.session.id not in waited and not agent.request for agent in asking):
                await indexer.hurry(_HURRIED_READ_SECONDS)
                continue
            await on_snapshot(snapshot)
            if is_complete:
                shown = [*self._sessions, *(session.id for session in feeds.latest_sessions)]
                self._costs.follow(shown, self._revision, self._clock())
            # The watcher starts after the first snapshot, so that its first sweep does not hold up the first rows.
            indexer.watch(wake_from_thread)
            rested_at = loop.time() + _PAUSE_SECONDS
            await self._wait(_BACKLOG_SECONDS if indexer.progress else 2 * PROBE_SECONDS)
            if (rest := rested_at - loop.time()) > 0:
                await asyncio.sleep(rest)

    async def _wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    async def _refresh_sessions(self, opened: OpenIndex, prober: Prober, *, index_changed: bool) -> None:
        observer, before = self._observer, self._sessions
        self._sessions = await agents.candidates(opened.index, observer, self._settings, self._clock())
        sessions = prober.sessions = list(self._sessions.values())
        # These logs grew but have no known process. Scan all the processes now, or a new agent shows as "ended".
        ownerless = [
            session.id
            for session in sessions
            if session.transcript and observer.owner(session.id) is None and _has_grown(session, before.get(session.id))
        ]
        if index_changed and prober.search_for(ownerless):
            await prober.wait_for_probe(_NEW_OWNER_SECONDS)
        in_use = [session for session in sessions if session.lineage.role == "main"]
        self._setup.live_folders = {(session.harness, session.cwd) for session in in_use if session.cwd}
        opened.indexer.poll(await opened.index.paths_of(observer.alive(self._clock())))

    def _snapshot(self, feeds: IndexedFeeds, opened: OpenIndex, *, is_complete: bool) -> Snapshot:
        observer, now = self._observer, self._clock()
        dismissed = self._unseen.dismissed
        seen = agents.assess(self._sessions, feeds.hooks, self._warner, dismissed, observer, self._settings, now)
        board, live, runs = seen.agents, seen.live, seen.hooks
        not_ended = groups.not_ended(board)
        return Snapshot(
            live=live,
            agents=board,
            latest=[] if not_ended else self._latest_agents(feeds.latest_sessions, board, now),
            hooks=runs,
            failing=seen.failing,
            warnings=[each for each in self._setup.warnings if each.dismissal not in dismissed] + seen.warnings,
            escalations=feeds.escalations.at(live),
            compactions=feeds.compactions,
            activity=feeds.activity_with_messages(observer.hcom),
            unseen=self._unseen.news,
            changes=self._edited.of_board(board),
            identities=observer.hcom.identities,
            limits=feeds.limits,
            costs=self._costs.latest,
            progress=opened.indexer.progress,
            complete=is_complete,
            revision=self._revision,
        )

    def _latest_agents(self, sessions: list[Session], board: list[Agent], now: float) -> list[Agent]:
        observer = self._observer
        on_board = {agent.session.id for agent in board}
        return [
            Agent(session, decide(session, observer.evidence(session, {}), now), observer.identity(session))
            for session in sessions
            if session.id not in on_board
        ]


def _has_grown(session: Session, before: Session | None) -> bool:
    return before is None or before.last_activity_at != session.last_activity_at
