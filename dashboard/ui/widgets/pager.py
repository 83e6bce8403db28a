"""Scrollable text with no cursor, laid out for whatever width it has."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dashboard.search_terms import spans
from dashboard.ui.lines import Line, highlight, plain
from dashboard.ui.widgets.rows import Rows

#: Lays a text out for a width.
Document = Callable[[int], list[Line]]
_UNWRAPPED_WIDTH = 10_000


class NumberedLine(NamedTuple):
    number: int
    line: Line


class Pager(Rows[NumberedLine]):
    def __init__(self, id: str) -> None:
        super().__init__(self._draw_line, lambda row: row.number, id)
        self.has_cursor = False
        #: The search terms to highlight.
        self.terms: list[str] = []
        self._document: Document = lambda _: []

    def _hits(self, row: NumberedLine) -> list[tuple[int, int]]:
        return spans(plain(row.line), self.terms)

    def _draw_line(self, row: NumberedLine, width: int) -> list[Line]:
        return [highlight(row.line, self._hits(row)) if self.terms else row.line]

    def display_document(self, document: Document, *, reset: bool = True) -> None:
        """Show a document, from its top unless `reset` is false."""
        self._document = document
        lines = document(self.line_width) if self.size.width else []
        self.show([NumberedLine(number, line) for number, line in enumerate(lines)], reset=reset)

    def on_resize(self) -> None:
        self.display_document(self._document, reset=False)

    def find(self, step: int) -> None:
        """Go to the next line with a search hit, or with a step of -1 to the previous one."""
        if self.terms:
            self.move_to_next(self._hits, step)

    @property
    def whole_text(self) -> str:
        """The document as plain text, without wrapping."""
        return "\n".join(plain(line).rstrip() for line in self._document(_UNWRAPPED_WIDTH))
