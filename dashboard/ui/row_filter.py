"""Applies what the user typed to the rows of the screens, and looks for matches among the rows that are not loaded."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

from msgspec import structs

from dashboard.errors import UserError
from dashboard.filters import Choices, Filter
from dashboard.live.snapshot import Activity
from dashboard.model.news import News
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.ui.views import activity, agents, compactions, escalations, hooks
from dashboard.ui.views.context import Context

Row = TypeVar("Row", bound=HookRun | EscalationRow | CompactionRow | Activity)
SEARCHING = "Looking through older rows…"
_PAGE_ROWS = 1000
#: The search of older rows stops once it has found this many.
_MOST_MATCHES = 500
#: The search waits this long before it starts, so that the next key can cancel it.
_TYPING_SECONDS = 0.1


class RowFilter:
    """If what was typed cannot be used, it keeps no row, and `no_match` says why."""

    def __init__(
        self, typed: str, choices: Choices, context: Context, pinned_ids: frozenset[str] = frozenset()
    ) -> None:
        self._context = context
        self.pinned_ids = pinned_ids
        self.is_active = bool(typed.strip() or pinned_ids)
        self.problem: str | None = None
        try:
            self.typed = Filter(typed, context.now, choices)
        except UserError as error:
            self.typed = Filter("", context.now)
            self.problem = str(error)

    def no_match(self, nothing: str = "Nothing matches.") -> str:
        return self.problem or f"{nothing} {self.typed.note}".strip()

    def keeps_session(self, session: Session) -> bool:
        """Whether the rows of a session may be kept."""
        if self.problem or (self.pinned_ids and session.id not in self.pinned_ids):
            return False
        return self.typed.keeps_session(session, self._context.snapshot.identity(session))

    def agent(self, agent: Agent) -> bool:
        """A pin, an outcome and a decider are about the feeds, so they leave the agents as they are."""
        typed, session = self.typed, agent.session
        if self.problem or not typed.keeps_session(session, agent.identity) or not typed.overlaps(session):
            return False
        return typed.keeps_text(agents.filter_text(agent))

    def _keeps(self, session: Session, at: float, outcome: str | None = None, decider: str | None = None) -> bool:
        return self.typed.keeps_time(at) and self.typed.keeps_ending(outcome, decider) and self.keeps_session(session)

    def _has_words(self, filter_text: Callable[[], str]) -> bool:
        return not self.typed.words or self.typed.keeps_text(filter_text())

    def hook_run(self, run: HookRun) -> bool:
        is_kept = self._keeps(run.session, run.item.at, run.outcome)
        return is_kept and self._has_words(lambda: hooks.filter_text(run, self._context))

    def warning(self, warning: HookWarning) -> bool:
        if warning.session and not self._keeps(
            warning.session, warning.at, warning.run.outcome if warning.run else None
        ):
            return False
        return not self.problem and self._has_words(lambda: hooks.filter_text(warning, self._context))

    def escalation(self, row: EscalationRow) -> bool:
        is_kept = self._keeps(row.session, row.item.at, row.outcome, row.decided_by or "unknown")
        return is_kept and self._has_words(lambda: escalations.filter_text(row, self._context))

    def compaction(self, row: CompactionRow) -> bool:
        is_kept = self._keeps(row.session, row.item.at)
        return is_kept and self._has_words(lambda: compactions.filter_text(row, self._context))

    def news(self, row: News) -> bool:
        words = f"{self._context.full_name(row.session)} {row.kind} {row.text}"
        return self._keeps(row.session, row.at) and self.typed.keeps_text(words)

    def activity(self, row: Activity) -> bool:
        is_kept = self._keeps(row.session, row.item.at, row.item.outcome) if row.session else self._keeps_message(row)
        return is_kept and self._has_words(lambda: activity.filter_text(row, self._context))

    def _keeps_message(self, row: Activity) -> bool:
        """One of hcom's messages goes with any of the agents that it concerns."""
        if self.problem or not self.typed.keeps_time(row.item.at) or not self.typed.keeps_ending():
            return False
        if not self.pinned_ids and not self.typed.narrows_sessions:
            return True
        known = self._context.snapshot.live.agents
        return any(each in known and self.keeps_session(known[each].session) for each in row.session_ids)


class OlderRows(Generic[Row]):
    """A snapshot has only the latest rows of a feed. This gathers the ones that match a filter from the whole index."""

    def __init__(self, fetch: Callable[[Scope], Awaitable[list[Row]]]) -> None:
        self._fetch = fetch
        self._found: dict[tuple[object, ...], Row] = {}
        self.is_searching = False

    def reset(self, *, will_search: bool) -> None:
        self._found = {}
        self.is_searching = will_search

    async def search(self, scope: Scope, keeps: Callable[[Row], bool], on_news: Callable[[], None]) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        limit, until = _PAGE_ROWS, scope.until
        while len(self._found) < _MOST_MATCHES:
            rows = await self._fetch(structs.replace(scope, until=until, limit=limit))
            if matches := [row for row in rows if keeps(row)]:
                self._found |= {_key(row): row for row in matches}
                on_news()
            # The next page starts at the oldest time in this one, because more rows may share that time.
            next_until = math.nextafter(rows[-1].item.at, math.inf) if rows else until
            if next_until == until:
                if len(rows) < limit:
                    break
                limit *= 2
            until = next_until
        self.is_searching = False
        on_news()

    def with_latest(self, latest: Iterable[Row], keeps: Callable[[Row], bool]) -> list[Row]:
        """All the matches, newest first. The latest rows are remembered, for when they leave the snapshot."""
        fleeting = []
        for row in latest:
            self._found.pop(_key(row), None)
            if not keeps(row):
                continue
            if row.item.id < 0:  # It is not in the index, and lasts only as long as the snapshot has it.
                fleeting.append(row)
            else:
                self._found[_key(row)] = row
        return sorted([*fleeting, *self._found.values()], key=lambda row: (row.item.at, row.item.id), reverse=True)


def _key(row: HookRun | EscalationRow | CompactionRow | Activity) -> tuple[object, ...]:
    return row.item.session_id, row.item.id
