"""The WezTerm terminal."""

from __future__ import annotations

from dashboard.model.terminal import Pane
from dashboard.system import programs
from dashboard.system.terminals.base import SECONDS, Terminal


class WezTerm(Terminal):
    name = "wezterm"
    programs = ("wezterm",)
    variables = ("WEZTERM_UNIX_SOCKET", "WEZTERM_PANE")

    async def select(self, pane: Pane) -> str | None:
        argv = ["wezterm", "cli", "--no-auto-start", "activate-pane", f"--pane-id={pane.id}"]
        await programs.run(argv, env={self.variables[0]: pane.server or ""}, seconds=SECONDS)
        return None
