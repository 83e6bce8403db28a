"""The ways to the clipboard that do not go through the terminal, because not every terminal takes OSC 52."""

from __future__ import annotations

import shutil

from dashboard.system import programs, terminals


async def copy(content: str) -> None:
    if shutil.which("pbcopy"):
        # It takes the encoding of its input from the locale.
        await programs.run(["pbcopy"], stdin=content.encode(errors="replace"), env={"LC_ALL": "en_US.UTF-8"})
    if terminals.can_open_window():
        await terminals.copy(content)
