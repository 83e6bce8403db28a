"""What the user has not seen, a session at a time."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from dashboard import filters, units
from dashboard.model.news import News
from dashboard.model.scope import Scope
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import inbox
from dashboard.ui.views.inbox import SessionNews

_MOST_NEWS = 5000

_LATEST_EXCHANGES = 8


class InboxScreen(Browser[SessionNews]):
    BINDINGS = bind("filter", "see_all", inbox="seen, next")
    HINTS = ("inbox", "open", "jump", "message", "see_all", "filter")
    FILTER_PLACEHOLDER = "words, project:NAME, since:2h"
    heading = "Inbox"

    def __init__(self) -> None:
        super().__init__()
        self._entries: list[SessionNews] = []
        self._loaded_for: list[News] | None = None
        self._loaded_at = 0.0

    def subheading(self) -> Line:
        return [(units.plural(len(self._entries), "session"), "muted")] if self._entries else []

    def redraw(self) -> None:
        unseen = self.services.snapshot.unseen
        if unseen != self._loaded_for:
            self._loaded_for = unseen
            self.load(self._load, "inbox")

    async def _load(self) -> None:
        loaded_at = self.backend.clock()
        by_agent = defaultdict(list)
        for news in await self.backend.inbox(Scope(limit=_MOST_NEWS)):
            by_agent[news.agent_id].append(news)
        entries = []
        for agent_id, own in by_agent.items():
            is_own = own[0].session.id == agent_id
            parent = None if is_own else await self.backend.session(agent_id)
            entries.append(SessionNews(parent or own[0].session, own))
        self._entries, self._loaded_at = entries, loaded_at
        self.filter_changed()
        self.redraw_bars()

    def filter_changed(self) -> None:
        wanted = RowFilter(self.filter_input, filters.FOR_SESSIONS, self.context)
        kept = [entry for entry in self._entries if any(map(wanted.news, entry.news))]
        self.list.show(kept, wanted.no_match() if wanted.is_active else inbox.EMPTY_MESSAGE)
        self.update_preview()

    def draw_row(self, row: SessionNews, width: int) -> list[Line]:
        return inbox.row(row, width, self.context)

    def row_key(self, row: SessionNews) -> str:
        return row.session.id

    def show_preview(self, row: SessionNews) -> None:
        async def show() -> None:
            latest = await self.backend.last_exchanges(row.session.id, _LATEST_EXCHANGES)
            message = next((item.text for item in latest if item.kind == "reply"), None)
            self.preview.display_document(lambda width: inbox.detail(row, message, width, self.context))

        self.load(show, "preview")

    def selection(self) -> Selection | None:
        row = self.list.current
        return Selection(row.session, row.news[-1].item.id) if row else None

    def action_inbox(self) -> None:
        if row := self.list.current:
            self._mark([row])
        else:
            self.leave()

    def action_see_all(self) -> None:
        self._mark(list(self.list.rows))

    def _mark(self, rows: list[SessionNews]) -> None:
        """Only what was on the screen is marked, and not what has happened since it was loaded."""
        ids = frozenset(row.session.id for row in rows)
        if not ids:
            return
        until = max(self._loaded_at, *(row.news[0].at for row in rows))
        self._entries = [entry for entry in self._entries if entry.session.id not in ids]
        self.filter_changed()
        self.redraw_bars()
        self.services.start(partial(self._store_marks, Scope(among=ids, until=until)))

    async def _store_marks(self, scope: Scope) -> None:
        await self.backend.mark_seen(scope)
