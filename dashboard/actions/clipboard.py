"""The ways to the clipboard that do not go through the terminal, because not every terminal takes OSC 52."""

from __future__ import annotations

import shutil

from dashboard.system import programs
from dashboard.system.terminals import tmux


async def copy(content: str) -> None:
    if shutil.which("pbcopy"):
        # It takes the encoding of its input from the locale.
        await programs.run(["pbcopy"], stdin=content.encode(errors="replace"), env={"LC_ALL": "en_US.UTF-8"})
    if tmux.own_socket():
        await tmux.copy(content)
