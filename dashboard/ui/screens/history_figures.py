"""The costs and the days' totals in History. Only those that come into view are worked out."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec import structs

from dashboard import units
from dashboard.filters import Filter
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.costs.tallies import Share
from dashboard.ui.screens.page import Page


class HistoryFigures:
    """A figure that is missing or out of date is loaded after the frame, and then `redraw` is called."""

    def __init__(self, page: Page, redraw: Callable[[], None]) -> None:
        self._page, self._redraw = page, redraw
        self.costs: dict[str, Cost] = {}
        #: The tokens that each cost is for.
        self._priced_tokens: dict[str, int | None] = {}
        self._to_price: dict[str, Session] = {}
        #: By the start of the day.
        self._days: dict[float, Share] = {}
        self._fresh_days: set[float] = set()
        self._days_to_add: set[float] = set()
        self._last_seen: dict[str, float | None] = {}
        self._typed = ""
        self._filter = Filter("", 0)
        self._scope: Scope | None = None

    def _needs_price(self, session: Session) -> bool:
        return session.tokens is not None and self._priced_tokens.get(session.id) != session.total_tokens

    def cost_of(self, session: Session) -> Cost | None:
        if self._needs_price(session):
            if not self._to_price:
                self._page.call_later(self._page.load, self._price_drawn_rows, "costs")
            self._to_price[session.id] = session
        return self.costs.get(session.id)

    async def price(self, sessions: Iterable[Session]) -> None:
        wanted = {session.id: session.total_tokens for session in sessions if self._needs_price(session)}
        self.costs |= await self._page.backend.costs(list(wanted))
        self._priced_tokens |= wanted

    async def _price_drawn_rows(self) -> None:
        while wanted := list(self._to_price.values()):
            await self.price(wanted)
            for session in wanted:
                del self._to_price[session.id]
        self._redraw()

    def narrow(self, typed: str, parsed: Filter) -> None:
        """A day's totals are those of the sessions that the filter leaves."""
        if typed != self._typed:
            self._typed, self._filter, self._scope = typed, parsed, None
            self._days, self._fresh_days, self._days_to_add = {}, set(), set()

    def note_changes(self, latest: Iterable[Session]) -> None:
        """While old logs are still being read, any day may have changed."""
        seen = {session.id: session.last_activity_at for session in latest}
        changed = [self._last_seen.get(name) or at or 0 for name, at in seen.items() if self._last_seen.get(name) != at]
        if self._page.services.snapshot.progress or seen.keys() != self._last_seen.keys():
            self._fresh_days, self._scope = set(), None
        elif changed:
            self._fresh_days = {day for day in self._fresh_days if day < units.midnight(min(changed))}
        self._last_seen = seen

    def of_day(self, day: float) -> Share | None:
        if day not in self._fresh_days:
            if not self._days_to_add:
                self._page.call_later(self._page.load, self._add_up_days, "days")
            self._days_to_add.add(day)
        return self._days.get(day)

    async def _add_up_days(self) -> None:
        backend, typed = self._page.backend, self._typed
        while self._days_to_add:
            day = max(self._days_to_add)
            scope = self._scope or await backend.narrowed(Scope(), self._filter)
            period = {"since": max(day, scope.since), "until": min(units.midnight(day, 1), scope.until)}
            parts = (await backend.stats(structs.replace(scope, **period))).by_day
            if typed != self._typed:
                return
            self._scope, self._days[day] = scope, Share()
            for part in parts.values():  # A host in another time zone has it as two days.
                self._days[day].add(part)
            self._fresh_days.add(day)
            self._days_to_add.discard(day)
        self._redraw()
