"""Each hook that could apply to one call, and whether it ran or why it did not."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard.errors import UserError
from dashboard.ui.lines import paragraph
from dashboard.ui.screens.page import Page
from dashboard.ui.views import hook_list
from dashboard.ui.widgets.pager import Pager


class WhyScreen(Page):
    heading = "Hooks on this call"

    def __init__(self, item_id: int) -> None:
        super().__init__()
        self._item_id = item_id
        self.pager = Pager("detail")

    def body(self) -> ComposeResult:
        yield self.pager

    async def reload(self) -> None:
        try:
            found = await self.backend.why_then(self._item_id)
        except UserError as error:
            problem = str(error)
            self.pager.display_document(lambda width: paragraph(problem, width, "muted"))
        else:
            self.pager.display_document(lambda width: hook_list.explanation(found, width), reset=False)
