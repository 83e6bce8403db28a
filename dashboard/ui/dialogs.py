"""Small questions over the current screen."""

from __future__ import annotations

from functools import partial

from textual.app import ComposeResult
from textual.command import CommandList, CommandPalette
from textual.containers import Container
from textual.screen import ModalScreen
from textual.widgets import Input

from dashboard.model.terminal import Pane
from dashboard.ui import bindings
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief, cell, joined, paragraph
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import Rows

#: As in the styles.
_WIDTH = 76


def _given(line: Line, _width: int) -> Line:
    return line


class CommandPrompt(CommandPalette):
    """Textual's palette, which fails if its list is paged while the list has no room on the screen."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_paging = action == "command_list" and parameters[0] in ("page_up", "page_down")
        return not is_paging or bool(self.query_one(CommandList).scrollable_content_region)


class MessagePrompt(ModalScreen[str]):
    """Asks for a message to an agent. The answer is empty if the user cancels."""

    BINDINGS = bind("back")

    def __init__(self, question: str, draft: str) -> None:
        super().__init__()
        self._question, self._draft = question, draft

    def compose(self) -> ComposeResult:
        field = Input(placeholder="enter sends, esc cancels", compact=True, select_on_focus=False)
        field.cursor_blink = False
        yield Container(Bar(lambda _: [brief(self._question, "accent bold")], "question"), field)

    def on_resize(self) -> None:
        # The draft waits until the input has a width, or its start would be scrolled out of view.
        if self._draft:
            self.query_one(Input).insert_text_at_cursor(self._draft)
            self._draft = ""

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())

    def action_back(self) -> None:
        self.dismiss("")


class Confirmation(ModalScreen[bool]):
    """Asks a question that takes a yes or a no."""

    BINDINGS = bind("back", approve="yes", deny="no")

    def __init__(self, question: str, explanation: str = "") -> None:
        super().__init__()
        self._question, self._explanation = question, explanation

    def compose(self) -> ComposeResult:
        width = min(self.app.size.width, _WIDTH) - 4
        lines = [[brief(self._question, "accent bold")]]
        if self._explanation:
            lines = [*paragraph(self._question, width, "accent bold"), *paragraph(self._explanation, width, "muted")]
        bars = [Bar(partial(_given, line), f"line-{number}") for number, line in enumerate(lines)]
        yield Container(*bars, Bar(self._hints, "hints"))

    def _hints(self, width: int) -> Line:
        shortcuts = bindings.active(self)
        answers = [shortcuts[action] for action in ("approve", "deny") if action in shortcuts]
        return joined(([(answer.keys[0], "accent"), (f" {answer.label}", "muted")] for answer in answers), "   ")

    def action_approve(self) -> None:
        self.dismiss(True)

    def action_deny(self) -> None:
        self.dismiss(False)

    def action_back(self) -> None:
        self.dismiss(False)


class PanePrompt(ModalScreen[Pane | None]):
    """Asks which of several tmux panes to go to."""

    BINDINGS = bind("back")

    def __init__(self, panes: list[Pane]) -> None:
        super().__init__()
        self._choices: Rows[Pane] = Rows(self._draw, lambda pane: pane.id, "choices")
        self._choices.styles.height = min(8, len(panes))
        self._choices.rows = panes

    @staticmethod
    def _draw(pane: Pane, width: int) -> list[Line]:
        return [[cell(pane.place, 14, "bold"), brief(pane.title), ("  ", ""), brief(pane.folder, "muted")]]

    def compose(self) -> ComposeResult:
        yield Container(Bar(lambda _: [("Several panes fit. Which one?", "accent bold")], "question"), self._choices)

    def on_rows_opened(self) -> None:
        self.dismiss(self._choices.current)

    def action_back(self) -> None:
        self.dismiss(None)
