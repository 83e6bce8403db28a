"""A virtual list whose rows can be of any height. Only the rows in view are drawn, and only changed lines repainted.

Its place is a row and a line within it, so it never needs the height of the whole.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, crop, length, paragraph
from dashboard.ui.widgets.line_widget import Drawn

T = TypeVar("T")
#: One column on the left for the cursor, and one on the right for the scroll thumb.
MARGINS = 2
_WHEEL_LINES = 3


class Rows(Drawn, Generic[T], can_focus=True):
    BINDINGS = bind("up", "down", "top", "bottom", "page_up", "page_down", "open")

    @dataclass
    class Moved(Message):
        rows: Rows[Any]

    @dataclass
    class Opened(Message):
        rows: Rows[Any]

    def __init__(self, draw: Callable[[T, int], list[Line]], key: Callable[[T], Hashable], id: str) -> None:
        super().__init__(id=id)
        self._draw, self._key = draw, key
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.empty = ""
        #: Whether a cursor on the first row stays there as rows arrive.
        self.follows_top = False
        self.has_cursor = True
        self._top = (0, 0)
        self._wanted_cursor: str | None = None
        self._drawn: dict[int, list[Line]] = {}
        #: Each line on screen, with its row and whether that is shown as selected.
        self._frame: list[tuple[Line, int, bool]] = []

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def line_width(self) -> int:
        return max(1, self.size.width - MARGINS)

    def show(self, rows: Sequence[T], empty: str = "", *, reset: bool = False) -> None:
        """Replace the rows. The cursor and the view stay on the rows that they were on."""
        before, old = self.current, self.rows
        self.rows, self.empty = rows, empty
        if reset or not old or not rows or (self.follows_top and not self.cursor and self._top == (0, 0)):
            self.cursor, self._top = 0, (0, 0)
        else:
            was_in_view = any(row == self.cursor for _, row, _ in self._frame)
            self.cursor = self._find(old, self.cursor)
            if self._top != (0, 0):
                self._top = self._find(old, self._top[0]), self._top[1]
            if was_in_view and self.has_cursor:
                self._wanted_cursor = self._wanted_cursor or "near"
        self.redraw()
        now = self.current
        if (before is None) != (now is None) or (before and now and self._key(before) != self._key(now)):
            self.post_message(self.Moved(self))

    def _find(self, old: Sequence[T], position: int) -> int:
        position = min(position, len(old) - 1)
        key, rows = self._key(old[position]), self.rows
        if position < len(rows) and self._key(rows[position]) == key:
            return position
        return next((place for place, row in enumerate(rows) if self._key(row) == key), min(position, len(rows) - 1))

    def move_to(self, position: int, place: str = "near") -> None:
        """`place` is near (scroll as little as possible), upper (with some context above) or end (its last line)."""
        if self.rows:
            moved = self.cursor != (position := max(0, min(position, len(self.rows) - 1)))
            self.cursor, self._wanted_cursor = position, place
            self._paint()
            if moved:
                self.post_message(self.Moved(self))

    def move_to_next(self, wanted: Callable[[T], object], step: int) -> bool:
        """Go to the nearest such row in a direction, round the end if need be."""
        count = len(self.rows)
        for position in ((self.cursor + step * distance) % count for distance in range(1, count + 1)):
            if wanted(self.rows[position]):
                self.move_to(position, "upper")
                return True
        return False

    def scroll_to_line(self, wanted: Callable[[Line], object]) -> None:
        """Bring the first such line of the cursor's row into view."""
        line = next((number for number, drawn in enumerate(self._lines(self.cursor)) if wanted(drawn)), 0)
        if line > self.size.height // 2:
            self._top, self._wanted_cursor = self._shifted((self.cursor, line), -(self.size.height // 3)), None
            self._paint()

    def redraw(self) -> None:
        self._drawn = {}
        self._paint()

    def _lines(self, position: int) -> list[Line]:
        if position not in self._drawn:
            self._drawn[position] = self._draw(self.rows[position], self.line_width) or [[]]
        return self._drawn[position]

    def _shifted(self, place: tuple[int, int], lines: int) -> tuple[int, int]:
        row, line = place[0], place[1] + lines
        while line < 0 and row > 0:
            row -= 1
            line += len(self._lines(row))
        while row < len(self.rows) - 1 and line >= len(self._lines(row)):
            line -= len(self._lines(row))
            row += 1
        return row, max(0, min(line, len(self._lines(row)) - 1))

    def _settle(self, height: int) -> None:
        """Scroll to the cursor if that is wanted, and never past the end."""
        start, size = (self.cursor, 0), len(self._lines(self.cursor)) if self._wanted_cursor else 0
        if self._wanted_cursor == "upper":
            self._top = self._shifted(start, -min(height // 4, max(0, height - size)))
        elif self._wanted_cursor == "end":
            self._top = self._shifted(start, size - height)
        elif self._wanted_cursor and not (self._top[0] == self.cursor and size > height):
            self._top = min(start, max(self._top, self._shifted(start, min(0, size - height))))
        self._wanted_cursor, self._top = None, self._shifted(self._top, 0)
        if self._top[0] + height >= len(self.rows) and self._shifted(self._top, height)[0] == len(self.rows) - 1:
            last = len(self.rows) - 1
            self._top = min(self._top, self._shifted((last, len(self._lines(last))), -height))

    def _paint(self) -> None:
        height, width = self.size.height, self.line_width
        if not height or not self.size.width:
            return
        frame: list[tuple[Line, int, bool]] = []
        if self.rows:
            self._settle(height)
            row, skipped = self._top
            while row < len(self.rows) and len(frame) <= height:
                frame += [(line, row, False) for line in self._lines(row)[skipped : skipped + height + 1]]
                row, skipped = row + 1, 0
            if len(self._drawn) > 20 * height:
                self._drawn = {}
        else:
            frame = [(line, -1, False) for line in paragraph(self.empty, width, "muted")]
        thumb = self._thumb(height, frame)
        frame = [self._with_margins(line, row, y in thumb) for y, (line, row, _) in enumerate(frame[:height])]
        before, self._frame = self._frame, frame
        for y in range(max(len(before), len(frame))):
            if before[y : y + 1] != frame[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def _thumb(self, height: int, frame: list[tuple[Line, int, bool]]) -> range:
        if not self.rows or (self._top == (0, 0) and len(frame) <= height):
            return range(0)
        first = self._top[0] + self._top[1] / len(self._lines(self._top[0]))
        size = max(1, min(height - 1, round(height * (frame[:height][-1][1] + 1 - first) / len(self.rows))))
        start = height - size if len(frame) <= height else min(height - size, int(height * first / len(self.rows)))
        return range(start, start + size)

    def _with_margins(self, line: Line, row: int, has_thumb: bool) -> tuple[Line, int, bool]:
        is_cursor, line = self.has_cursor and row == self.cursor, crop(line, self.line_width)
        is_active = is_cursor and (self.has_focus or self.has_class("-driven"))
        thumb: Line = [(" " * (self.line_width - length(line)), ""), ("▐", "faint")] if has_thumb else []
        return [("▌" if is_active else " ", "accent"), *line, *thumb], row, is_active and len(self._lines(row)) <= 4

    def render_line(self, y: int) -> Strip:
        line, _, selected = self._frame[y] if y < len(self._frame) else ([], 0, False)
        base = self.rich_style + self.palette.selected if selected else self.rich_style
        return self.palette.strip(line, self.size.width, base)

    def watch_has_focus(self, value: bool) -> None:
        super().watch_has_focus(value)
        self._paint()

    def scroll_lines(self, lines: int) -> None:
        """Move the view, and the cursor with it if it would be left behind."""
        if not self.rows or not self._frame:
            return
        top, cursor = self._top, self.cursor
        self._top = self._shifted(top, lines)
        self._settle(self.size.height)
        if self._top == top:
            self.cursor = min(max(0, cursor + lines), len(self.rows) - 1)
        else:
            self.cursor = min(max(cursor, self._top[0]), self._shifted(self._top, self.size.height - 1)[0])
        self._paint()
        if self.cursor != cursor:
            self.post_message(self.Moved(self))

    def action_down(self) -> None:
        runs_on = self.rows and self._shifted(self._top, self.size.height)[0] == self.cursor
        if not self.has_cursor or (runs_on and len(self._lines(self.cursor)) > self.size.height and not self.at_end):
            self.scroll_lines(1)
        else:
            self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        if not self.has_cursor or (self._top[0] == self.cursor and self._top[1]):
            self.scroll_lines(-1)
        else:
            is_tall = self.cursor > 0 and len(self._lines(self.cursor - 1)) > self.size.height
            self.move_to(self.cursor - 1, "end" if is_tall else "near")

    @property
    def at_end(self) -> bool:
        """Whether the last line is in view."""
        return not self.rows or self._shifted(self._top, self.size.height) == self._shifted(
            self._top, self.size.height - 1
        )

    def action_top(self) -> None:
        self._top = (0, 0)
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(len(self.rows) - 1, "end")

    def action_page_up(self) -> None:
        self.scroll_lines(-max(1, self.size.height // 2))

    def action_page_down(self) -> None:
        self.scroll_lines(max(1, self.size.height // 2))

    def action_open(self) -> None:
        if self.rows:
            self.post_message(self.Opened(self))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or self.has_cursor

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place and self.has_cursor and place.y < len(self._frame) and (row := self._frame[place.y][1]) >= 0:
            if event.chain == 2 and row == self.cursor:
                self.action_open()
            self.move_to(row)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-_WHEEL_LINES)
