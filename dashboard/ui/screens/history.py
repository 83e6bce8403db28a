"""Every session, and search as you type."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from typing import NamedTuple

from textual.app import ComposeResult

from dashboard import filters, units
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.history import ORDERS, HistoryRow, fold
from dashboard.reports.search import Hit
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import history
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import Rows

Row = HistoryRow | Hit
_FIRST_SESSIONS = 200
_MOST_HITS = 500
_MOST_OUTPUT_HITS = 5000
_FILES_PER_PROGRESS_UPDATE = 20
#: A search waits this long, so that the next key can cancel it.
_TYPING_SECONDS = 0.04
_NO_SESSIONS = "No sessions yet. `codexdash doctor` says where it looks."
_NO_HITS = "No match in prompts, replies, commands, titles or file names. Scan output looks in what tools printed."


class _Priced(NamedTuple):
    tokens: int | None
    cost: Cost


class HistoryScreen(Browser[Row]):
    BINDINGS = bind("search", "sort", "fold", "scan_output")
    HINTS = ("open", "search", "scan_output", "sort", "fold", "resume", "zoom")
    FILTER_PLACEHOLDER = "words, project:NAME, since:7d, harness:NAME, has:errors"
    heading = "History"

    def __init__(self) -> None:
        super().__init__()
        self._sessions: list[Session] = []
        self._has_several_harnesses = False
        self._total = 0
        self._wants_all = False
        self._order = "age"
        self._by_relevance = False
        self._unfolded: set[str] = set()
        self._status_text = ""
        self._scanning = False
        self._searching = False
        #: Whether enter was pressed before the search had its results.
        self._opens_when_found = False
        #: Only the sessions that have been drawn are priced. A cost is kept with the tokens that it is for.
        self._costs: dict[str, _Priced] = {}
        self._to_price: dict[str, Session] = {}

    def body(self) -> ComposeResult:
        yield Bar(self._column_titles, "columns")
        yield from super().body()

    def _column_titles(self, _: int) -> Line:
        if self._search_text:
            return []
        return history.column_titles(self.list.line_width, with_harness=self._has_several_harnesses)

    def on_rows_resized(self) -> None:
        self.query_one("#columns").display = self.list.line_width >= history.ONE_LINE_WIDTH

    def subheading(self) -> Line:
        return [brief(self._status_text, "muted")]

    def _row_filter(self) -> RowFilter:
        return RowFilter(self.filter_input, filters.FOR_SESSIONS, self.context)

    @property
    def _search_text(self) -> str:
        return self._row_filter().typed.words

    async def reload(self) -> None:
        latest = await self.backend.latest_sessions(_FIRST_SESSIONS)
        self._total = latest.total
        known = {session.id: session for session in (*self._sessions, *latest.sessions)} if self._wants_all else {}
        self._sessions = list(known.values()) or latest.sessions
        if self._wants_all and not self._has_all:
            self._sessions = await self.backend.sessions(Scope())
            self._total = len(self._listed())
        self._has_several_harnesses = len({session.harness for session in self._sessions}) > 1
        if not self._search_text:
            self._show(reset=False)

    def _listed(self) -> list[Session]:
        return [session for session in self._sessions if session.lineage.role != "reviewer"]

    @property
    def _has_all(self) -> bool:
        return len(self._listed()) == self._total

    def _load_all(self, *, reset: bool) -> None:
        """The screen opens with the latest sessions, so that it opens as quickly however many there are."""

        async def load() -> None:
            was_at_end = not reset and self.list.cursor == len(self.list.rows) - 1
            await self.reload()
            if not self._search_text:
                self._show(reset=reset)
                if was_at_end:
                    self.list.action_bottom()

        self._wants_all = True
        self._status_text = f"loading {units.plural(self._total, 'session')}…"
        self.redraw_bars()
        self.load(load, "all")

    def on_rows_moved(self, event: Rows.Moved) -> None:
        is_near_end = self.list.cursor >= min(_FIRST_SESSIONS, len(self.list.rows)) // 2
        if is_near_end and not self._wants_all and not self._search_text and not self._has_all:
            self._load_all(reset=False)
            self.services.hold_keys_while_loading(self)

    def filter_changed(self) -> None:
        self._show(reset=True)

    def _show(self, *, reset: bool) -> None:
        self.workers.cancel_group(self, "search")
        self._scanning = self._searching = False
        wanted = self._row_filter()
        if self._search_text:
            self._searching = True
            self.load(self._search, "search")
            return
        if (wanted.is_active or self._order != "age") and not self._wants_all and not self._has_all:
            self._load_all(reset=reset)
            return
        kept = self._listed()
        if wanted.is_active:
            kept = [session for session in kept if wanted.keeps_session(session) and wanted.typed.overlaps(session)]
        count = len(kept) if wanted.is_active else self._total
        self._status_text = f"{units.plural(count, 'session')} by {self._order}"
        if self._wants_all and not self._has_all:
            self._status_text = f"loading {units.plural(self._total, 'session')}…"
        empty = wanted.no_match("No session matches.") if self.filter_input else _NO_SESSIONS
        self.list.show(fold(kept, self._order, self._unfolded), empty, reset=reset)
        self.redraw_bars()

    async def _scope(self) -> Scope:
        return await self.backend.narrowed(Scope(limit=_MOST_HITS), self._row_filter().typed)

    async def _search(self) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        hits = await self.backend.search(
            await self._scope(), self._search_text, one_per_session=True, by_relevance=self._by_relevance
        )
        self._searching = False
        count = units.plural(len(hits), "session")
        order = "relevance" if self._by_relevance else "age"
        self._status_text = f"the first {count} by {order}" if len(hits) == _MOST_HITS else f"{count} by {order}"
        self.list.show(hits, self._row_filter().no_match(_NO_HITS), reset=True)
        self.update_preview()
        self.redraw_bars()
        if self._opens_when_found and hits:
            self.open_row(hits[0])
        self._opens_when_found = False

    async def _scan(self) -> None:
        hits = [row for row in self.list.rows if isinstance(row, Hit) and not row.in_output]
        found = 0
        files = 0
        scope = await self._scope()
        for file_id in await self.backend.transcript_files(scope):
            batch = await self.backend.search_output(file_id, self._search_text, scope)
            files += 1
            found += len(batch)
            self._status_text = f"scanning output: {found:,} in {units.plural(files, 'file')}…"
            if batch:
                hits = hits + batch  # A new list, because `show` compares it with the one that it has.
                self.list.show(hits)
            if batch or files % _FILES_PER_PROGRESS_UPDATE == 0:
                self.redraw_bars()
            if found >= _MOST_OUTPUT_HITS:
                break
        self._scanning = False
        self._status_text = f"{found:,} in the output of {units.plural(files, 'file')}"
        self.list.show(hits, "No match, in tool output either.")
        self.redraw_bars()

    def action_scan_output(self) -> None:
        if self._scanning:
            self.workers.cancel_group(self, "search")
            self._scanning = False
            self._status_text = self._status_text.replace("scanning output", "scan stopped").rstrip("…")
            self.redraw_bars()
        elif self._search_text:
            self._scanning = True
            self._searching = False
            self.load(self._scan, "search")
        else:
            self.action_search()

    def action_back(self) -> None:
        if self._scanning:
            self.action_scan_output()
        else:
            super().action_back()

    def on_input_submitted(self) -> None:
        row = self.list.current
        if self._searching:
            self._opens_when_found = True
        elif isinstance(row, Hit):
            self.open_row(row)

    def action_sort(self) -> None:
        if self._search_text:
            self._by_relevance = not self._by_relevance
        else:
            orders = list(ORDERS)
            self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._show(reset=True)

    def action_fold(self) -> None:
        row = self.list.current
        if isinstance(row, HistoryRow):
            self._unfolded ^= {row.session.id}
            self._show(reset=False)

    def _cost_of(self, session: Session) -> Cost | None:
        """The cost as far as it is known. If it is missing or out of date, it is loaded and the list drawn again."""
        priced = self._costs.get(session.id)
        if session.tokens and (priced is None or priced.tokens != session.total_tokens):
            if not self._to_price:
                self.call_later(self.load, self._price_drawn_rows, "costs")
            self._to_price[session.id] = session
        return priced.cost if priced else None

    async def _price_drawn_rows(self) -> None:
        while wanted := dict(self._to_price):
            for session_id, cost in (await self.backend.costs(list(wanted))).items():
                self._costs[session_id] = _Priced(wanted[session_id].total_tokens, cost)
                del self._to_price[session_id]
        self.list.redraw()

    def draw_row(self, row: Row, width: int) -> list[Line]:
        if isinstance(row, HistoryRow):
            cost = self._cost_of(row.session)
            return history.row(row, cost, width, self.context, with_harness=self._has_several_harnesses)
        return history.hit_row(row, width, self.context)

    def row_key(self, row: Row) -> Hashable:
        return row.session.id if isinstance(row, HistoryRow) else (row.item.id, row.in_output)

    def show_preview(self, row: Row) -> None:
        async def show() -> None:
            latest = await self.backend.last_exchanges(row.session.id, 8)
            hit = row if isinstance(row, Hit) else None
            self.preview.display_document(lambda width: history.preview(row.session, hit, latest, None, width))
            # The prices may take a moment to load, so the rest does not wait for them.
            cost = (await self.backend.costs([row.session.id]))[row.session.id]
            self.preview.display_document(
                lambda width: history.preview(row.session, hit, latest, cost, width), reset=False
            )

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        if isinstance(row, Hit):
            self.services.open_transcript(row.session, row.item.id, self._search_text)
        else:
            self.services.open_transcript(row.session, None)

    def selection(self) -> Selection | None:
        row = self.list.current
        if isinstance(row, Hit):
            return Selection(row.session, row.item.id)
        return Selection(row.session) if row else None
