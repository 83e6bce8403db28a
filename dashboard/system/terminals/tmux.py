"""tmux's panes, windows and paste buffer. It is the one terminal that is typed into.

Keys go through a paste buffer. `send-keys` is swallowed in copy mode, and reaches every pane that is synchronised.
"""

from __future__ import annotations

import asyncio
import os
import re
import secrets
import shutil
from collections.abc import Sequence
from itertools import groupby

from dashboard.errors import UserError
from dashboard.model.actions import UnconfirmedError
from dashboard.model.status import Owner
from dashboard.model.terminal import Launch, Pane
from dashboard.system import processes, programs
from dashboard.system.screen import Screen
from dashboard.system.terminals.base import Keys, PaneChangedError, Terminal

_LIST_SECONDS, _TMUX_SECONDS = 2, 3
_FIELDS = ("pane_id", "pane_pid", "session_name", "window_index", "pane_index", "pane_current_path", "pane_title")
#: tmux rewrites control characters in its output, so the separator has to be printable.
_SEPARATOR = "|:|"
_NUMBERS = "#{pane_width} #{cursor_flag} #{cursor_x} #{cursor_y} #{pane_in_mode} #{pane_input_off}"
#: These keep a test within the length that tmux allows for a command.
_MOST_ROWS, _MOST_COLUMNS = 40, 160


class Tmux(Terminal):
    name = "tmux"
    programs = ("tmux",)
    variables = ("TMUX", "TMUX_PANE")
    can_type = True

    def server_in(self, variable: str | None) -> str | None:
        return (variable or "").rsplit(",", 2)[0] or None

    async def panes(self, server: str | None) -> list[Pane]:
        row_format = _SEPARATOR.join(f"#{{{name}}}" for name in _FIELDS)
        try:
            listing = await programs.run(_command(server, "list-panes", "-a", "-F", row_format), seconds=_LIST_SECONDS)
        except UserError:
            return []  # tmux is optional, so it is normal for it to be missing or not running.
        found, own = [], (own_socket(), os.environ.get("TMUX_PANE"))
        for line in listing.split("\n"):
            row = line.split(_SEPARATOR, len(_FIELDS) - 1)
            if len(row) == len(_FIELDS) and row[1].isdecimal() and (server, row[0]) != own:
                pane_id, pid, session, window, index, folder, title = row
                found.append(Pane(server, pane_id, int(pid), f"{session}:{window}.{index}", folder, title, self.name))
        return found

    async def pane_of(self, owner: Owner) -> Pane | None:
        return next((pane for pane in await self.panes(owner.seat.server) if pane.pid in owner.ancestors), None)

    async def select(self, pane: Pane) -> str | None:
        await programs.run(_command(pane.server, "select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id))
        if not pane.server or pane.server != own_socket():
            return f"Selected {pane.place}. Attach to that tmux to see it."
        clients = await programs.run(_command(pane.server, "list-clients"))
        if clients.strip():
            await programs.run(_command(pane.server, "switch-client", "-t", pane.id))
        return None

    def attach(self, pane: Pane) -> Launch:
        steps = (
            "select-window",
            "-t",
            pane.id,
            ";",
            "select-pane",
            "-t",
            pane.id,
            ";",
            "attach-session",
            "-t",
            pane.id,
        )
        return Launch(_command(pane.server, *steps), None, {})

    async def capture(self, pane: Pane) -> Screen:
        """The rows, the cursor and the title are read in one step of tmux, so they agree."""
        steps: list[str] = []
        for facts in (_NUMBERS, "#{pane_current_command}", "#{pane_title}"):
            steps += ["display-message", "-p", "-t", pane.id, facts, ";"]
        argv = _command(pane.server, *steps, "capture-pane", "-p", "-e", "-t", pane.id)
        return Screen(pane, await programs.run(argv, seconds=_TMUX_SECONDS))

    def obstacle(self, screen: Screen, pid: int) -> str | None:
        own, of_pane = processes.job(pid), processes.job(screen.pane.pid)
        if own is None or of_pane is None:
            return "The agent's process has ended."
        if own.terminal != of_pane.terminal:
            return "The agent runs inside another program in its pane, and that program would get the keys."
        if not own.is_in_front:
            return "The agent is suspended or in the background, and another program would get the keys."
        return "Input to the agent's pane is turned off." if screen.ignores_input else None

    async def type_if_unchanged(self, seen: Screen, rows: Sequence[int], keys: Keys) -> None:
        if keys.is_paste and seen.is_covered:
            # tmux then leaves out the brackets, and each character would be a key.
            raise UserError("The agent's pane is in copy mode, so nothing was typed.")
        pane, buffer = seen.pane, f"codexdash-{secrets.token_hex(8)}"
        flags = "-p" if keys.is_paste else await _raw_flag(pane, keys.typed)
        if reason := await asyncio.to_thread(self.obstacle, seen, keys.pid):
            raise UserError(reason)
        # tmux reads nothing from the pane between the test and the paste.
        argv = _command(
            pane.server,
            *("load-buffer", "-b", buffer, "-", ";"),
            *("if-shell", "-F", "-t", pane.id, _is_unchanged(seen, rows, keys)),
            f"paste-buffer -d -r {flags} -b {buffer} -t {pane.id} ; display-message -p typed",
            f"delete-buffer -b {buffer}",
        )
        try:
            said = await programs.run(argv, stdin=keys.typed.encode(), seconds=_TMUX_SECONDS)
        except UserError as error:
            raise UnconfirmedError(f"It is not known whether the keys were typed. {error}") from error
        if said.strip() != "typed":
            raise PaneChangedError("The agent's pane changed at the last moment, so nothing was typed.")


def own_socket() -> str | None:
    return Tmux().server_in(os.environ.get("TMUX"))


def _command(socket: str | None, *arguments: str) -> list[str]:
    server = ["-S", socket] if socket else []
    return ["tmux", "-u", *server, *arguments]


async def open_window(launch: Launch) -> None:
    program = shutil.which(launch.argv[0])
    if not program:
        raise UserError(f"Cannot run {launch.argv[0]}: it is not on PATH")
    variables = [word for name, value in launch.env.items() for word in ("-e", f"{name}={value}")]
    argv = _command(own_socket(), "new-window", *variables, program, *launch.argv[1:])
    # tmux is started in the folder, because its `-c` would expand any `#(command)` in the folder's name.
    await programs.run(argv, cwd=launch.folder, env={"PWD": launch.folder or os.getcwd()})


async def copy(copied: str) -> None:
    """By default tmux ignores a program's request to set the clipboard, but it will set it when it is told to."""
    await programs.run(_command(own_socket(), "load-buffer", "-w", "-"), stdin=copied.encode())


async def _raw_flag(pane: Pane, key: str) -> str:
    """From version 3.7, tmux spells out the escape characters in a buffer, unless it is given this flag."""
    if "\x1b" not in key:
        return ""
    usage = await programs.run(_command(pane.server, "list-commands", "paste-buffer"), seconds=_TMUX_SECONDS)
    return "-S" if re.search(r"\[-\w*S\w*\]", usage) else ""


def _is_unchanged(screen: Screen, rows: Sequence[int], keys: Keys) -> str:
    """A tmux format that is true while the pane looks as it did."""
    expected = {
        "#{pane_pid}": screen.pane.pid,
        "#{cursor_flag}": int(screen.shows_cursor),
        f"#{{m/r:{_pattern(screen.program)},#{{pane_current_command}}}}": 1,
    }
    if screen.shows_cursor or keys.parks_cursor:
        expected |= {"#{cursor_x}": screen.cursor_column, "#{cursor_y}": screen.cursor_row}
    if keys.is_paste:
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
