"""The statistics screen."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard import filters
from dashboard.model.scope import Scope
from dashboard.ui.bindings import bind
from dashboard.ui.lines import paragraph
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.page import Page
from dashboard.ui.views.stats import document
from dashboard.ui.widgets.pager import Pager

_DAYS_BY_TAB = {"All time": None, "30 days": 30, "7 days": 7}
_NO_WORDS = "The statistics take filters such as project:NAME, and not plain words."


class StatsScreen(Page):
    BINDINGS = bind("filter")
    HINTS = ("next_tab", "filter")
    FILTER_PLACEHOLDER = "project:NAME, model:NAME, since:3d"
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
        typed = self.filter_input
        wanted = RowFilter(typed, filters.FOR_SESSIONS, self.context)
        if problem := wanted.problem or (wanted.typed.words and f"{_NO_WORDS} {wanted.typed.note}"):
            self.pager.display_document(lambda width: paragraph(problem, width, "muted"))
            return
        totals = await self.backend.stats(await self.backend.narrowed(Scope(since=since), wanted.typed))
        if (tab, typed) == (self.tab, self.filter_input):  # The user may have changed them while this was loading.
            self.pager.display_document(lambda width: document(totals, self.services.snapshot, width), reset=False)

    def tab_changed(self) -> None:
        self.load(self.reload, "tab")

    def filter_changed(self) -> None:
        self.load(self.reload, "tab")
