"""When the observer looks: once for a command that then exits, or on a schedule for a dashboard."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from dashboard.index.queries import Index
from dashboard.live import agents, unseen
from dashboard.live.agents import Assessment
from dashboard.live.observer import Observer
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_runs
from dashboard.reports.hooks.hook_health import Warner
from dashboard.settings import Settings

PROBE_SECONDS = 1
_THOROUGH_SECONDS = 30
#: When no log has changed for this long and nothing is asked, the processes are looked at every other time.
_QUIET_SECONDS = 10
#: A session whose process was not found is searched for again after this long.
_SEARCH_AGAIN_SECONDS = 15
#: How long a command waits for the processes, and then for everything else.
_PROCESS_WAIT_SECONDS, _EXAMINE_WAIT_SECONDS = 5, 1.5
_HOOK_RUNS = 50
logger = logging.getLogger(__name__)


async def probe_once(
    index: Index, observer: Observer, settings: Settings, now: float, patience: float = _EXAMINE_WAIT_SECONDS
) -> Assessment:
    """What does not answer in time is left out, and the states that depend on it are unknown or guesses."""
    try:
        await asyncio.wait_for(observer.probe((), index.find_logs, thorough=True), _PROCESS_WAIT_SECONDS)
    except TimeoutError:
        logger.warning("The processes could not be inspected within %s seconds", _PROCESS_WAIT_SECONDS)
    sessions = await agents.candidates(index, observer, settings, now)
    running = [session for session in sessions.values() if observer.owner(session.id)]
    try:
        async with asyncio.timeout(patience):
            if any(session.request for session in running):
                # The first probe did not know of these requests, so it did not look for their commands.
                await observer.probe(running, index.find_logs, thorough=False)
            await observer.examine(list(sessions.values()))
            await observer.settled()
    except TimeoutError:
        logger.warning("tmux or a harness did not answer within %s seconds", patience)
    records = await hook_runs.fetch(index, Scope(limit=_HOOK_RUNS), watched=sessions)
    dismissed = (await unseen.marks_or_none_set(settings.store_path, now)).dismissed if records.runs else {}
    return agents.assess(sessions, records, Warner(settings.loop_failures), dismissed, observer, settings, now)


class Prober:
    """Probes every second, or every other while the logs are quiet. `on_probed` is called each second."""

    def __init__(self, index: Index, observer: Observer, on_probed: Callable[[], None]) -> None:
        self._index = index
        self._observer = observer
        self._on_probed = on_probed
        #: The sessions to ask about. The owner of the prober keeps this up to date.
        self.sessions: Sequence[Session] = ()
        self._next_thorough = 0.0
        self._changed_at = time.monotonic()
        self._hurry = asyncio.Event()
        self._thorough_done = asyncio.Event()
        self._searched_at: dict[str, float] = {}

    async def run(self) -> None:
        self._observer.follow()
        is_resting = False
        while True:
            self._hurry.clear()
            thorough = time.monotonic() >= self._next_thorough
            if thorough:
                self._next_thorough = time.monotonic() + _THOROUGH_SECONDS
            is_resting = not (is_resting or thorough) and self._is_quiet()
            if not is_resting:
                await self._observer.probe(self.sessions, self._index.find_logs, thorough=thorough)
            # A search that was asked for during the probe needs another one.
            if not self._hurry.is_set():
                self._thorough_done.set()
            await self._observer.examine(self.sessions)
            self._on_probed()
            with suppress(TimeoutError):
                # It wakes on the second, so that all the timers on the screen tick together.
                async with asyncio.timeout(PROBE_SECONDS - time.time() % PROBE_SECONDS):
                    await self._hurry.wait()

    def note_change(self) -> None:
        """Say that a log has changed."""
        self._changed_at = time.monotonic()

    def _is_quiet(self) -> bool:
        is_asked = any(session.request and self._observer.owner(session.id) for session in self.sessions)
        return not is_asked and time.monotonic() - self._changed_at > _QUIET_SECONDS

    async def wait_for_probe(self, seconds: float) -> None:
        """Wait, for at most this long, until all the processes have been looked at."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._thorough_done.wait(), seconds)

    def search_for(self, session_ids: list[str]) -> bool:
        """Look at all the processes now, unless these sessions were searched for lately. Returns whether it does."""
        now = time.monotonic()
        self._searched_at = {each: at for each, at in self._searched_at.items() if now - at < _SEARCH_AGAIN_SECONDS}
        new = [session_id for session_id in session_ids if session_id not in self._searched_at]
        if new:
            self._searched_at |= dict.fromkeys(new, now)
            self._next_thorough = 0
            self._thorough_done.clear()
            self._hurry.set()
        return bool(new)
