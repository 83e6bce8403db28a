"""The kitty terminal."""

from __future__ import annotations

from dashboard.errors import UserError
from dashboard.model.terminal import Pane
from dashboard.system import programs
from dashboard.system.terminals.base import SECONDS, Terminal


class Kitty(Terminal):
    name = "kitty"
    programs = ("kitty",)
    variables = ("KITTY_LISTEN_ON", "KITTY_WINDOW_ID")

    async def select(self, pane: Pane) -> str | None:
        if not (pane.server or "").startswith("unix:"):
            raise UserError(
                "To go to a window of kitty, put `allow_remote_control socket-only` and `listen_on unix:PATH` in "
                "kitty.conf, and start it again."
            )
        await programs.run(
            ["kitty", "@", f"--to={pane.server}", "focus-window", f"--match=id:{pane.id}"], seconds=SECONDS
        )
        return None
