"""GNU screen."""

from __future__ import annotations

from dashboard.errors import UserError
from dashboard.model.terminal import Launch, Pane
from dashboard.system import programs
from dashboard.system.terminals.base import SECONDS, Terminal


class GnuScreen(Terminal):
    name = "screen"
    programs = ("screen",)
    variables = ("STY", "WINDOW")

    async def select(self, pane: Pane) -> str | None:
        """Selecting a window that is not there succeeds too, so screen is asked where it is afterwards."""
        session = ["screen", "-S", pane.server or ""]
        await programs.run([*session, "-X", "select", pane.id], seconds=SECONDS)
        current = await programs.run([*session, "-Q", "number"], seconds=SECONDS)
        if current.split()[:1] != [pane.id]:
            raise UserError(f"The agent began in window {pane.id} of screen {pane.server}, which did not go there.")
        return f"Selected window {pane.id} of screen {pane.server}."

    def attach(self, pane: Pane) -> Launch:
        return Launch(["screen", "-p", pane.id, "-x", pane.server or ""], None, {})
