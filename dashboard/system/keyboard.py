"""Types into one tmux pane, and only if the pane still shows what the caller saw.

Keys go through a paste buffer. `send-keys` is swallowed in copy mode, and reaches every pane that is synchronised.
"""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import Iterable
from itertools import groupby

from dashboard.errors import UserError
from dashboard.model.actions import UnconfirmedError
from dashboard.model.status import Owner
from dashboard.model.terminal import Pane
from dashboard.system import processes, programs
from dashboard.system.screen import Screen
from dashboard.system.terminals import tmux

ENTER, ESCAPE, TAB, UP = "\r", "\x1b", "\t", "\x1b[A"
_TMUX_SECONDS = 3
#: These keep a test within the length that tmux allows for a command.
_MOST_ROWS, _MOST_COLUMNS = 40, 160


class PaneChangedError(UserError):
    """The pane no longer showed what was expected, so nothing was typed."""


def pane_of(owner: Owner, panes: Iterable[Pane]) -> Pane | None:
    """The pane that a process runs in. A pane that only looks like the right one is never typed into."""
    return next((pane for pane in panes if pane.pid in owner.ancestors and pane.socket == owner.tmux_socket), None)


def obstacle(screen: Screen, pid: int) -> str | None:
    """Why keys that are typed in a pane would not reach a process. This blocks."""
    own, of_pane = processes.job(pid), processes.job(screen.pane.pid)
    if own is None or of_pane is None:
        return "The agent's process has ended."
    if own.terminal != of_pane.terminal:
        return "The agent runs inside another program in its pane, and that program would get the keys."
    if not own.is_in_front:
        return "The agent is suspended or in the background, and another program would get the keys."
    return "Input to the agent's pane is turned off." if screen.ignores_input else None


async def press(screen: Screen, pid: int, key: str, rows: Iterable[int], *, parks_cursor: bool = False) -> None:
    """Press one key for a process, if the program in front, the cursor and these rows are as they were captured.

    The place of a hidden cursor counts only for a program that `parks_cursor` where its keys go.
    """
    await _type(screen, pid, key, _is_unchanged(screen, rows, parks_cursor=parks_cursor), is_paste=False)


async def paste(screen: Screen, pid: int, words: str, rows: Iterable[int], *, parks_cursor: bool = False) -> None:
    """The same for a bracketed paste. `words` must have no escape character, which could end the paste early."""
    if screen.is_covered:
        # tmux then leaves out the brackets, and each character would be a key.
        raise UserError("The agent's pane is in copy mode, so nothing was typed.")
    test = _is_unchanged(screen, rows, parks_cursor=parks_cursor, is_paste=True)
    await _type(screen, pid, words, test, is_paste=True)


async def _type(screen: Screen, pid: int, typed: str, test: str, *, is_paste: bool) -> None:
    pane, buffer = screen.pane, f"codexdash-{secrets.token_hex(8)}"
    flags = "-p" if is_paste else await _raw_flag(pane, typed)
    if reason := await asyncio.to_thread(obstacle, screen, pid):
        raise UserError(reason)
    # tmux reads nothing from the pane between the test and the paste.
    argv = tmux.command(
        pane.socket,
        *("load-buffer", "-b", buffer, "-", ";"),
        *("if-shell", "-F", "-t", pane.id, test),
        f"paste-buffer -d -r {flags} -b {buffer} -t {pane.id} ; display-message -p typed",
        f"delete-buffer -b {buffer}",
    )
    try:
        said = await programs.run(argv, stdin=typed.encode(), seconds=_TMUX_SECONDS)
    except UserError as error:
        raise UnconfirmedError(f"It is not known whether the keys were typed. {error}") from error
    if said.strip() != "typed":
        raise PaneChangedError("The agent's pane changed at the last moment, so nothing was typed.")


async def _raw_flag(pane: Pane, key: str) -> str:
    """From version 3.7, tmux spells out the escape characters in a buffer, unless it is given this flag."""
    if ESCAPE not in key:
        return ""
    usage = await programs.run(tmux.command(pane.socket, "list-commands", "paste-buffer"), seconds=_TMUX_SECONDS)
    return "-S" if re.search(r"\[-\w*S\w*\]", usage) else ""


def _is_unchanged(screen: Screen, rows: Iterable[int], *, parks_cursor: bool, is_paste: bool = False) -> str:
    """A tmux format that is true while the pane looks as it did."""
    expected = {
        "#{pane_pid}": screen.pane.pid,
        "#{cursor_flag}": int(screen.shows_cursor),
        f"#{{m/r:{_pattern(screen.program)},#{{pane_current_command}}}}": 1,
    }
    if screen.shows_cursor or parks_cursor:
        expected |= {"#{cursor_x}": screen.cursor_column, "#{cursor_y}": screen.cursor_row}
    if is_paste:
        expected["#{pane_in_mode}"] = 0
    for shown in [screen.rows[row] for row in rows if screen.rows[row]][-_MOST_ROWS:]:
        pattern = _pattern(shown)
        # tmux gives the number of the first row that matches, counting from 1.
        first = next(number for number, row in enumerate(screen.rows, 1) if re.search(pattern, row))
        expected[f"#{{C/r:{pattern}}}"] = first
    return f"#{{==:{'|'.join(expected)},{'|'.join(map(str, expected.values()))}}}"


def _pattern(shown: str) -> str:
    """A regular expression for a row. Only letters, digits and spaces are copied, so the row cannot become a format."""
    pattern = "^"
    for is_ascii, run in groupby(shown[:_MOST_COLUMNS], lambda character: " " <= character <= "~"):
        pattern += re.sub(r"[^A-Za-z0-9 ]", ".", "".join(run)) if is_ascii else "[^ -~]+"
    return pattern if len(shown) > _MOST_COLUMNS else pattern + "$"
