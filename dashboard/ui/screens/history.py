"""Every session, and search as you type."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Hashable
from functools import partial

from textual.app import ComposeResult
from textual.widgets import Input

from dashboard import filters, units
from dashboard.model.keeping import Expiring
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.history import ORDERS, HistoryRow, fold
from dashboard.reports.search import Hit
from dashboard.ui import session_actions
from dashboard.ui.bindings import active, bind
from dashboard.ui.lines import Line, brief, length
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.history_figures import HistoryFigures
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
_EXPIRY_SECONDS = 60
_NO_SESSIONS = "No sessions yet. `codexdash doctor` says where it looks."
_NO_HITS = "No match in prompts, replies, commands, titles or file names. Scan output looks in what tools printed."


class HistoryScreen(Browser[Row]):
    BINDINGS = bind("search", "sort", "fold", "scan_output", "archive")
    HINTS = ("open", "search", "scan_output", "sort", "bill", "fold", "resume", "zoom")
    FILTER_PLACEHOLDER = "words, a commit, #PR, on:tuesday, project:NAME, has:errors"
    heading = "History"

    def __init__(self, typed: str = "", order: str = "age") -> None:
        super().__init__()
        self.filter_input = typed
        self._sessions: list[Session] = []
        self._has_several_harnesses = False
        self._total = 0
        self._wants_all = False
        self._order = order
        self._by_relevance = False
        self._unfolded: set[str] = set()
        self._status_text = ""
        self._scanning = False
        self._searching = False
        #: Whether enter was pressed before the search had its results.
        self._opens_when_found = False
        self._figures = HistoryFigures(self, self.list.redraw)
        self._expiring: Expiring | None = None
        self._next_expiry_check = 0.0
        self.list.draw_heading = self._draw_heading

    def body(self) -> ComposeResult:
        notice = Bar(self._expiry_notice, "expiry")
        notice.display = False
        yield notice
        yield Bar(self._column_titles, "columns")
        yield from super().body()

    def _expiry_notice(self, width: int) -> Line:
        if self._expiring is None:
            return []
        key = active(self).get("archive")
        offer: Line = [(f" {key.keys[0]}", "accent"), (" keeps them", "muted")] if key else []
        said = f"{self._expiring.in_words}."
        if len(said) + length(offer) > width:
            said = f"{self._expiring.sessions:,} expire this week."
        return [(said, "warn"), *offer]

    async def _check_expiry(self) -> None:
        at_risk = (each for each in await self.backend.expiring() if each.sessions and not each.is_archived)
        self._expiring = next(at_risk, None)
        self.query_one("#expiry").display = self._expiring is not None
        self.redraw_bars()

    def action_archive(self) -> None:
        async def turn_on() -> None:
            await session_actions.turn_archive_on(self.services)
            await self._check_expiry()

        self.services.start(turn_on)

    @property
    def _columns(self) -> history.Columns:
        return history.Columns(self._order, self._has_several_harnesses)

    def _column_titles(self, _: int) -> Line:
        if self._search_text:
            return []
        return history.column_titles(self.list.line_width, self._columns)

    def on_rows_resized(self) -> None:
        self.query_one("#columns").display = self.list.line_width >= history.ONE_LINE_WIDTH

    def subheading(self) -> Line:
        typed = "" if self.query(Input) else self.filter_input
        return [brief(f"{self._status_text}  {typed}", "muted")]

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
        self._figures.note_changes(latest.sessions)
        if not self._search_text:
            self._show(reset=False)
        snapshot = self.services.snapshot
        if snapshot.now >= self._next_expiry_check:
            self._next_expiry_check = snapshot.now + (
                0 if snapshot.progress or not snapshot.complete else _EXPIRY_SECONDS
            )
            self.load(self._check_expiry, "expiry")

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
        self._figures.narrow(self.filter_input, wanted.typed)
        if wanted.typed.until != math.inf or self._order == "cost":
            self.load(partial(self._ask_and_list, wanted, reset=reset), "search")
        else:
            self._list(wanted, self._listed(), reset=reset)

    async def _ask_and_list(self, wanted: RowFilter, *, reset: bool) -> None:
        """Only the index knows whether a long session worked in a past period, and what each one cost."""
        listed = self._listed()
        if wanted.typed.until != math.inf:
            listed = await self.backend.sessions(Scope(since=wanted.typed.since, until=wanted.typed.until))
        if self._order == "cost":
            await self._figures.price(listed)
        self._list(wanted, [session for session in listed if session.lineage.role != "reviewer"], reset=reset)

    def _list(self, wanted: RowFilter, kept: list[Session], *, reset: bool) -> None:
        if wanted.is_active:
            kept = [session for session in kept if wanted.keeps_session(session) and wanted.typed.overlaps(session)]
        count = len(kept) if wanted.is_active else self._total
        self._status_text = f"{units.plural(count, 'session')} by {self._order}"
        if self._wants_all and not self._has_all:
            self._status_text = f"loading {units.plural(self._total, 'session')}…"
        empty = wanted.no_match("No session matches.") if self.filter_input else _NO_SESSIONS
        rows = fold(kept, self._order, self._unfolded, self._figures.costs, wanted.typed.until)
        self.list.show(rows, empty, reset=reset)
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
            self._order = ORDERS[(ORDERS.index(self._order) + 1) % len(ORDERS)]
        self._show(reset=True)

    def action_fold(self) -> None:
        row = self.list.current
        if isinstance(row, HistoryRow):
            self._unfolded ^= {row.session.id}
            self._show(reset=False)

    def _draw_heading(self, row: Row, width: int) -> list[Line]:
        if not isinstance(row, HistoryRow) or not row.opens_day or row.day is None:
            return []
        totals = self._figures.of_day(row.day)
        return history.day_heading(row.day, totals, width, self.context, is_first=row is self.list.rows[0])

    def draw_row(self, row: Row, width: int) -> list[Line]:
        if isinstance(row, HistoryRow):
            return history.row(row, self._figures.cost_of(row.session), width, self.context, self._columns)
        return history.hit_row(row, width, self.context)

    def row_key(self, row: Row) -> Hashable:
        return row.session.id if isinstance(row, HistoryRow) else (row.item.id, row.in_output)

    def show_preview(self, row: Row) -> None:
        async def show() -> None:
            latest = await self.backend.last_exchanges(row.session.id, 8)
            results = (await self.backend.results([row.session.id]))[row.session.id]
            about = history.Preview(row.session, row if isinstance(row, Hit) else None, latest, results)
            self.preview.display_document(partial(history.preview, about, None))
            # The prices may take a moment to load, so the rest does not wait for them.
            cost = (await self.backend.costs([row.session.id]))[row.session.id]
            self.preview.display_document(partial(history.preview, about, cost), reset=False)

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
