"""What typing in any harness's pane has in common. Keys, delays and the reading of screens stay with each harness."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses.target import seen
from dashboard.model.terminal import Pane
from dashboard.system import keyboard, terminals
from dashboard.system.screen import Screen
from dashboard.system.terminals.base import PaneChangedError

T = TypeVar("T")

#: The name of the channel.
NAME = "pane"
DRAW_SECONDS = 3
_ATTEMPTS = 5


async def at_composer(pane: Pane, pid: int, act: Callable[[Screen], Awaitable[None]]) -> None:
    """While an agent prints, its composer may move after the look. Nothing is typed then, so this tries again."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        screen = await terminals.capture(pane)
        if obstacle := await asyncio.to_thread(keyboard.obstacle, screen, pid):
            raise UserError(obstacle)
        try:
            await act(screen)
            return
        except PaneChangedError:
            if not attempts_left:
                raise


async def redrawn(look: Callable[[], Awaitable[T | None]], is_ready: Callable[[T], bool]) -> T:
    """Wait until a key has changed a prompt. `look` gives None while the pane shows any other."""

    async def if_ready() -> T | None:
        latest = await look()
        return latest if latest and is_ready(latest) else None

    if ready := await seen(if_ready, DRAW_SECONDS):
        return ready
    raise UserError(outcomes.GONE)
