"""Keeps an index open for everything that uses it, and replaces it with a new one if it turns out to be damaged."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from msgspec import Struct

from dashboard.errors import UserError
from dashboard.index import location
from dashboard.index.indexer import Indexer
from dashboard.index.queries import Index, IndexClosedError
from dashboard.index.schema import DamagedIndexError
from dashboard.index.writer import Writer
from dashboard.settings import Settings

T = TypeVar("T")
DAMAGED_NOTICE = "The index was damaged, so it is being rebuilt from the logs."
_ATTEMPTS = 3
logger = logging.getLogger(__name__)


class OpenIndex(Struct):
    index: Index
    indexer: Indexer
    inode: int
    cleanup: AsyncExitStack


class IndexKeeper:
    """`prepare` runs on each index that is opened, before anything uses it. `on_notice` gets a message for the user."""

    def __init__(
        self, settings: Settings, prepare: Callable[[Indexer], Awaitable[None]] | None, on_notice: Callable[[str], None]
    ) -> None:
        self.path = location.index_path(settings)
        self._settings = settings
        self._prepare = prepare
        self._on_notice = on_notice
        self._lock = asyncio.Lock()
        self._current: OpenIndex | None = None
        self._is_shut_down = False

    async def use(self, work: Callable[[OpenIndex], Awaitable[T]]) -> T:
        """If the index is replaced in the middle of the work, the work starts again with the new one."""
        for _ in range(_ATTEMPTS):
            opened = await self._open()
            if opened is None:
                continue
            try:
                return await work(opened)
            except IndexClosedError:
                continue  # Some other work found the damage.
            except DamagedIndexError as damage:
                # A screen cancels its work when it closes, and that must not leave the index half closed.
                await asyncio.shield(self._replace(opened, damage))
        raise UserError(f"The index at {self.path} is damaged again each time it is rebuilt. Check the disk.")

    async def _open(self) -> OpenIndex | None:
        """None if the index was damaged, and has been deleted."""
        async with self._lock:
            if self._is_shut_down:
                raise IndexClosedError
            if self._current:
                return self._current
            inode = None
            try:
                async with AsyncExitStack() as cleanup:
                    writer = await asyncio.to_thread(Writer, self.path, self._settings.store_path)
                    cleanup.callback(writer.close)
                    inode = writer.inode
                    location.delete_unused(self.path)
                    indexer = Indexer(writer, self._settings, self._on_notice)
                    cleanup.callback(indexer.close)
                    if self._prepare:
                        await self._prepare(indexer)
                    index = await cleanup.enter_async_context(Index.open(self.path))
                    self._current = OpenIndex(index, indexer, inode, cleanup.pop_all())
            except DamagedIndexError as damage:
                self._delete(inode, damage)
            return self._current

    async def _replace(self, opened: OpenIndex, damage: DamagedIndexError) -> None:
        async with self._lock:
            if self._current is opened:
                await self.close()
                self._delete(opened.inode, damage)

    def _delete(self, inode: int | None, damage: DamagedIndexError) -> None:
        logger.warning("The index at %s is damaged", self.path, exc_info=damage)
        location.delete(self.path, inode)
        self._on_notice(DAMAGED_NOTICE)

    async def close(self) -> None:
        """The next use opens the index again."""
        opened, self._current = self._current, None
        if opened:
            await opened.cleanup.aclose()

    async def shut_down(self) -> None:
        self._is_shut_down = True
        await self.close()
