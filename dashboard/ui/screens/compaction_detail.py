"""One compaction: the context window before it, item by item."""

from __future__ import annotations

from dashboard.reports.compaction_detail import HeldEntry
from dashboard.reports.compactions import CompactionRow
from dashboard.ui.lines import Line
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import compactions


class CompactionDetailScreen(Browser[HeldEntry]):
    HINTS = ("open", "zoom")
    heading = "Before the compaction"

    def __init__(self, compaction: CompactionRow) -> None:
        super().__init__()
        self._compaction = compaction

    async def reload(self) -> None:
        if not self.list.rows:
            detail = await self.backend.compaction_detail(self._compaction)
            self.list.show(detail.held, "The window held no prompt, reply or call of its own.")
            self.preview.display_document(lambda width: compactions.overview(detail, width, self.context))

    def draw_row(self, row: HeldEntry, width: int) -> list[Line]:
        return compactions.held_row(row, width)

    def row_key(self, row: HeldEntry) -> int:
        return id(row)

    def update_preview(self) -> None:
        """The overview stays, whichever item is selected."""

    def selection(self) -> Selection:
        row = self.list.current
        item = row.item if row and row.item else self._compaction.item
        return Selection(self._compaction.session, item.id)
