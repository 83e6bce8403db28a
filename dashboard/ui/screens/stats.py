"""The statistics screen."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard.index.queries import Index, Scope
from dashboard.reports import stats
from dashboard.ui.screens.page import Page
from dashboard.ui.views.stats import document
from dashboard.ui.widgets.pager import Pager

_DAYS = (None, 30, 7)


class StatsScreen(Page):
    HINTS = ("next_tab",)
    TABS = ("All time", "30 days", "7 days")
    heading = "Statistics"

    def body(self) -> ComposeResult:
        yield Pager("sheet")

    async def reload(self, index: Index) -> None:
        tab, days = self.tab, _DAYS[self.tab]
        totals = await stats.load(index, Scope(since=self.dash.snapshot.now - days * 86_400 if days else 0))
        if tab == self.tab:
            self.query_one(Pager).display_document(lambda width: document(totals, width), reset=False)

    def tab_changed(self) -> None:
        self.load(self.reload, "tab")
