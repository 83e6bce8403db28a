"""What every part of the backend shares: the settings, the index and the observer of the running agents."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Concatenate, NamedTuple, ParamSpec, TypeVar

from dashboard.index.indexer import Indexer
from dashboard.index.queries import Index
from dashboard.index.recovery import IndexKeeper
from dashboard.model.indexing import Progress
from dashboard.settings import Settings
from dashboard.sources.lines import LineFinder

if TYPE_CHECKING:
    from dashboard.live.agents import Assessment
    from dashboard.live.observer import Observer

P = ParamSpec("P")
T = TypeVar("T")


class CatchUp(NamedTuple):
    """Asks for the index to be brought up to date before anything is answered from it."""

    on_progress: Callable[[Progress | None], None]
    rebuild: bool = False


class BackendBase:
    def __init__(
        self,
        settings: Settings,
        on_notice: Callable[[str], None],
        catch_up: CatchUp | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.settings = settings
        self.clock = clock or time.time
        self._catch_up = catch_up
        self._keeper = IndexKeeper(settings, self._prepare, on_notice)
        self._line_finder = LineFinder()
        self._wake = asyncio.Event()
        self._on_notice = on_notice

    @cached_property
    def _observer(self) -> Observer:
        from dashboard.live.observer import Observer

        return Observer(self.settings, self.clock, self._wake.set)

    async def _prepare(self, indexer: Indexer) -> None:
        if self._catch_up:
            try:
                await indexer.catch_up(self._catch_up.on_progress, rebuild=self._catch_up.rebuild)
            finally:
                self._catch_up.on_progress(None)

    async def _ask(self, report: Callable[Concatenate[Index, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._keeper.use(lambda opened: report(opened.index, *args, **kwargs))

    async def _look_here(self) -> Assessment:
        from dashboard.live import prober

        return await self._ask(prober.probe_once, self._observer, self.settings, self.clock())
