"""The statistics screen."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard import filters, units
from dashboard.model.scope import Scope
from dashboard.reports.costs.stats import Stats
from dashboard.reports.costs.tallies import UNKNOWN
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.row_filter import RowFilter
from dashboard.ui.screens.page import Page
from dashboard.ui.views import stats
from dashboard.ui.views.stats import Entry
from dashboard.ui.widgets.rows import Rows

Row = Stats | Entry

_DAYS_BY_TAB = {"All time": None, "30 days": 30, "7 days": 7}
_NO_WORDS = "The statistics take filters such as project:NAME, and not plain words."


class StatsScreen(Page):
    BINDINGS = bind("filter")
    HINTS = ("open", "next_tab", "filter")
    FILTER_PLACEHOLDER = "project:NAME, model:NAME, since:3d"
    TABS = tuple(_DAYS_BY_TAB)
    heading = "Statistics"

    def __init__(self) -> None:
        super().__init__()
        self.rows: Rows[Row] = Rows(self._draw, lambda row: row[:2] if isinstance(row, Entry) else None, "detail")
        self.rows.draw_heading = lambda row, width: stats.group_heading(row, width) if isinstance(row, Entry) else []
        self._unfolded: set[str] = set()

    def body(self) -> ComposeResult:
        yield self.rows

    def _draw(self, row: Row, width: int) -> list[Line]:
        return stats.row(row, width) if isinstance(row, Entry) else stats.summary(row, self.services.snapshot, width)

    @property
    def _typed(self) -> str:
        """The tab's period as a filter, and then what the user typed."""
        days = _DAYS_BY_TAB[self.TABS[self.tab]]
        since = units.local(units.midnight(self.services.snapshot.now, 1 - days), "since:%Y-%m-%d") if days else ""
        return f"{since} {self.filter_input}".strip()

    async def reload(self) -> None:
        typed = self._typed
        wanted = RowFilter(typed, filters.FOR_SESSIONS, self.context)
        if problem := wanted.problem or (wanted.typed.words and f"{_NO_WORDS} {wanted.typed.note}"):
            self.rows.show([], problem)
            return
        totals = await self.backend.stats(await self.backend.narrowed(Scope(), wanted.typed))
        if typed == self._typed:  # The user may have changed it while this was loading.
            self._show(totals)

    def _show(self, totals: Stats) -> None:
        rows: list[Row] = [totals, *stats.entries(totals, self._unfolded)]
        self.rows.show(rows if totals.sessions else [], "There are no sessions to count yet.")

    def on_rows_opened(self) -> None:
        row, totals = self.rows.current, self.rows.rows[0]
        if isinstance(row, Entry) and row.share:
            self.services.open_history(f"{self._typed} {'' if row.name == UNKNOWN else row.typed}".strip())
        elif isinstance(row, Entry) and isinstance(totals, Stats):
            self._unfolded.add(row.group)
            self._show(totals)

    def tab_changed(self) -> None:
        self.load(self.reload, "tab")

    def filter_changed(self) -> None:
        self.load(self.reload, "tab")
