"""Keeps today's cost and each agent's up to date. It prices each response once, and no snapshot waits for it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from datetime import datetime, time
from typing import NamedTuple

from msgspec import Struct, field

from dashboard.index import usage_queries
from dashboard.index.queries import Index
from dashboard.model.cost import BoardCosts, Cost
from dashboard.model.scope import Scope
from dashboard.reports.costs import cost
from dashboard.reports.costs.prices import PriceList

#: However quickly the logs grow, the sums are brought up to date no more often than this.
_PAUSE_SECONDS = 0.5
#: The snapshot that asks for new figures is painted before they are worked out.
_PAINT_SECONDS = 0.02


class _Wanted(NamedTuple):
    session_ids: frozenset[str]
    revision: int
    midnight: float


class _FileSums(Struct):
    """What one reading of a file has cost, as far as a row."""

    reading: int
    last_row: int = 0
    whole: Cost = field(default_factory=Cost)
    today: Cost = field(default_factory=Cost)


class RunningCosts:
    """`wake` is called when there is a session's first figure. Later ones can wait for the next snapshot."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.latest: BoardCosts | None = None
        self._wake = wake
        self._wanted: _Wanted | None = None
        self._is_due = asyncio.Event()

    def follow(self, session_ids: Iterable[str], revision: int, now: float) -> None:
        midnight = datetime.combine(datetime.fromtimestamp(now), time()).timestamp()
        wanted = _Wanted(frozenset(session_ids), revision, midnight)
        if wanted != self._wanted:
            self._wanted = wanted
            self._is_due.set()

    async def run(self, index: Index, prices: PriceList) -> None:
        sums: dict[int, _FileSums] = {}
        midnight = None
        while True:
            await self._is_due.wait()
            if self.latest:
                await asyncio.sleep(_PAINT_SECONDS)
            self._is_due.clear()
            wanted, before = self._wanted, self.latest
            assert wanted
            if wanted.midnight != midnight:
                midnight = wanted.midnight
                sums.clear()
            self.latest = await _refreshed(sums, wanted, index, prices)
            if before is None or wanted.session_ids - before.by_session.keys():
                self._wake()
            await asyncio.sleep(_PAUSE_SECONDS)


async def _refreshed(sums: dict[int, _FileSums], wanted: _Wanted, index: Index, prices: PriceList) -> BoardCosts:
    active_today = await usage_queries.session_ids(index, Scope(since=wanted.midnight))
    files = await usage_queries.files_of(index, wanted.session_ids.union(active_today))
    for gone in sums.keys() - {file.id for file in files}:
        del sums[gone]
    for file in files:
        if file.id not in sums or sums[file.id].reading != file.reading:
            sums[file.id] = _FileSums(file.reading)
    grown = {file.id: sums[file.id].last_row for file in files if file.last_row > sums[file.id].last_row}
    async for stretch in usage_queries.after(index, grown):
        own = sums[stretch.file_id]
        own.last_row = stretch.last_row
        for charge in await cost.charges(stretch.responses, prices):
            own.whole += charge.cost
            if charge.at >= wanted.midnight:
                own.today += charge.cost
    by_session = dict.fromkeys(wanted.session_ids, Cost())
    for file in files:
        if file.session_id in by_session:
            by_session[file.session_id] += sums[file.id].whole
    resuming = await cost.of_resuming((await index.sessions_by_id(wanted.session_ids)).values(), prices)
    return BoardCosts(sum((own.today for own in sums.values()), Cost()), by_session, resuming)
