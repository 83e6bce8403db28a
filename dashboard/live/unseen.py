"""Keeps the board's list of what is unseen up to date with the index, and with the marks of every running copy."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from dashboard.errors import UserError
from dashboard.index.queries import Index
from dashboard.model.news import MOST_NEWS, Marks, News
from dashboard.model.scope import Scope
from dashboard.reports import inbox
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.store import seen

#: Until the first mark, news grows old by itself, so it is fetched again this often even if nothing changed.
_REFRESH_SECONDS = 60
logger = logging.getLogger(__name__)


async def marks_or_none_set(store: Path, now: float) -> Marks:
    """A store that cannot be used must not take the board with it. `inbox` and `doctor` report it."""
    try:
        return await asyncio.to_thread(seen.load, store, now)
    except UserError:
        logger.warning("The seen marks cannot be read", exc_info=True)
        return seen.unmarked(now)


async def mark_seen(index: Index, settings: Settings, scope: Scope, now: float) -> list[News]:
    """Returns what was unseen until now."""
    store = settings.store_path
    marks = await asyncio.to_thread(seen.load, store, now)
    marked = await inbox.fetch(index, marks, structs.replace(scope, limit=None), settings.loop_failures)
    ids: set[str] | None = None
    if scope.session_id or scope.among is not None or scope.project or scope.harness:
        ids = {*([scope.session_id] if scope.session_id else scope.among or ()), *(news.session.id for news in marked)}
    if ids is None or ids:
        await asyncio.to_thread(seen.mark, store, ids, scope.until, marked, now)
    return marked


class Unseen:
    def __init__(self, settings: Settings) -> None:
        self._store, self._loop_failures = settings.store_path, settings.loop_failures
        self._marks: Marks | None = None
        self._signature: object = None
        self._loaded_at = 0.0
        self.news: list[News] = []

    @property
    def dismissed(self) -> Mapping[str, float]:
        return self._marks.dismissed if self._marks else {}

    async def refresh(self, index: Index, now: float, *, index_changed: bool) -> None:
        signature = discovery.signature(str(self._store))
        is_old = signature is None and now - self._loaded_at > _REFRESH_SECONDS
        if self._marks is None or signature != self._signature or is_old:
            self._signature, self._loaded_at = signature, now
            self._marks = await marks_or_none_set(self._store, now)
        elif not index_changed:
            return
        self.news = await inbox.fetch(index, self._marks, Scope(limit=MOST_NEWS), self._loop_failures)
