"""Scrollable text with no cursor, laid out for whatever width it has."""

from __future__ import annotations

from collections.abc import Callable

from dashboard.reports.search import spans
from dashboard.ui.lines import Line, highlight, plain
from dashboard.ui.widgets.rows import Rows

Document = Callable[[int], list[Line]]


class Pager(Rows[tuple[int, Line]]):
    def __init__(self, id: str) -> None:
        super().__init__(self._draw_line, lambda row: row[0], id)
        self.has_cursor = False
        self.terms: list[str] = []
        self._document: Document = lambda _: []

    def _draw_line(self, row: tuple[int, Line], width: int) -> list[Line]:
        return [highlight(row[1], spans(plain(row[1]), self.terms)) if self.terms else row[1]]

    def display_document(self, document: Document, *, reset: bool = True) -> None:
        self._document = document
        self.show(list(enumerate(document(self.line_width))) if self.size.width else [], reset=reset)

    def on_resize(self) -> None:
        self.display_document(self._document, reset=False)

    def find(self, step: int) -> None:
        if self.terms:
            self.move_to_next(lambda row: spans(plain(row[1]), self.terms), step)

    @property
    def whole_text(self) -> str:
        return "\n".join(plain(line).rstrip() for line in self._document(10_000))
