"""Fills one open index from the logs: once for a command, or continuously for a dashboard."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

from dashboard.harnesses import registry
from dashboard.index.ingest import Ingest
from dashboard.index.keeping import Keeping
from dashboard.index.writer import Writer
from dashboard.model.indexing import Progress
from dashboard.settings import Settings
from dashboard.sources import discovery

if TYPE_CHECKING:
    from dashboard.index.watcher import Watcher

_PROGRESS_SECONDS = 0.25


class Indexer:
    def __init__(self, writer: Writer, settings: Settings, on_notice: Callable[[str], None]) -> None:
        self._writer = writer
        self._find_roots = partial(registry.roots, settings)
        loop = asyncio.get_running_loop()

        def notify(notice: str) -> None:
            loop.call_soon_threadsafe(on_notice, notice)

        self._keeping = Keeping(writer, partial(registry.mirrors, settings), notify)
        self._ingest = Ingest(writer, self._note_change)
        self._watcher: Watcher | None = None
        self._has_changed = False
        self._walked: discovery.Folders = set()

    def _note_change(self) -> None:
        self._has_changed = True

    def take_change(self) -> bool:
        """Whether the index may have changed since this was last called."""
        if not self._has_changed:
            return False
        self._has_changed = False
        return True

    async def catch_up(self, on_progress: Callable[[Progress | None], None], *, rebuild: bool = False) -> None:
        await self.mirror(on_progress)
        if rebuild:
            self._writer.clear()
        found, backlog = discovery.scan(self._find_roots(), self._walked), self._ingest.backlog
        while True:
            self._ingest.sweep(found)
            is_done = backlog.wait(0)
            while not is_done:
                is_done = await asyncio.to_thread(backlog.wait, _PROGRESS_SECONDS)
                if progress := backlog.progress:
                    on_progress(progress)
                    # At the end this would keep one core busy, and leave the others idle.
                    await asyncio.to_thread(self._writer.save_totals_if_many)
            if not self._ingest.needs_sweep:
                break
        self._writer.save_totals()
        self._ingest.purge()

    async def mirror(self, on_progress: Callable[[Progress | None], None]) -> None:
        await asyncio.to_thread(self._keeping.mirror, on_progress)
        on_progress(None)

    async def save_totals(self) -> None:
        await asyncio.to_thread(self._writer.save_totals)

    def erase(self, keys: Collection[str], session_ids: Collection[str]) -> bool:
        """This blocks. Returns whether nothing of them is left in the file."""
        self._writer.forget(keys)
        self._writer.forget_titles(session_ids)
        self._writer.purge()
        self._note_change()
        return not self._writer.has_leftovers()

    async def refresh(self) -> None:
        """Read what is new, unless the watcher does so. Either way, the next snapshot is made from scratch."""
        if self._watcher is None:
            await self.catch_up(lambda _progress: None)
        self._note_change()

    async def unreadable_folders(self) -> dict[str, str]:
        """Those that `catch_up` could not look into, each with the reason."""
        return await asyncio.to_thread(discovery.unreadable_folders, self._walked)

    def watch(self, on_change: Callable[[], None]) -> None:
        """Start to follow the logs. `on_change` is called in another thread, and not for the backlog's writes."""
        from dashboard.index.watcher import Watcher

        def changed() -> None:
            self._note_change()
            on_change()

        if self._watcher is None:
            self._ingest.backlog.is_watched = True
            self._watcher = Watcher(self._find_roots, self._ingest, changed)
            self._keeping.follow(self._watcher.announce)

    async def hurry(self, seconds: float) -> None:
        if self._watcher:
            await asyncio.to_thread(self._watcher.hurry, seconds)

    def poll(self, paths: list[str]) -> None:
        """Name the files of the live sessions, which are checked often in case no event announces their changes."""
        if self._watcher:
            self._watcher.live_paths = paths

    @property
    def progress(self) -> Progress | None:
        return self._ingest.backlog.progress or self._keeping.progress

    @property
    def has_swept(self) -> bool:
        return self._watcher is not None and self._watcher.has_swept

    def raise_any_failure(self) -> None:
        """Raise here what has stopped one of the threads."""
        if (
            failure := self._ingest.backlog.failure
            or self._keeping.failure
            or (self._watcher and self._watcher.failure)
        ):
            raise failure

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._ingest.close()
        self._keeping.close(self._watcher.live_paths if self._watcher else ())
