"""`codexdash status`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

import click

from dashboard import text, units
from dashboard.cli.options import Filters, current_settings, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.events import Json
from dashboard.index.queries import Index, Scope
from dashboard.live import agents
from dashboard.live.agents import Agent
from dashboard.live.prober import glance
from dashboard.reports import hook_health
from dashboard.settings import Settings


@click.command()
@click.option("--short", is_flag=True, help="One line of counts, for a status bar.")
@click.option("--follow", is_flag=True, help="Keep running, and print a line for each change.")
@click.option("--tag", metavar="TAG", help="Only agents with this hcom tag.")
@filter_options
def status(short: bool, follow: bool, tag: str | None, **options: Any) -> None:
    """Who is working, who is idle and who needs you."""
    filters, scopes = Filters(**options), list[Scope]()
    if short and filters.as_json:
        raise click.UsageError("--short and --json are two different outputs; choose one.")

    def chosen(board: list[Agent]) -> list[Agent]:
        return [agent for agent in board if _is_wanted(agent, scopes[-1], tag)]

    async def report(index: Index, settings: Settings) -> None:
        scopes.append(await filters.scope(index))
        if follow:
            return
        now = time.time()
        seen = await glance(index, settings, now)
        board, printer = chosen(seen.agents), Printer(settings)
        if filters.as_json:
            print_json([agent.as_json() for agent in board])
        elif short:
            printer.line(agents.summary(board, len(hook_health.failing(seen.hooks, agents.present(board)))))
        else:
            rows = (row for agent in board for row in _rows(agent, now, 0))
            printer.table(("state", ">for", "agent", "id", "title", "doing"), rows, "No agent is running.")

    async def keep_reporting(settings: Settings) -> None:
        from dashboard.live.monitor import Monitor

        printer, known, last_line = Printer(settings), dict[str, Json](), ""
        async with aclosing(Monitor(settings).snapshots()) as snapshots:
            async for snapshot in snapshots:
                board = chosen(snapshot.agents)
                if snapshot.problem:
                    click.echo(f"codexdash: {snapshot.problem}", err=True)
                elif not short:
                    known = _print_changes(board, known, printer, as_json=filters.as_json)
                elif last_line != (
                    last_line := agents.summary(board, len(hook_health.failing(snapshot.hooks, agents.present(board))))
                ):
                    printer.line(last_line)

    with_index(report)
    if follow:
        asyncio.run(keep_reporting(current_settings()))


def _is_wanted(agent: Agent, scope: Scope, tag: str | None) -> bool:
    in_scope = any(scope._replace(only_main=False).holds(member.session) for member in agent.family())
    is_recent = (agent.session.last_activity_at or 0) >= scope.since
    return in_scope and is_recent and (tag is None or (agent.identity is not None and agent.identity.tag == tag))


def _rows(agent: Agent, now: float, depth: int) -> Iterator[tuple[object, ...]]:
    session, status = agent.session, agent.status
    state = status.state + "?" * (not status.certain and status.state != "unknown")
    name = f"{'└' * depth} {session.nickname or ''}" if depth else agent.label
    yield state, units.timer(now - status.since), name, session.short_id, session.title, status.detail
    for child in agent.children:
        yield from _rows(child, now, depth + 1)


def _essence(row: Json) -> tuple[object, ...]:
    return row["id"], row["state"], row["since"], row["detail"], row["certain"], *map(_essence, row["children"])


def _print_changes(board: list[Agent], known: dict[str, Json], printer: Printer, *, as_json: bool) -> dict[str, Json]:
    current = {agent.session.id: agent.as_json() for agent in board}
    for agent in board:
        row, before = current[agent.session.id], known.get(agent.session.id)
        if before and _essence(before) == _essence(row):
            continue
        if as_json:
            print_json(row | {"previous_state": before["state"] if before else None}, one_line=True)
        else:
            state, _, name, short_id, _, detail = next(_rows(agent, 0, 0))
            printer.line(
                f"{units.local(time.time(), '%H:%M:%S')}  {state:<15} " + text.one_line(f"{name} {short_id} {detail}")
            )
    return current
