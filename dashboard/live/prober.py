"""One look at the present, for a command that then exits."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import NamedTuple

from dashboard.index.queries import Index, Scope
from dashboard.live import agents
from dashboard.live.agents import Agent
from dashboard.live.observer import Observer
from dashboard.reports import hooks
from dashboard.reports.hooks import HookRun
from dashboard.reports.moment import Moment
from dashboard.settings import Settings

_PROBE_SECONDS = 5
_DAEMON_SECONDS = 1.5
_HOOK_ROWS = 200


class Glance(NamedTuple):
    agents: list[Agent]
    moment: Moment
    #: The latest runs, if any agent is on the board.
    hooks: list[HookRun]
    observer: Observer


async def glance(index: Index, settings: Settings, now: float) -> Glance:
    observer = Observer(settings)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                await asyncio.gather(observer.probe_processes(index, (), thorough=True), observer.read_hcom())
                await observer.connect_daemons()
        sessions = await agents.candidates(index, observer, settings, now)
        busy = [
            session
            for session in sessions.values()
            if session.id in observer.owners and session.last_turn == "unfinished"
        ]
        probes = [observer.probe_panes(busy), *(client.settled.wait() for client in observer.daemons.values())]
        if any(session.request for session in busy):
            probes.append(observer.probe_processes(index, busy, thorough=False))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*probes), _DAEMON_SECONDS)
        since = min((session.started_at or 0 for session in sessions.values()), default=now)
        records = await hooks.fetch(index, Scope(since=since, limit=_HOOK_ROWS))
        return Glance(*agents.assess(sessions, records, observer, settings, now), observer)
    finally:
        await observer.close()
