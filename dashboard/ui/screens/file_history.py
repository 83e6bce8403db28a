"""Every session that changed one file, with its edits and the prompts behind them."""

from __future__ import annotations

from dashboard import units
from dashboard.model.changes import UNSEEN_CHANGES, ChangedFile
from dashboard.model.scope import Scope
from dashboard.ui.lines import Line, brief
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import changes


class FileHistoryScreen(Browser[ChangedFile]):
    HINTS = ("open", "zoom")

    def __init__(self, file: ChangedFile) -> None:
        super().__init__()
        self._path = file.path
        self.heading = file.short_path

    def subheading(self) -> Line:
        return [brief(f"changed in {units.plural(len(self.list.rows), 'session')}", "muted")]

    async def reload(self) -> None:
        rows = await self.backend.changes(Scope(), self._path)
        self.list.show([row for row in rows if self._path in (row.path, row.moved_from)], UNSEEN_CHANGES)

    def draw_row(self, row: ChangedFile, width: int) -> list[Line]:
        return changes.session_row(row, width, self.context)

    def row_key(self, row: ChangedFile) -> tuple[str, str]:
        return row.session.id, row.path

    def show_preview(self, row: ChangedFile) -> None:
        async def show() -> None:
            details = await self.backend.edit_details(row.edits)
            self.preview.display_document(lambda width: changes.edits(row.path, details, width, self.context))

        self.load(show, "preview")

    def selection(self) -> Selection | None:
        row = self.list.current
        return Selection(row.session, row.edits[-1].patch.id) if row else None
