"""Every compaction, with its session's context over time."""

from __future__ import annotations

from dashboard import filters
from dashboard.model.scope import Scope
from dashboard.reports.compactions import CompactionRow
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.compaction_detail import CompactionDetailScreen
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import compactions


class CompactionsScreen(Browser[CompactionRow]):
    BINDINGS = bind("filter")
    HINTS = ("open", "filter", "transcript", "zoom")
    FILTER_PLACEHOLDER = "words, project:NAME, since:7d"
    heading = "Compactions"

    def __init__(self) -> None:
        super().__init__()
        self._all: list[CompactionRow] = []

    async def reload(self) -> None:
        self._all = await self.backend.compactions(Scope(), brief=True)
        self.filter_changed()

    def filter_changed(self) -> None:
        wanted = RowFilter(self.filter_input, filters.FOR_SESSIONS, self.context)
        if wanted.is_active:
            self.list.show(list(filter(wanted.compaction, self._all)), wanted.no_match())
        else:
            self.list.show(self._all, compactions.EMPTY_MESSAGE)

    def draw_row(self, row: CompactionRow, width: int) -> list[Line]:
        return compactions.row(row, width, self.context)

    def row_key(self, row: CompactionRow) -> int:
        return row.item.id

    def show_preview(self, row: CompactionRow) -> None:
        async def show() -> None:
            detail = await self.backend.compaction_detail(row)
            self.preview.display_document(lambda width: compactions.overview(detail, width, self.context))

        self.load(show, "preview")

    def open_row(self, row: CompactionRow) -> None:
        self.app.push_screen(CompactionDetailScreen(row))

    def selection(self) -> Selection | None:
        row = self.list.current
        return Selection(row.session, row.item.id) if row else None
