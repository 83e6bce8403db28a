"""The statistics screen."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard.model.scope import Scope
from dashboard.ui.screens.page import Page
from dashboard.ui.views.stats import document
from dashboard.ui.widgets.pager import Pager

_DAYS_BY_TAB = {"All time": None, "30 days": 30, "7 days": 7}


class StatsScreen(Page):
    HINTS = ("next_tab",)
    TABS = tuple(_DAYS_BY_TAB)
    heading = "Statistics"

    def __init__(self) -> None:
        super().__init__()
        self.pager = Pager("detail")

    def body(self) -> ComposeResult:
        yield self.pager

    async def reload(self) -> None:
        tab = self.tab
        days = _DAYS_BY_TAB[self.TABS[tab]]
        since = self.services.snapshot.now - days * 86_400 if days else 0
        totals = await self.backend.stats(Scope(since=since))
        if tab == self.tab:  # The user may have changed the tab while this was loading.
            self.pager.display_document(lambda width: document(totals, width), reset=False)

    def tab_changed(self) -> None:
        self.load(self.reload, "tab")
