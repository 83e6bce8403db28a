"""What a pane shows at one moment."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from dashboard import text
from dashboard.model.terminal import Pane

if TYPE_CHECKING:
    from rich.style import Style
    from rich.text import Text


class Screen:
    """Its rows count from 0 at the top of the pane."""

    def __init__(self, pane: Pane, captured: str) -> None:
        numbers, program, title, *rows = captured.removesuffix("\n").split("\n")
        width, shows_cursor, column, row, modes, input_off = map(int, numbers.split())
        self.pane = pane
        self.title = title
        self.width = width
        #: The name that tmux gives to the program in front.
        self.program = program
        self.shows_cursor = bool(shows_cursor)
        self.cursor_column = column
        self.cursor_row = row
        #: Whether tmux shows something of its own over the program, as in copy mode.
        self.is_covered = bool(modes)
        self.ignores_input = bool(input_off)
        #: With the escapes for colours and styles, which carry on from one row to the next.
        self.coloured = [text.without_escapes(row, keep_colours=True) for row in rows]
        self.rows = [text.COLOUR.sub("", row).rstrip(" ") for row in self.coloured]

    @cached_property
    def _styled(self) -> list[Text]:
        from rich.ansi import AnsiDecoder

        return list(map(AnsiDecoder().decode_line, self.coloured))

    def style(self, row: int, position: int) -> Style:
        """How one character is drawn. Text from a model can imitate a program's words, but not always their style."""
        from rich.style import Style

        spans = (span for span in self._styled[row].spans if span.start <= position < span.end)
        return next((span.style for span in spans if isinstance(span.style, Style)), Style.null())


def squeezed(words: str) -> str:
    """A text without what wrapping and drawing may change: its spaces, and the characters that draw nothing."""
    return "".join(character for character in "".join(words.split()) if character.isprintable())


def box_holds(rows: list[str], words: str) -> bool:
    """Whether the rows of a text box show these words and no others. A box of several rows may have scrolled."""
    shown = squeezed("".join(rows))
    return shown == squeezed(words) or (len(rows) > 1 and bool(shown) and squeezed(words).endswith(shown))
