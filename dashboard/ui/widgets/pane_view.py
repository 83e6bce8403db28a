"""What an agent's tmux pane shows, read again twice a second while it is in view."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from dashboard.errors import UserError
from dashboard.ui.lines import Line, paragraph
from dashboard.ui.widgets.pager import Document, Pager

_REFRESH_SECONDS = 0.5


class PaneView(Pager, can_focus=False):
    """`read` gives the pane as a document. The end of a pane is what matters, so that is what stays in view."""

    def __init__(self, read: Callable[[], Awaitable[Document]]) -> None:
        super().__init__("pane")
        self._read = read
        self._is_reading = False
        self.is_on = False

    def on_mount(self) -> None:
        self._timer = self.set_interval(_REFRESH_SECONDS, self.read_again, pause=True)

    def toggle(self) -> None:
        self.is_on = not self.is_on
        self.screen.set_class(self.is_on, "-viewing-pane")
        if self.is_on:
            self._timer.resume()
            self.read_again()
        else:
            self._timer.pause()

    def read_again(self) -> None:
        if self.is_on and self.screen.is_active and not self._is_reading:
            self._is_reading = True
            self.run_worker(self._show_pane, group="pane")  # type: ignore[arg-type]

    async def _show_pane(self) -> None:
        try:
            document = await self._read()
        except UserError as error:
            document = _message(str(error))
        finally:
            self._is_reading = False
        self.display_document(lambda width: document(width)[-max(1, self.size.height) :])


def _message(words: str) -> Callable[[int], list[Line]]:
    return lambda width: paragraph(words, width, "muted")
