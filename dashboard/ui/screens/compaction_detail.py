"""One compaction: the window before it, item by item."""

from __future__ import annotations

from dashboard.events import Session
from dashboard.index.queries import Index
from dashboard.reports import compaction_detail
from dashboard.reports.compaction_detail import Held
from dashboard.reports.compactions import Compaction
from dashboard.ui.lines import Line
from dashboard.ui.screens.browser import Browser
from dashboard.ui.views import compactions


class WindowScreen(Browser[Held]):
    HINTS = ("open", "zoom")
    heading = "Before the compaction"

    def __init__(self, compaction: Compaction) -> None:
        super().__init__()
        self._compaction = compaction

    async def reload(self, index: Index) -> None:
        if not self.list.rows:
            window = await compaction_detail.load(index, self._compaction)
            self.list.show(window.held, "The window held no prompt, reply or call of its own.")
            self.preview.display_document(lambda width: compactions.overview(window, width, self.context))

    def draw_row(self, row: Held, width: int) -> list[Line]:
        return compactions.held(row, width)

    def row_key(self, row: Held) -> int:
        return id(row)

    def update_preview(self) -> None:
        """The overview stays, whichever item is selected."""

    def selection(self) -> tuple[Session, int | None]:
        row = self.list.current
        return self._compaction.session, (row.item if row and row.item else self._compaction.item).id
