"""A single line: a header, a strip of tabs, or the key hints."""

from __future__ import annotations

from collections.abc import Callable

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from dashboard.ui.lines import Line, crop
from dashboard.ui.widgets.line_widget import LineWidget


class Bar(LineWidget):
    """Shows the line that `draw` returns for its width. A click on a span with an "@" role runs that action."""

    def __init__(self, draw: Callable[[int], Line], id: str) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._line: Line = []

    def redraw(self) -> None:
        width = self.size.width if self.display else 0
        line = crop(self._draw(width), width) if width else []
        if line != self._line:
            self._line = line
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return self.palette.strip(self._line, self.size.width, self.rich_style)

    async def on_click(self, event: events.Click) -> None:
        position = event.get_content_offset_capture(self).x
        for words, role in self._line:
            if 0 <= position < cell_len(words) and isinstance(role, str) and "@" in role:
                _, _, action = role.partition("@")
                await self.app.run_action(action, self.screen)
            position -= cell_len(words)
