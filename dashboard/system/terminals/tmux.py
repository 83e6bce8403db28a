"""tmux's panes, windows and paste buffer."""

from __future__ import annotations

import os
import shutil

from dashboard.errors import UserError
from dashboard.model.terminal import Launch, Pane
from dashboard.system import programs

_LIST_SECONDS = 2
_FIELDS = ("pane_id", "pane_pid", "session_name", "window_index", "pane_index", "pane_current_path", "pane_title")
#: tmux rewrites control characters in its output, so the separator has to be printable.
_SEPARATOR = "|:|"


def socket_in(variable: str | None) -> str | None:
    """The server's socket, from the value of `TMUX` in a process's environment."""
    return (variable or "").rsplit(",", 2)[0] or None


def own_socket() -> str | None:
    return socket_in(os.environ.get("TMUX"))


def is_own_pane(pane: Pane) -> bool:
    return pane.socket == own_socket() and pane.id == os.environ.get("TMUX_PANE")


def command(socket: str | None, *arguments: str) -> list[str]:
    server = ["-S", socket] if socket else []
    return ["tmux", "-u", *server, *arguments]


async def panes(socket: str | None) -> list[Pane]:
    """Every pane of a server."""
    row_format = _SEPARATOR.join(f"#{{{name}}}" for name in _FIELDS)
    try:
        listing = await programs.run(command(socket, "list-panes", "-a", "-F", row_format), seconds=_LIST_SECONDS)
    except UserError:
        return []  # tmux is optional, so it is normal for it to be missing or not running.
    found = []
    for line in listing.split("\n"):
        row = line.split(_SEPARATOR, len(_FIELDS) - 1)
        if len(row) == len(_FIELDS) and row[1].isdecimal():
            pane_id, pid, session, window, index, folder, title = row
            found.append(Pane(socket, pane_id, int(pid), f"{session}:{window}.{index}", folder, title))
    return found


async def select(pane: Pane) -> bool:
    """Make a pane the current one. Returns whether the user now sees it, which needs us to run in the same tmux."""
    await programs.run(command(pane.socket, "select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id))
    if not pane.socket or pane.socket != own_socket():
        return False
    clients = await programs.run(command(pane.socket, "list-clients"))
    if clients.strip():
        await programs.run(command(pane.socket, "switch-client", "-t", pane.id))
    return True


def attach(pane: Pane) -> Launch:
    """Shows a pane in a terminal that is not yet in tmux."""
    steps = ("select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id, ";", "attach-session", "-t", pane.id)
    return Launch(command(pane.socket, *steps), None, {})


async def open_window(launch: Launch) -> None:
    program = shutil.which(launch.argv[0])
    if not program:
        raise UserError(f"Cannot run {launch.argv[0]}: it is not on PATH")
    variables = [word for name, value in launch.env.items() for word in ("-e", f"{name}={value}")]
    argv = command(own_socket(), "new-window", *variables, program, *launch.argv[1:])
    # tmux is started in the folder, because its `-c` would expand any `#(command)` in the folder's name.
    await programs.run(argv, cwd=launch.folder, env={"PWD": launch.folder or os.getcwd()})


async def copy(copied: str) -> None:
    """By default tmux ignores a program's request to set the clipboard, but it will set it when it is told to."""
    await programs.run(command(own_socket(), "load-buffer", "-w", "-"), stdin=copied.encode())
