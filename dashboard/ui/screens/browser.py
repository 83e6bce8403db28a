"""A screen with a list, and a preview that follows its cursor."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import Container

from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line
from dashboard.ui.screens.page import SessionPage
from dashboard.ui.widgets.pager import Pager
from dashboard.ui.widgets.rows import Rows

T = TypeVar("T")


class Browser(SessionPage, Generic[T]):
    BINDINGS = bind("zoom")

    def __init__(self) -> None:
        super().__init__()
        self.list: Rows[T] = Rows(self.draw_row, self.row_key, "list")
        self.preview = Pager("preview")

    def body(self) -> ComposeResult:
        yield Container(self.list, self.preview, id="split")

    def draw_row(self, row: T, width: int) -> list[Line]:
        raise NotImplementedError

    def row_key(self, row: T) -> Hashable:
        """What identifies a row, so that the cursor stays on it when the list changes."""
        raise NotImplementedError

    def show_preview(self, row: T) -> None:
        raise NotImplementedError

    def open_row(self, row: T) -> None:
        self.action_transcript()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        if event.rows is self.list:
            self.update_preview()

    def update_preview(self) -> None:
        if (row := self.list.current) is None:
            self.workers.cancel_group(self, "preview")
            self.preview.display_document(lambda _: [])
        else:
            self.show_preview(row)

    def on_rows_opened(self, event: Rows.Opened) -> None:
        if (row := self.list.current) is not None:
            self.open_row(row)

    def tab_changed(self) -> None:
        self.list.show([], reset=True)
        self.redraw()

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self.list.focus()
