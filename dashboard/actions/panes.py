"""Takes the user to an agent in tmux."""

from __future__ import annotations

import asyncio
import os
import shutil

from dashboard.actions.sessions import Launch
from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.system import programs, tmux
from dashboard.system.processes import Owner
from dashboard.system.tmux import Pane


async def find(session: Session, owner: Owner | None) -> list[Pane]:
    """The panes that may be a thread's: exactly one if its process is known to run there."""
    sockets = {tmux.own_socket(), owner.tmux_socket if owner else None}
    listed = await asyncio.gather(*map(tmux.panes, sockets - {None} or sockets))
    ours = (tmux.own_socket(), os.environ.get("TMUX_PANE"))
    panes = [pane for server in listed for pane in server if (pane.socket, pane.id) != ours]
    if not panes:
        raise UserError("Going to an agent needs it to run in tmux.")
    if found := [pane for pane in panes if owner and pane.pid in owner.lineage] or resembling(session, panes):
        return found
    raise UserError("No tmux pane shows this agent. Its terminal may be closed, or outside tmux.")


def resembling(session: Session, panes: list[Pane]) -> list[Pane]:
    """The daemon owns the thread, so go by the title that Codex gives its pane: `state | thread | project`."""

    def names(pane: Pane, name: str | None) -> bool:
        parts = [part.strip("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ") for part in pane.title.split(" | ")]
        cut = [part.removesuffix("...").removesuffix("…") for part in parts if part.endswith(("...", "…"))]
        return bool(name) and (name in parts or any(start and (name or "").startswith(start) for start in cut))

    scores = {p: 4 * names(p, session.title) + 2 * names(p, session.project) + (p.folder == session.cwd) for p in panes}
    best = max(scores.values(), default=0)
    return [pane for pane, score in scores.items() if score == best] if best > 1 else []


async def go_to(pane: Pane) -> str | None:
    """Returns what is left for the user to do, if we are not in that tmux."""
    await programs.run(tmux.command(pane.socket, "select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id))
    if pane.socket and pane.socket == tmux.own_socket():
        if (await programs.run(tmux.command(pane.socket, "list-clients"))).strip():
            await programs.run(tmux.command(pane.socket, "switch-client", "-t", pane.id))
        return None
    return f"Selected {pane.place}. Attach to that tmux to see it."


async def open_window(launch: Launch) -> None:
    """The folder goes as tmux's own, because `-c` would expand any `#(command)` in its name."""
    launch.check_folder()
    if not (program := shutil.which(launch.argv[0])):
        raise UserError(f"Cannot run {launch.argv[0]}: it is not on PATH")
    variables = [word for name, value in launch.env.items() for word in ("-e", f"{name}={value}")]
    argv = tmux.command(tmux.own_socket(), "new-window", *variables, program, *launch.argv[1:])
    await programs.run(argv, cwd=launch.folder, env={"PWD": launch.folder or os.getcwd()})


async def copy(words: str) -> None:
    """By default tmux ignores a program's request to set the clipboard, but it will set it itself."""
    await programs.run(tmux.command(tmux.own_socket(), "load-buffer", "-w", "-"), stdin=words.encode())
