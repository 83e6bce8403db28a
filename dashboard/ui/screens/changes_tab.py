"""The tab of a transcript that lists the files which the session changed."""

from __future__ import annotations

from dashboard.model.changes import UNSEEN_CHANGES, ChangedFile, ChangeTotals, EditDetail
from dashboard.model.scope import Scope
from dashboard.ui.lines import BLANK, Line, paragraph
from dashboard.ui.screens.page import Page
from dashboard.ui.views import changes
from dashboard.ui.widgets.rows import Rows

_Key = tuple[str, str]


def _key(row: ChangedFile) -> _Key:
    return row.session.id, row.path


class ChangesTab:
    def __init__(self, page: Page, session_id: str) -> None:
        self._page = page
        self._session_id = session_id
        self.rows: Rows[ChangedFile] = Rows(self._draw, _key, "changes")
        self.with_subagents = False
        #: The edits of each file that is unfolded.
        self._details: dict[_Key, list[EditDetail]] = {}

    async def reload(self) -> None:
        backend = self._page.backend
        files = await backend.changes(Scope(session_id=self._session_id), with_subagents=self.with_subagents)
        for file in files:
            if _key(file) in self._details and len(self._details[_key(file)]) != len(file.edits):
                self._details[_key(file)] = await backend.edit_details(file.edits)
        self.rows.show(sorted(files, key=lambda file: file.short_path), f"It has edited no file. {UNSEEN_CHANGES}")
        self._page.redraw_bars()

    def totals(self) -> Line:
        files = self.rows.rows
        if not files:
            return []
        return changes.totals(ChangeTotals.of(files))

    async def fold(self) -> None:
        file = self.rows.current
        if file is None:
            return
        if self._details.pop(_key(file), None) is None:
            self._details[_key(file)] = await self._page.backend.edit_details(file.edits)
        self.rows.redraw()
        self.rows.move_to(self.rows.cursor)

    async def copy(self) -> None:
        if file := self.rows.current:
            edits = await self._page.backend.edit_details(file.edits)
            self._page.services.copy("\n".join(edit.diff for edit in edits))

    def _draw(self, file: ChangedFile, width: int) -> list[Line]:
        details = self._details.get(_key(file))
        editor = None if file.session.id == self._session_id else file.session.lineage.nickname or "a sub-agent"
        drawn = [changes.file_row(file, width, unfolded=details is not None, editor=editor)]
        if details is not None:
            drawn += changes.edits(file.path, details, width, self._page.context)
        if file is self.rows.rows[-1]:
            drawn += [BLANK, *paragraph(UNSEEN_CHANGES, width, "muted")]
        return drawn
