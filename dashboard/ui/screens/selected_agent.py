"""The part of the Agents pane that is about the agent under the cursor."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dashboard.errors import UserError
from dashboard.model.items import AnyItem
from dashboard.model.status import Agent
from dashboard.ui.lines import Line
from dashboard.ui.screens.page import Page
from dashboard.ui.views import selected
from dashboard.ui.widgets.pager import Pager

_EXCHANGES = 12


class Selected(Pager, can_focus=False):
    def __init__(self, page: Page, current: Callable[[], Agent | None]) -> None:
        super().__init__("selected")
        self._page, self._current = page, current
        self._loaded_for: tuple[object, ...] = (None,)
        self._exchanges: list[AnyItem] = []
        #: The exchanges as they were last laid out, by the size that they had.
        self._said: dict[tuple[int, int], list[Line]] = {}

    def follow(self) -> None:
        agent = self._current()
        if agent:
            session = agent.session
            wanted = (session.id, session.counts.prompts, session.turn.last_reply, session.turn.ended_at)
            if wanted != self._loaded_for:
                if session.id != self._loaded_for[0]:
                    self._exchanges, self._said = [], {}
                self._loaded_for = wanted
                self._page.load(partial(self._load, session.id), "selected")
        self.display_document(self._draw_selected)

    async def _load(self, session_id: str) -> None:
        with suppress(UserError):  # The board already says that a host is lost, or that the index cannot be used.
            self._exchanges = await self._page.backend.last_exchanges(session_id, _EXCHANGES)
        self._said = {}
        self.display_document(self._draw_selected)

    def _draw_selected(self, width: int) -> list[Line]:
        agent, height = self._current(), self.size.height
        if agent is None or not height:
            return []
        if (width, height) not in self._said:
            self._said = {(width, height): selected.conversation(self._exchanges, width, height)}
        return selected.document(agent, self._said[width, height], width, height, self._page.context)
