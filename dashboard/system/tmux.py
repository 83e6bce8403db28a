"""tmux's panes and their titles, which Codex sets."""

from __future__ import annotations

import asyncio
import os
import re
from contextlib import suppress
from typing import NamedTuple

_TIMEOUT_SECONDS = 2
_FIELDS = ("pane_id", "pane_pid", "session_name", "window_index", "pane_index", "pane_current_path", "pane_title")
# tmux rewrites control characters in its output, so the separator has to be printable.
_SEPARATOR = "|:|"
_ASKING = re.compile(r"(?:\[ . \] )?Action Required(?: \||$)")


class Pane(NamedTuple):
    socket: str | None
    id: str
    pid: int
    place: str
    folder: str
    title: str

    @property
    def is_asking(self) -> bool:
        return _ASKING.match(self.title) is not None


def own_socket() -> str | None:
    return os.environ.get("TMUX", "").rsplit(",", 2)[0] or None


def command(socket: str | None, *arguments: str) -> list[str]:
    return ["tmux", "-u", *(["-S", socket] if socket else []), *arguments]


async def panes(socket: str | None) -> list[Pane]:
    """Every pane of a server. None of them if tmux is missing, slow or not running."""
    listing = _SEPARATOR.join(f"#{{{name}}}" for name in _FIELDS)
    try:
        process = await asyncio.create_subprocess_exec(
            *command(socket, "list-panes", "-a", "-F", listing),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
    except OSError:
        return []
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _TIMEOUT_SECONDS)
    except TimeoutError:
        return []
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    rows = (line.split(_SEPARATOR, len(_FIELDS) - 1) for line in output.decode(errors="replace").split("\n"))
    return [
        Pane(socket, row[0], int(row[1]), f"{row[2]}:{row[3]}.{row[4]}", row[5], row[6])
        for row in rows
        if len(row) == len(_FIELDS) and row[1].isdecimal()
    ]
