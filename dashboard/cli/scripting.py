"""`codexdash wait` and `jump`."""

from __future__ import annotations

import asyncio
import subprocess
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.cli.agent_rows import agent_rows
from dashboard.cli.options import as_text, complete_session, json_option, settings_options
from dashboard.cli.output import print_json, print_problem
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.hosts import bare
from dashboard.model.session import Session
from dashboard.model.status import Agent, State
from dashboard.model.terminal import Launch, Pane

if TYPE_CHECKING:
    from dashboard.live.snapshot import Snapshot

#: The exit code that `timeout` uses too.
_TIMED_OUT = 124


def _parse_states(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> set[str]:
    states = {name.strip().lower().replace("-", "_") for names in given for name in names.split(",") if name.strip()}
    if not states or not states <= set(get_args(State)):
        raise click.BadParameter(f"the states are {', '.join(get_args(State))}.")
    return states


@click.command()
@click.argument("name", metavar="[SESSION]", required=False, shell_complete=complete_session)
@click.option("--state", "states", metavar="A,B", multiple=True, required=True, callback=_parse_states, help="States.")
@click.option("--timeout", type=click.FloatRange(0, 1e9), metavar="SECONDS", help="Give up then, with exit code 124.")
@json_option
@settings_options
def wait(name: str | None, states: set[str], timeout: float | None, as_json: bool) -> None:
    """Block until an agent, or any agent, is in one of some states."""

    async def watch(backend: Backend) -> None:
        session = None if name is None else await backend.find_session(as_text(name))
        agent = await _first_in_state(backend, session, states, timeout)
        if agent is None:
            click.echo(f"codexdash: no agent was {' or '.join(sorted(states))} within {timeout:g} seconds.", err=True)
            sys.exit(_TIMED_OUT)
        if as_json:
            print_json((await agent_rows(backend, [agent], (await backend.look()).agents))[0])
        else:
            click.echo(text.one_line(f"{agent.status.state} {bare(agent.session.id)} {agent.label}"))

    with_backend(watch)


async def _first_in_state(
    backend: Backend, session: Session | None, states: set[str], timeout: float | None
) -> Agent | None:
    """None if the time ran out. There is always one full look, however short the time."""

    async def match(board: list[Agent]) -> Agent | None:
        if session:
            members = [member for agent in board for member in agent.family() if member.session.id == session.id]
            board = members or [await backend.agent_off_board(session)]
        return next((agent for agent in board if agent.status.state in states), None)

    if agent := await match((await backend.look()).agents):
        return agent
    found: asyncio.Future[Agent] = asyncio.Future()

    async def check(snapshot: Snapshot) -> None:
        if snapshot.problem:
            print_problem(snapshot.problem)
        elif not found.done() and (agent := await match(snapshot.agents)):
            found.set_result(agent)

    following = asyncio.create_task(backend.follow(check))
    either: list[asyncio.Future[Any]] = [found, following]
    await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    if following.done():
        following.result()
    following.cancel()
    await asyncio.wait([following])
    return found.result() if found.done() else None


@click.command()
@click.argument("name", metavar="SESSION", shell_complete=complete_session)
@settings_options
def jump(name: str) -> None:
    """Go to an agent's pane or window."""
    from dashboard.backend import jumping
    from dashboard.system import terminals

    async def refuse(panes: list[Pane]) -> None:
        raise UserError(f"Several panes fit, so none was chosen: {', '.join(pane.place for pane in panes)}")

    async def go(backend: Backend) -> None:
        session, seen = await backend.find_session(as_text(name)), await backend.look()
        left_to_do = await jumping.jump(backend, session, seen.agents, seen.live, refuse)
        if isinstance(left_to_do, Launch):
            to_run.append(left_to_do)
        elif left_to_do:
            click.echo(text.one_line(left_to_do))

    to_run: list[Launch] = []
    with_backend(go)
    for launch in to_run:
        if terminals.can_open_window():
            asyncio.run(terminals.open_window(launch))
        else:
            sys.exit(subprocess.call(launch.argv))
