"""Tables and JSON on stdout. Neither lets a control character from a log through."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Iterable, Sequence

import click
import orjson

from dashboard import text
from dashboard.errors import UserError
from dashboard.settings import Settings

#: What JSON allows unescaped, and a terminal would act on.
_ACTIVE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {
    **dict.fromkeys(("needs_approval", "needs_answer", "pending", "blocked", "aborted", "prompt"), "yellow"),
    **dict.fromkeys(("error", "failed", "killed", "denied", "forbidden"), "red"),
    **dict.fromkeys(("working", "passed", "allowed", "allow"), "green"),
    **dict.fromkeys(("running_hooks", "running"), "cyan"),
}
_COLOURED_COLUMNS = ("state", "outcome", "decision")
_NARROWEST_COLUMN = 12
_GAP = "  "


def print_json(value: object, *, one_line: bool = False) -> None:
    written = orjson.dumps(value, option=0 if one_line else orjson.OPT_INDENT_2).decode()
    sys.stdout.buffer.write(_ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", written).encode() + b"\n")
    sys.stdout.buffer.flush()


def print_problem(message: str) -> None:
    click.echo(f"codexdash: {text.block(message)}", err=True)


def confirm(question: str) -> None:
    """Raises UserError unless the user agrees."""
    # asyncio turns Ctrl-C into a cancellation, which cannot interrupt the wait for a line.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        agreed = click.confirm(question)
    except click.Abort:
        agreed = False
    finally:
        signal.signal(signal.SIGINT, handler)
    if not agreed:
        raise UserError("Nothing was changed. --yes skips the question.")


class Printer:
    def __init__(self, settings: Settings) -> None:
        self._ascii = settings.ascii
        self._is_terminal = sys.stdout.isatty()
        self._colours = self._is_terminal and not os.environ.get("NO_COLOR")

    def style(self, words: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
        return click.style(words, fg=colour, bold=bold or None, dim=dim or None) if self._colours else words

    def raw(self, safe_text: str) -> None:
        click.echo(safe_text.translate(text.ASCII) if self._ascii else safe_text)

    def line(self, words: str = "", colour: str | None = None, *, bold: bool = False, dim: bool = False) -> None:
        self.raw(self.style(text.block(words), colour, bold=bold, dim=dim))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
        """A heading that starts with `>` is set to the right. On a terminal, the widest columns give way to fit."""
        from rich.cells import cell_len

        cells = [["" if cell is None else text.one_line(str(cell), 200) for cell in row] for row in rows]
        if not cells:
            self.line(empty)
            return
        titles = [heading.lstrip(">").upper() for heading in headings]
        widths = [max(map(cell_len, column)) for column in zip(titles, *cells, strict=True)]
        if self._is_terminal:
            _narrow(widths, os.get_terminal_size(sys.stdout.fileno()).columns or 80)
        self._row(headings, titles, widths, bold=True)
        for row in cells:
            self._row(headings, row, widths, bold=False)

    def _row(self, headings: Sequence[str], row: list[str], widths: list[int], *, bold: bool) -> None:
        from rich.cells import cell_len, set_cell_size

        drawn = []
        for heading, cell, width in zip(headings, row, widths, strict=True):
            shown = cell if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"
            gap = " " * (width - cell_len(shown))
            colour = _COLOURS.get(cell.rstrip("?")) if heading in _COLOURED_COLUMNS else None
            shown = self.style(shown, colour, bold=bold)
            drawn.append(gap + shown if heading.startswith(">") else shown + gap)
        self.raw(_GAP.join(drawn).rstrip())


def _narrow(widths: list[int], columns: int) -> None:
    room = columns - len(_GAP) * (len(widths) - 1)
    while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
