"""Tables and JSON on stdout. Neither lets a control character from a log through."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

import click
import orjson

from dashboard import text
from dashboard.settings import Settings

#: What JSON allows unescaped, and a terminal would act on.
_ACTIVE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {
    **dict.fromkeys(("needs_approval", "needs_answer", "pending", "blocked", "aborted", "prompt"), "yellow"),
    **dict.fromkeys(("error", "failed", "killed", "denied", "forbidden"), "red"),
    **dict.fromkeys(("working", "passed", "allowed", "allow"), "green"),
    **dict.fromkeys(("running_hooks", "running"), "cyan"),
}
_NARROWEST_COLUMN = 12


def print_json(value: object, *, one_line: bool = False) -> None:
    written = orjson.dumps(value, option=0 if one_line else orjson.OPT_INDENT_2, default=str).decode()
    sys.stdout.buffer.write(_ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", written).encode() + b"\n")
    sys.stdout.buffer.flush()


def width(words: str) -> int:
    if words.isascii():
        return len(words)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in words)


def _fitted(words: str, room: int) -> str:
    if width(words) > room:
        words = words[:room]
        while width(words) >= room:
            words = words[:-1]
        words += "…"
    return words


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
        cells = [["" if cell is None else text.one_line(str(cell), 200) for cell in row] for row in rows]
        if not cells:
            self.line(empty)
            return
        titles = [heading.lstrip(">").upper() for heading in headings]
        widths = [max(map(width, column)) for column in zip(titles, *cells, strict=True)]
        room = (
            (os.get_terminal_size(sys.stdout.fileno()).columns or 80) - 2 * (len(widths) - 1)
            if self._is_terminal
            else 0
        )
        while self._is_terminal and sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
            widths[widths.index(max(widths))] -= 1
        for number, row in enumerate([titles, *cells]):
            drawn = []
            for heading, cell, size in zip(headings, row, widths, strict=True):
                shown = _fitted(cell, size)
                gap = " " * (size - width(shown))
                coloured = heading in ("state", "outcome", "decision")
                shown = self.style(shown, _COLOURS.get(cell.rstrip("?")) if coloured else None, bold=not number)
                drawn.append(gap + shown if heading.startswith(">") else shown + gap)
            self.raw("  ".join(drawn).rstrip())
