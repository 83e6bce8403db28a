"""The zellij multiplexer."""

from __future__ import annotations

import re

from dashboard.errors import UserError
from dashboard.model.terminal import Launch, Pane
from dashboard.system import programs
from dashboard.system.terminals.base import SECONDS, Terminal

_FOCUSED = re.compile(r"^\d+\s+(\w+)", re.MULTILINE)


class Zellij(Terminal):
    name = "zellij"
    programs = ("zellij",)
    variables = ("ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID")

    async def select(self, pane: Pane) -> str | None:
        wanted = f"terminal_{pane.id}"
        if not (start := await _focused(pane)):
            raise UserError(f"Nobody is attached to the agent's zellij. Run: {self.attach(pane).shell_line()}")
        try:
            await _act(pane, "focus-pane-id", wanted)
        except UserError:  # Before version 0.44, a pane can be found only by going through them all.
            if not await _search(pane, wanted):
                await _search(pane, start)
                raise UserError(f"zellij has no tiled pane {pane.id}. It may be a floating one.") from None
        return None

    def attach(self, pane: Pane) -> Launch:
        return Launch(["zellij", "attach", "--", pane.server or ""], None, {})


async def _act(pane: Pane, *action: str) -> str:
    return await programs.run(["zellij", f"--session={pane.server}", "action", *action], seconds=SECONDS)


async def _focused(pane: Pane) -> str:
    found = _FOCUSED.search(await _act(pane, "list-clients"))
    return found[1] if found else ""


async def _search(pane: Pane, wanted: str) -> bool:
    """Each tab is left with the focus that it had, unless it has the pane."""
    for _ in (await _act(pane, "query-tab-names")).splitlines():
        visited = set()
        while (focused := await _focused(pane)) not in visited:
            if focused == wanted:
                return True
            visited.add(focused)
            await _act(pane, "focus-next-pane")
        await _act(pane, "go-to-next-tab")
    return False
