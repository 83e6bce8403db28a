"""The terminals that agents run in, and which of them a process is in."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable

from dashboard.model.status import Owner
from dashboard.model.terminal import Launch, Pane, Seat
from dashboard.system import processes
from dashboard.system.screen import Screen
from dashboard.system.terminals import tmux
from dashboard.system.terminals.base import Terminal
from dashboard.system.terminals.gnu_screen import GnuScreen
from dashboard.system.terminals.kitty import Kitty
from dashboard.system.terminals.wezterm import WezTerm
from dashboard.system.terminals.zellij import Zellij

_TMUX = tmux.Tmux()
BY_NAME: dict[str, Terminal] = {
    terminal.name: terminal for terminal in (_TMUX, Zellij(), GnuScreen(), Kitty(), WezTerm())
}


def of(pane: Pane) -> Terminal:
    return BY_NAME[pane.terminal]


def owner(pid: int, started_at: float | None, *, draws: bool, is_server: bool = False) -> Owner:
    """This blocks. A server, or an agent that another one started, inherits a terminal without drawing in it."""
    if not draws:
        (variable,) = processes.variables(pid, _TMUX.variables[0])
        return Owner(pid, started_at, is_server, Seat(terminal=_TMUX.name, server=_TMUX.server_in(variable)))
    line = processes.ancestors(pid)
    device = line[0].device if line else ""
    # Variables are inherited by a terminal that is started inside another, so the nearest ancestor decides.
    for ancestor in line[1:]:
        for terminal in BY_NAME.values():
            if ancestor.name.lower().startswith(terminal.programs):
                server, pane_id = processes.variables(pid, *terminal.variables)
                if pane_id and pane_id.removeprefix("%").isdecimal():
                    seat = Seat(terminal.name, device, terminal.name, terminal.server_in(server), pane_id)
                    return Owner(pid, started_at, is_server, seat, frozenset(each.pid for each in line))
    program = next((each.name for each in line if device and each.device != device), "")
    return Owner(pid, started_at, is_server, Seat(program.rstrip("-"), device))


def listed() -> str:
    *others, last = BY_NAME
    return f"{', '.join(others)} and {last}"


def is_elsewhere(agent: Owner) -> bool:
    """Whether a harness is known to draw in a terminal that is none of ours."""
    return bool(agent.started_at and agent.seat.device) and not agent.ancestors


def can_type(agent: Owner) -> bool:
    return bool(agent.ancestors) and BY_NAME[agent.seat.terminal].can_type


async def pane_of(agent: Owner) -> Pane | None:
    """The pane that a process draws in. One that only looks like the right one is never typed into."""
    return await BY_NAME[agent.seat.terminal].pane_of(agent) if agent.ancestors else None


async def panes_of(agents: Iterable[Owner]) -> dict[Owner, Pane]:
    """The same for several agents that can be typed to, with one question to each server."""
    wanted = list(agents)
    servers = list({(agent.seat.terminal, agent.seat.server) for agent in wanted})
    listed = await asyncio.gather(*(BY_NAME[name].panes(server) for name, server in servers))
    panes = [pane for own in listed for pane in own]
    return {
        agent: pane
        for agent in wanted
        for pane in panes
        if pane.server == agent.seat.server and pane.pid in agent.ancestors
    }


async def panes_near(agents: Iterable[Owner]) -> list[Pane]:
    """All the panes of the tmux servers that we or some agents were started in, or else of the default one."""
    servers = {tmux.own_socket(), *(agent.seat.server for agent in agents if agent.seat.terminal == _TMUX.name)}
    listed = await asyncio.gather(*map(_TMUX.panes, servers - {None} or {None}))
    return [pane for panes in listed for pane in panes]


async def capture(pane: Pane) -> Screen:
    return await of(pane).capture(pane)


def can_open_window() -> bool:
    """Whether we run in a terminal in which another program can have a window of its own."""
    return bool(os.environ.get(_TMUX.variables[0]))


async def open_window(launch: Launch) -> None:
    await tmux.open_window(launch)


async def copy(copied: str) -> None:
    await tmux.copy(copied)
