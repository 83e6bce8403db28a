"""Tables and JSON on stdout. Neither lets a control character from a log through."""

from __future__ import annotations

import errno
import os
import re
import select
import signal
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from typing import NamedTuple

import click
import orjson

from dashboard import text
from dashboard.errors import UserError
from dashboard.model.hosts import THIS_MACHINE
from dashboard.model.session import Session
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
#: Columns are dropped before a cell is cut shorter than this.
_READABLE_WIDTH = 24
_LONGEST_CELL = 100_000
_GAP = "  "


class Table(NamedTuple):
    headings: Sequence[str]
    rows: list[Sequence[object]]


def _write_json(written: bytes) -> None:
    sys.stdout.buffer.write(_ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", written.decode()).encode())


def print_json(value: object, *, one_line: bool = False) -> None:
    _write_json(orjson.dumps(value, option=0 if one_line else orjson.OPT_INDENT_2) + b"\n")
    sys.stdout.buffer.flush()


async def print_json_with_list(fields: dict[str, object], key: str, rows: AsyncIterable[object]) -> None:
    """Print an object that ends with a list which is too long to hold in memory."""
    with_empty_list = orjson.dumps(fields | {key: []}, option=orjson.OPT_INDENT_2)
    _write_json(with_empty_list.removesuffix(b"]\n}"))
    await _write_rows(rows, b"    ")
    _write_json(b"\n  ]\n}\n")
    sys.stdout.buffer.flush()


async def print_json_list(rows: AsyncIterable[object]) -> None:
    """Print a list which is too long to hold in memory."""
    _write_json(b"[")
    _write_json(b"\n]\n" if await _write_rows(rows, b"  ") else b"]\n")
    sys.stdout.buffer.flush()


async def _write_rows(rows: AsyncIterable[object], indent: bytes) -> bool:
    """Returns whether there were any."""
    comma = b""
    async for row in rows:
        _write_json(comma + (b"\n" + orjson.dumps(row, option=orjson.OPT_INDENT_2)).replace(b"\n", b"\n" + indent))
        comma = b","
    return bool(comma)


def end_if_unread() -> None:
    """A command that follows may have nothing to write for hours, so it has to look whether its pipe has closed."""
    watched = select.poll()
    watched.register(sys.stdout, select.POLLERR | select.POLLHUP)
    if any(events & (select.POLLERR | select.POLLHUP) for _, events in watched.poll(0)):
        raise BrokenPipeError(errno.EPIPE, "nothing reads the output")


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
    """`mask` is applied to each line and each cell, before it is cut to fit."""

    def __init__(self, settings: Settings, mask: Callable[[str], str] = str) -> None:
        self._mask = mask
        self._ascii = settings.ascii
        self._is_terminal = sys.stdout.isatty()
        self._colours = self._is_terminal and not os.environ.get("NO_COLOR")

    def style(self, words: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
        return click.style(words, fg=colour, bold=bold or None, dim=dim or None) if self._colours else words

    def raw(self, safe_text: str) -> None:
        click.echo(safe_text.translate(text.ASCII) if self._ascii else safe_text)

    def line(self, words: str = "", colour: str | None = None, *, bold: bool = False, dim: bool = False) -> None:
        self.raw(self.style(text.block(self._mask(words)), colour, bold=bold, dim=dim))

    def table(
        self, headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str, drop: Sequence[str] = ()
    ) -> None:
        """A heading that starts with `>` is set to the right.

        On a terminal that is too narrow, the columns named in `drop` go, in that order, and long cells are cut.
        """
        from rich.cells import cell_len

        cells = [
            ["" if cell is None else text.one_line(self._mask(str(cell)), _LONGEST_CELL) for cell in row]
            for row in rows
        ]
        if not cells:
            self.line(empty)
            return
        titles = [heading.lstrip(">").upper() for heading in headings]
        columns = zip(headings, zip(titles, *cells, strict=True), strict=True)
        widths = {heading: max(map(cell_len, column)) for heading, column in columns}
        if self._is_terminal:
            _fit(widths, drop, os.get_terminal_size(sys.stdout.fileno()).columns or 80)
        self._row(dict(zip(headings, titles, strict=True)), widths, bold=True)
        for row in cells:
            self._row(dict(zip(headings, row, strict=True)), widths, bold=False)

    def _row(self, row: dict[str, str], widths: dict[str, int], *, bold: bool) -> None:
        from rich.cells import cell_len, set_cell_size

        drawn = []
        for heading, width in widths.items():
            cell = row[heading]
            shown = cell if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"
            gap = " " * (width - cell_len(shown))
            colour = _COLOURS.get(cell.rstrip("?")) if heading in _COLOURED_COLUMNS else None
            shown = self.style(shown, colour, bold=bold)
            drawn.append(gap + shown if heading.startswith(">") else shown + gap)
        self.raw(_GAP.join(drawn).rstrip())


def _fit(widths: dict[str, int], drop: Sequence[str], room: int) -> None:
    def total(widest: int) -> int:
        return sum(min(width, widest) + len(_GAP) for width in widths.values()) - len(_GAP)

    for heading in drop:
        if total(_READABLE_WIDTH) > room:
            widths.pop(heading, None)
    widest = room
    while total(widest) > room and widest > 1:
        widest -= 1
    for heading in widths:
        widths[heading] = min(widths[heading], widest)


def with_harness(headings: Sequence[str], rows: Iterable[tuple[Session, Sequence[object]]]) -> Table:
    """The rows of some sessions. After the first column come the host and the harness, where those need saying."""
    listed = list(rows)
    columns: dict[str, list[str]] = {}
    if any(session.host for session, _ in listed):
        columns["host"] = [session.host or THIS_MACHINE for session, _ in listed]
    if len({session.harness for session, _ in listed}) > 1:
        columns["harness"] = [session.harness for session, _ in listed]
    filled: list[Sequence[object]] = [
        (cells[0], *(column[number] for column in columns.values()), *cells[1:])
        for number, (_, cells) in enumerate(listed)
    ]
    return Table((headings[0], *columns, *headings[1:]), filled)
