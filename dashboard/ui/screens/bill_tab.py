"""The tab of a transcript that says where the session's time and money went."""

from __future__ import annotations

from collections.abc import Hashable

from dashboard.reports.costs.bill import Bill, BilledTurn, Filler
from dashboard.ui.lines import Line
from dashboard.ui.screens.page import Page
from dashboard.ui.views import bill
from dashboard.ui.widgets.rows import Rows

Row = Bill | Filler | BilledTurn


def _key(row: Row) -> Hashable:
    return None if isinstance(row, Bill) else row.item.id


class BillTab:
    def __init__(self, page: Page, session_id: str) -> None:
        self._page, self._session_id = page, session_id
        self._bill, self._dearest = Bill(), 0.0
        self.rows: Rows[Row] = Rows(self._draw, _key, "bill")
        self.rows.draw_heading = self._draw_heading

    async def reload(self) -> None:
        found = self._bill = await self._page.backend.bill(self._session_id)
        self._dearest = max((turn.cost.usd for turn in found.turns), default=0)
        rows: list[Row] = [found, *found.fillers, *found.turns]
        self.rows.show(rows if found.turns or found.cost.label else [], "Its log has no turns and no tokens.")

    def _draw_heading(self, row: Row, width: int) -> list[Line]:
        if self._bill.fillers and row is self._bill.fillers[0]:
            return bill.filler_heading(width)
        return bill.turns_heading(self._bill, width) if isinstance(row, BilledTurn) and row.number == 1 else []

    def _draw(self, row: Row, width: int) -> list[Line]:
        if isinstance(row, Bill):
            return bill.summary(row, width)
        if isinstance(row, Filler):
            return bill.filler(row, width)
        return bill.turn(row, self._bill, self._dearest, width, self._page.context)
