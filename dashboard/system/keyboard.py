"""Types into one pane, and only if the pane still shows what the caller saw."""

from __future__ import annotations

from collections.abc import Sequence

from dashboard.system import terminals
from dashboard.system.screen import Screen
from dashboard.system.terminals.base import Keys

ENTER, ESCAPE, TAB, UP = "\r", "\x1b", "\t", "\x1b[A"


def obstacle(screen: Screen, pid: int) -> str | None:
    """Why keys that are typed in a pane would not reach a process. This blocks."""
    return terminals.of(screen.pane).obstacle(screen, pid)


async def press(screen: Screen, pid: int, key: str, rows: Sequence[int], *, parks_cursor: bool = False) -> None:
    await terminals.of(screen.pane).type_if_unchanged(screen, rows, Keys(pid, key, parks_cursor=parks_cursor))


async def paste(screen: Screen, pid: int, words: str, rows: Sequence[int], *, parks_cursor: bool = False) -> None:
    await terminals.of(screen.pane).type_if_unchanged(screen, rows, Keys(pid, words, True, parks_cursor))
