"""Every compaction, with its session's context over time."""

from __future__ import annotations

from dashboard import text
from dashboard.events import Session
from dashboard.index.queries import Index, Scope
from dashboard.reports import compaction_detail
from dashboard.reports import compactions as report
from dashboard.reports.compactions import Compaction
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.compaction_detail import WindowScreen
from dashboard.ui.views import compactions


class CompactionsScreen(Browser[Compaction]):
    BINDINGS = bind("filter")
    HINTS = ("open", "filter", "transcript", "zoom")
    heading = "Compactions"

    def __init__(self) -> None:
        super().__init__()
        self._all: list[Compaction] = []

    async def reload(self, index: Index) -> None:
        self._all = await report.fetch(index, Scope(), brief=True)
        self.typed_changed()

    def typed_changed(self) -> None:
        rows = [
            row for row in self._all if not self.typed or text.has_all(compactions.words(row, self.context), self.typed)
        ]
        self.list.show(rows, "Nothing matches." if self.typed else compactions.EMPTY)

    def draw_row(self, row: Compaction, width: int) -> list[Line]:
        return compactions.row(row, width, self.context)

    def row_key(self, row: Compaction) -> int:
        return row.item.id

    def show_preview(self, row: Compaction) -> None:
        async def show(index: Index) -> None:
            window = await compaction_detail.load(index, row)
            self.preview.display_document(lambda width: compactions.overview(window, width, self.context))

        self.load(show, "preview")

    def open_row(self, row: Compaction) -> None:
        self.app.push_screen(WindowScreen(row))

    def selection(self) -> tuple[Session, int | None] | None:
        return (row.session, row.item.id) if (row := self.list.current) else None
