"""Opens, closes and sizes the board's panes."""

from __future__ import annotations

from typing import Any

from textual.screen import Screen
from textual.widget import Widget

from dashboard.ui.views import agent_rows, board_layout
from dashboard.ui.widgets.rows import MARGINS, Rows

#: From this width the feeds are panes. Below it, they are tabs.
WIDE = 110


class Panes:
    def __init__(self, screen: Screen[Any], top: Widget, agents: Rows[agent_rows.Row], feeds: list[Rows[Any]]) -> None:
        self._screen, self._top, self._agents, self._feeds = screen, top, agents, feeds
        #: The feeds that have a pane, by their place in `feeds`.
        self.opened: set[int] = set()
        self._needed = self._width = 0

    @property
    def is_wide(self) -> bool:
        return self._screen.app.size.width >= WIDE

    def open(self, feeds: set[int]) -> None:
        if feeds == self.opened:
            return
        self.opened = feeds
        for number, feed in enumerate(self._feeds):
            feed.set_class(number in feeds, "-open")
        # A class on the screen itself would have every widget styled again, which delays the news that opens a pane.
        grid = self._screen.query_one("#feeds")
        grid.set_class(len(feeds) == 1, "-one-feed")
        self._screen.query_one("#quiet").set_class(len(feeds) == len(self._feeds), "-all-feeds")
        shown = [feed for feed in grid.children if feed.has_class("-open")]
        for feed in self._feeds:
            feed.set_class(len(shown) == 3 and feed is shown[1], "-whole-column")

    def size(self, *, is_alone: bool, is_empty: bool, may_shrink: bool) -> None:
        """`is_alone` says that nothing is shown below the agents' pane."""
        width, height = self._screen.app.size
        frame = 2 if self.is_wide else 0
        needed = sum(agent_rows.height(row, width - frame - MARGINS) for row in self._agents.rows) or 2
        self._needed = needed if may_shrink or width != self._width else max(needed, self._needed)
        self._width = width
        heights = board_layout.heights(self._needed, height - 3 - frame, has_feeds=not is_alone)
        is_cramped = heights.whole == heights.agents
        self._screen.set_class(is_cramped, "-cramped")
        _set_height(self._top, "1fr" if is_alone else str(heights.whole + frame))
        _set_height(self._agents, "1fr" if is_empty or is_cramped else str(heights.agents))


def _set_height(widget: Widget, height: str) -> None:
    if str(widget.styles.inline.height) != height:
        widget.styles.height = height
