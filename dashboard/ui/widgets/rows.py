"""A virtual list whose rows can be of any height. Only the rows in view are drawn, and only changed lines repainted.

The scroll position is a row and a line within it, so the height of the whole list is never needed.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, crop, length, paragraph
from dashboard.ui.widgets.line_widget import LineWidget

T = TypeVar("T")
#: One column on the left for the cursor, and one on the right for the scroll thumb.
MARGINS = 2
_WHEEL_LINES = 3
#: A taller row has no background when it is selected, only the cursor's mark.
_TALLEST_SHADED_ROW = 4
_CACHED_SCREENS = 20
#: How to bring the cursor into view: scroll as little as possible, leave some room above it, or show its last line.
Alignment = Literal["near", "upper", "end"]


class _Place(NamedTuple):
    row: int
    #: Counted from the start of the row.
    line: int


class _ScreenLine(NamedTuple):
    line: Line
    #: The row that it belongs to, or _NO_ROW.
    row: int
    is_shaded: bool


_START = _Place(0, 0)
_NO_ROW = -1


def _changed_width(old: _ScreenLine | None, new: _ScreenLine | None, width: int) -> int:
    """How much of a line must be sent again. When only a timer has ticked, the rest of the line stays."""
    if old is None or new is None or old.is_shaded != new.is_shaded:
        return width
    old_start, new_start = list(old.line), list(new.line)
    while old_start and new_start and old_start[-1] == new_start[-1]:
        del old_start[-1], new_start[-1]
    changed = length(new_start)
    return changed if changed and changed == length(old_start) else width


class Rows(LineWidget, Generic[T], can_focus=True):
    """`draw` gives a row's lines at a width, and `key` identifies the row when the list is replaced."""

    BINDINGS = bind("up", "down", "top", "bottom", "page_up", "page_down", "open")

    @dataclass
    class Moved(Message):
        """The cursor is on another row."""

        rows: Rows[Any]

    @dataclass
    class Opened(Message):
        """The user opened the cursor's row."""

        rows: Rows[Any]

    class Resized(Message):
        """The list has another size, which can happen while its screen keeps its own."""

    def __init__(self, draw: Callable[[T, int], list[Line]], key: Callable[[T], Hashable], id: str) -> None:
        super().__init__(id=id)
        self._draw, self._key = draw, key
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.empty_message = ""
        #: Whether a cursor on the first row stays there as rows arrive.
        self.follows_top = False
        #: Whether it does so for now, because the logs are still being read and the first rows are yet to come.
        self.is_filling = False
        #: Whether a view that is at the top stays there, even if the cursor's row moves down out of it.
        self.keeps_top_in_view = False
        self.has_cursor = True
        #: Gives the lines that stand above a row, which the cursor does not mark.
        self.draw_heading: Callable[[T, int], list[Line]] = lambda _row, _width: []
        self._top = _START
        #: How the next paint should scroll to the cursor, if it should.
        self._alignment: Alignment | None = None
        self._line_cache: dict[int, list[Line]] = {}
        self._heading_heights: dict[int, int] = {}
        self._frame: list[_ScreenLine] = []

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def line_width(self) -> int:
        return max(1, self.size.width - MARGINS)

    def show(self, rows: Sequence[T], empty_message: str = "", *, reset: bool = False) -> None:
        """Replace the rows. The cursor and the view stay on the rows that they were on."""
        old_current, old_rows = self.current, self.rows
        self.rows = rows
        self.empty_message = empty_message
        stays_on_top = (self.follows_top or self.is_filling) and self.cursor == 0 and self._top == _START
        if reset or stays_on_top or not old_rows or not rows:
            self.cursor = 0
            self._top = _START
        else:
            self._keep_place(old_rows)
        self.redraw()
        if not self._is_same_row(old_current, self.current):
            self.post_message(self.Moved(self))

    def _is_same_row(self, first: T | None, second: T | None) -> bool:
        if first is None or second is None:
            return first is second
        return self._key(first) == self._key(second)

    def _keep_place(self, old_rows: Sequence[T]) -> None:
        was_in_view = any(shown.row == self.cursor for shown in self._frame)
        self.cursor = self._new_position(old_rows, self.cursor)
        if self._top != _START:
            self._top = _Place(self._new_position(old_rows, self._top.row), self._top.line)
        elif self.keeps_top_in_view:
            return
        if was_in_view and self.has_cursor and self._alignment is None:
            self._alignment = "near"

    def _new_position(self, old_rows: Sequence[T], position: int) -> int:
        """Where an old row is now. If it is gone, the position stays."""
        position = min(position, len(old_rows) - 1)
        key = self._key(old_rows[position])
        if position < len(self.rows) and self._key(self.rows[position]) == key:
            return position
        for candidate, row in enumerate(self.rows):
            if self._key(row) == key:
                return candidate
        return self._clamped(position)

    def _clamped(self, position: int) -> int:
        return max(0, min(position, len(self.rows) - 1))

    def move_to(self, position: int, alignment: Alignment = "near") -> None:
        """Put the cursor on a row, and scroll it into view."""
        if not self.rows:
            return
        old_cursor = self.cursor
        self.cursor = self._clamped(position)
        self._alignment = alignment
        self._paint()
        if self.cursor != old_cursor:
            self.post_message(self.Moved(self))

    def move_to_next(self, wanted: Callable[[T], object], step: int) -> bool:
        """Go to the nearest wanted row in a direction, wrapping at the ends. Returns whether there is one."""
        count = len(self.rows)
        for distance in range(1, count + 1):
            position = (self.cursor + step * distance) % count
            if wanted(self.rows[position]):
                self.move_to(position, "upper")
                return True
        return False

    def scroll_to_line(self, wanted: Callable[[Line], object]) -> None:
        """Bring the first wanted line of the cursor's row into view."""
        line = next((number for number, drawn in enumerate(self._lines(self.cursor)) if wanted(drawn)), 0)
        if line > self.size.height // 2:
            self._top = self._shifted(_Place(self.cursor, line), -(self.size.height // 3))
            self._alignment = None
            self._paint()

    def redraw(self) -> None:
        self._line_cache = {}
        self._paint()

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def _lines(self, position: int) -> list[Line]:
        if position not in self._line_cache:
            row, width = self.rows[position], self.line_width
            heading = self.draw_heading(row, width)
            self._line_cache[position] = heading + (self._draw(row, width) or [[]])
            if heading or position in self._heading_heights:
                self._heading_heights[position] = len(heading)
        return self._line_cache[position]

    def _shifted(self, place: _Place, lines: int) -> _Place:
        """The place that is this many lines further down, or the nearest one inside the list."""
        row = place.row
        line = place.line + lines
        while line < 0 and row > 0:
            row -= 1
            line += len(self._lines(row))
        while row < len(self.rows) - 1 and line >= len(self._lines(row)):
            line -= len(self._lines(row))
            row += 1
        return _Place(row, max(0, min(line, len(self._lines(row)) - 1)))

    def _top_showing_cursor(self, alignment: Alignment, height: int) -> _Place:
        start = _Place(self.cursor, 0)
        spare_lines = height - len(self._lines(self.cursor))
        if alignment == "upper":
            return self._shifted(start, -min(height // 4, max(0, spare_lines)))
        if alignment == "end":
            return self._shifted(start, -spare_lines)
        if self._top.row == self.cursor and spare_lines < 0:  # The user is partway through a very tall row.
            return self._top
        earliest = self._shifted(start, -max(0, spare_lines))
        return min(start, max(self._top, earliest))

    def _settle_scroll(self, height: int) -> None:
        """Scroll to the cursor if that was asked for, and never past the end."""
        if self._alignment:
            self._top = self._top_showing_cursor(self._alignment, height)
            self._alignment = None
        self._top = self._shifted(self._top, 0)  # The top row may have become shorter.
        last = len(self.rows) - 1
        if self._top.row + height > last and self._shifted(self._top, height).row == last:
            end = _Place(last, len(self._lines(last)))
            self._top = min(self._top, self._shifted(end, -height))

    def _paint(self) -> None:
        width, height = self.size
        if not width or not height:
            return
        old_frame = self._frame
        self._frame = self._frame_of_rows(height) if self.rows else self._empty_frame(height)
        pairs = enumerate(zip_longest(old_frame, self._frame))
        if changed := [Region(0, y, _changed_width(old, new, width), 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def _empty_frame(self, height: int) -> list[_ScreenLine]:
        lines = paragraph(self.empty_message, self.line_width, "muted")
        return [self._with_margins(line, _NO_ROW, self.line_width, has_thumb=False) for line in lines[:height]]

    def _frame_of_rows(self, height: int) -> list[_ScreenLine]:
        self._settle_scroll(height)
        lines: list[Line] = []
        row_of_line: list[int] = []
        headings: set[int] = set()
        row, skipped = self._top
        # One line more than fits is gathered, to learn whether the list goes on below.
        while row < len(self.rows) and len(lines) <= height:
            part = self._lines(row)[skipped : skipped + height + 1]
            headings.update(range(len(lines), len(lines) + self._heading_heights.get(row, 0) - skipped))
            lines += part
            row_of_line += [row] * len(part)
            row += 1
            skipped = 0
        if len(self._line_cache) > _CACHED_SCREENS * height:
            self._line_cache = {}
        thumb, width = self._thumb(height, row_of_line), self.line_width
        return [
            self._with_margins(line, _NO_ROW if y in headings else row_of_line[y], width, has_thumb=y in thumb)
            for y, line in enumerate(lines[:height])
        ]

    def _thumb(self, height: int, row_of_line: list[int]) -> range:
        """The screen lines that the scroll thumb covers."""
        shows_end = len(row_of_line) <= height
        if shows_end and self._top == _START:
            return range(0)
        rows_above = self._top.row + self._top.line / len(self._lines(self._top.row))
        last_row_shown = row_of_line[-1] if shows_end else row_of_line[height - 1]
        rows_shown = last_row_shown + 1 - rows_above
        size = max(1, min(height - 1, round(height * rows_shown / len(self.rows))))
        start = height - size
        if not shows_end:
            start = min(start, int(height * rows_above / len(self.rows)))
        return range(start, start + size)

    def _with_margins(self, line: Line, row: int, width: int, *, has_thumb: bool) -> _ScreenLine:
        line = crop(line, width)
        is_cursor = self.has_cursor and row == self.cursor
        is_active = is_cursor and (self.has_focus or self.has_class("-filtering"))
        framed: Line = [("▌" if is_active else " ", "accent"), *line]
        if has_thumb:
            framed += [(" " * (width - length(line)), ""), ("▐", "faint")]
        return _ScreenLine(framed, row, is_active and len(self._lines(row)) <= _TALLEST_SHADED_ROW)

    def refresh(self, *regions: Region, **options: bool) -> Self:
        if not regions:
            vars(self).pop("_canvas", None)
        return super().refresh(*regions, **options)

    @cached_property
    def _canvas(self) -> tuple[int, Style]:
        """The width and the base style. Textual takes as long to work them out as a line takes to draw."""
        return self.size.width, self.rich_style

    def render_line(self, y: int) -> Strip:
        if y >= len(self._frame):
            return self.palette.strip([], *self._canvas)
        shown, (width, base) = self._frame[y], self._canvas
        return self.palette.strip(shown.line, width, base + self.palette.selected if shown.is_shaded else base)

    def watch_has_focus(self, value: bool) -> None:
        super().watch_has_focus(value)
        self._paint()

    def scroll_lines(self, lines: int) -> None:
        """Move the view, and the cursor with it if it would be left behind."""
        if not self.rows or not self._frame:
            return
        old_top, old_cursor = self._top, self.cursor
        self._top = self._shifted(old_top, lines)
        self._settle_scroll(self.size.height)
        if self._top == old_top:
            self.cursor = self._clamped(old_cursor + lines)
        else:
            bottom = self._shifted(self._top, self.size.height - 1)
            self.cursor = min(max(old_cursor, self._top.row), bottom.row)
        self._paint()
        if self.cursor != old_cursor:
            self.post_message(self.Moved(self))

    def _is_taller_than_view(self, position: int) -> bool:
        return len(self._lines(position)) > self.size.height

    def _tall_row_goes_on_below(self) -> bool:
        if self.at_end or not self._is_taller_than_view(self.cursor):
            return False
        return self._shifted(self._top, self.size.height).row == self.cursor

    def action_down(self) -> None:
        if not self.has_cursor or self._tall_row_goes_on_below():
            self.scroll_lines(1)
        else:
            self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        row_starts_above = self._top.row == self.cursor and self._top.line > 0
        if not self.has_cursor or row_starts_above:
            self.scroll_lines(-1)
        elif self.cursor > 0 and self._is_taller_than_view(self.cursor - 1):
            self.move_to(self.cursor - 1, "end")
        else:
            self.move_to(self.cursor - 1)

    @property
    def at_end(self) -> bool:
        """Whether the last line is in view."""
        if not self.rows:
            return True
        bottom = self._shifted(self._top, self.size.height - 1)
        return self._shifted(self._top, self.size.height) == bottom

    def action_top(self) -> None:
        self._top = _START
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
        offset = event.get_content_offset(self)
        if not offset or not self.has_cursor or offset.y >= len(self._frame):
            return
        row = self._frame[offset.y].row
        if row == _NO_ROW:
            return
        if event.chain == 2 and row == self.cursor:
            self.action_open()
        self.move_to(row)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-_WHEEL_LINES)
