"""Every session, and search as you type."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from contextlib import aclosing

from textual.app import ComposeResult

from dashboard import units
from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.index.queries import Index, Scope
from dashboard.reports import search, sessions
from dashboard.reports.search import Hit
from dashboard.reports.sessions import Folded
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief
from dashboard.ui.screens.browser import Browser
from dashboard.ui.views import history
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import MARGINS

Row = Folded | Hit
_FILTERS = ("project", "harness", "branch", "model", "since", "until", "has")
_MOST_HITS = 500
_TYPING_SECONDS = 0.04


class HistoryScreen(Browser[Row]):
    BINDINGS = bind("search", "sort", "fold", "scan_output")
    HINTS = ("open", "search", "scan_output", "sort", "fold", "resume", "zoom")
    PROMPT = "words, project:NAME, since:7d, harness:NAME, has:errors"
    heading = "History"

    def __init__(self) -> None:
        super().__init__()
        self._sessions: list[Session] = []
        self._order = "age"
        self._unfolded: set[str] = set()
        self._state = ""
        self._scanning = self._searching = self._opens_when_found = False

    def body(self) -> ComposeResult:
        yield Bar(self._column_titles, "columns")
        yield from super().body()

    def _column_titles(self, _: int) -> Line:
        is_table = self.list.line_width >= history.ONE_LINE_WIDTH and not self._words
        return history.column_titles(self.list.line_width) if is_table else []

    def on_resize(self) -> None:
        self.query_one("#columns").display = self.size.width - MARGINS >= history.ONE_LINE_WIDTH

    def subheading(self) -> Line:
        return [brief(self._state, "muted")]

    @property
    def _words(self) -> str:
        return sessions.split_filters(self.typed, _FILTERS)[0]

    def _matcher(self) -> Callable[[Session], bool]:
        return sessions.matcher(sessions.split_filters(self.typed, _FILTERS)[1], self.dash.snapshot.now)

    async def reload(self, index: Index) -> None:
        self._sessions = await index.sessions(Scope())
        if not self._words:
            self._show(reset=False)

    def typed_changed(self) -> None:
        self._show(reset=True)

    def _show(self, *, reset: bool) -> None:
        self.workers.cancel_group(self, "search")
        self._scanning = self._searching = False
        try:
            wanted = self._matcher()
        except UserError as error:
            self._state = ""
            self.list.show([], str(error))
            return
        if self._words:
            self._searching = True
            self.load(self._search, "search")
            return
        kept = [session for session in self._sessions if session.role != "reviewer" and wanted(session)]
        self._state = f"{units.plural(len(kept), 'session')} by {self._order}"
        empty = "No session matches." if self.typed else "No sessions yet. `codexdash doctor` says where it looks."
        self.list.show(sessions.fold(kept, self._order, self._unfolded), empty, reset=reset)
        self.redraw_bars()

    def _scope(self) -> Scope:
        wanted = self._matcher()
        among = (
            [session.id for session in self._sessions if wanted(session)] if self._words != self.typed.strip() else None
        )
        return Scope(limit=_MOST_HITS, among=among)

    async def _search(self, index: Index) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        hits = await search.indexed(index, self._words, self._scope(), one_per_session=True)
        self._searching, self._state = (
            False,
            f"{'the latest ' * (len(hits) == _MOST_HITS)}{units.plural(len(hits), 'session')}",
        )
        self.list.show(
            hits,
            "No match in prompts, replies, commands or titles. Scan output looks in what tools printed.",
            reset=True,
        )
        self.update_preview()
        self.redraw_bars()
        if self._opens_when_found and hits:
            self.open_row(hits[0])
        self._opens_when_found = False

    async def _scan(self, index: Index) -> None:
        hits = [row for row in self.list.rows if isinstance(row, Hit) and not row.in_output]
        before, files = len(hits), 0
        async with aclosing(search.in_output(index, self._words, self._scope())) as batches:
            async for batch in batches:
                files += 1
                self._state = f"scanning output: {len(hits) + len(batch) - before:,} in {units.plural(files, 'file')}…"
                if batch:
                    self.list.show(hits := hits + batch)
                if batch or not files % 20:
                    self.redraw_bars()
                if len(hits) - before >= 10 * _MOST_HITS:
                    break
        self._scanning, self._state = False, f"{len(hits) - before:,} in the output of {units.plural(files, 'file')}"
        self.list.show(hits, "No match, in tool output either.")
        self.redraw_bars()

    def action_scan_output(self) -> None:
        if self._scanning:
            self.workers.cancel_group(self, "search")
            self._scanning, self._state = False, self._state.replace("scanning output", "scan stopped").rstrip("…")
            self.redraw_bars()
        elif self._words:
            self._scanning, self._searching = True, False
            self.load(self._scan, "search")
        else:
            self.action_search()

    def action_back(self) -> None:
        if self._scanning:
            self.action_scan_output()
        else:
            super().action_back()

    def on_input_submitted(self) -> None:
        if self._searching:
            self._opens_when_found = True
        elif isinstance(hit := self.list.current, Hit):
            self.open_row(hit)

    def action_sort(self) -> None:
        orders = list(sessions.ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._show(reset=True)

    def action_fold(self) -> None:
        if isinstance(row := self.list.current, Folded):
            self._unfolded ^= {row.session.id}
            self._show(reset=False)

    def draw_row(self, row: Row, width: int) -> list[Line]:
        return (
            history.row(row, width, self.context)
            if isinstance(row, Folded)
            else history.hit_row(row, width, self.context)
        )

    def row_key(self, row: Row) -> Hashable:
        return row.session.id if isinstance(row, Folded) else (row.item.id, row.in_output)

    def show_preview(self, row: Row) -> None:
        async def show(index: Index) -> None:
            latest = await index.latest_of_kinds(["prompt", "reply"], 8, [row.session.id])
            hit = row if isinstance(row, Hit) else None
            self.preview.display_document(lambda width: history.preview(row.session, hit, latest, width))

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        if isinstance(row, Hit):
            self.dash.open_transcript(row.session, row.item.id, self._words)
        else:
            self.dash.open_transcript(row.session, None)

    def selection(self) -> tuple[Session, int | None] | None:
        row = self.list.current
        return (row.session, row.item.id if isinstance(row, Hit) else None) if row else None
