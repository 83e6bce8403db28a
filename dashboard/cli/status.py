"""`codexdash status`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, end_if_unread, print_json, print_problem, with_harness
from dashboard.cli.with_backend import with_backend
from dashboard.model import groups
from dashboard.model.scope import Scope
from dashboard.model.status import Agent
from dashboard.reports import hook_health
from dashboard.reports.hooks import HookRun

if TYPE_CHECKING:
    from dashboard.live.snapshot import Snapshot


class _Row(NamedTuple):
    state: str
    timer: str
    name: str
    short_id: str
    title: str | None
    doing: str


@click.command()
@click.option("--short", is_flag=True, help="One line of counts, for a status bar.")
@click.option("--follow", is_flag=True, help="Keep running, and print a line for each change.")
@click.option("--tag", metavar="TAG", help="Only agents with this hcom tag.")
@filter_options
def status(short: bool, follow: bool, tag: str | None, **options: Any) -> None:
    """Who is working, who is idle and who needs you."""
    filters = Filters(**options)
    if short and filters.as_json:
        raise click.UsageError("--short and --json are two different outputs; choose one.")

    async def report(backend: Backend) -> None:
        scope, printer = await filters.scope(backend), Printer(backend.settings)
        if follow:
            await backend.follow(_Follower(printer, scope, tag, short=short, as_json=filters.as_json).print_changes)
            return
        seen = await backend.look()
        board = _wanted(seen.agents, scope, tag)
        if filters.as_json:
            print_json([public_json.agent(agent) for agent in board])
        elif short:
            printer.line(_summary(board, seen.hooks))
        else:
            rows = ((agent.session, row) for agent in board for row in _rows(agent, seen.live.now, 0))
            table = with_harness(("state", ">for", "agent", "id", "title", "doing"), rows)
            printer.table(*table, "No agent is running.", drop=("id", "harness", "title", ">for"))

    with_backend(report)


def _wanted(board: list[Agent], scope: Scope, tag: str | None) -> list[Agent]:
    scope = structs.replace(scope, only_main=False)
    wanted = []
    for agent in board:
        in_scope = any(scope.holds(member.session) for member in agent.family())
        is_recent = (agent.session.last_activity_at or 0) >= scope.since
        has_tag = tag is None or (agent.identity is not None and agent.identity.tag == tag)
        if in_scope and is_recent and has_tag:
            wanted.append(agent)
    return wanted


def _summary(board: list[Agent], runs: list[HookRun]) -> str:
    return groups.summary(board, len(hook_health.failing(runs, groups.not_ended(board))))


def _rows(agent: Agent, now: float, depth: int) -> Iterator[_Row]:
    session, status = agent.session, agent.status
    is_guess = not status.certain and status.state != "unknown"
    state = f"{status.state}?" if is_guess else status.state
    name = f"{'└' * depth} {session.lineage.nickname or ''}" if depth else agent.label
    yield _Row(state, units.timer(now - status.since), name, session.short_id, session.title, status.detail)
    for child in agent.children:
        yield from _rows(child, now, depth + 1)


def _states(agent: Agent) -> list[tuple[object, ...]]:
    """What has to change in an agent or its sub-agents for a new line to be printed."""
    return [
        (each.session.id, each.status.state, each.status.since, each.status.detail, each.status.certain)
        for each in agent.family()
    ]


class _Follower:
    def __init__(self, printer: Printer, scope: Scope, tag: str | None, *, short: bool, as_json: bool) -> None:
        self._printer = printer
        self._scope = scope
        self._tag = tag
        self._short = short
        self._as_json = as_json
        self._known: dict[str, Agent] = {}
        self._last_summary = ""

    async def print_changes(self, snapshot: Snapshot) -> None:
        end_if_unread()
        if snapshot.problem:
            print_problem(snapshot.problem)
            return
        board = _wanted(snapshot.agents, self._scope, self._tag)
        if self._short:
            summary = _summary(board, snapshot.hooks)
            if summary != self._last_summary:
                self._printer.line(summary)
            self._last_summary = summary
            return
        for agent in board:
            before = self._known.get(agent.session.id)
            if before is None or _states(before) != _states(agent):
                self._print(agent, before, snapshot.now)
        self._known = {agent.session.id: agent for agent in board}

    def _print(self, agent: Agent, before: Agent | None, now: float) -> None:
        if self._as_json:
            previous = {"previous_state": before.status.state if before else None}
            print_json(public_json.agent(agent) | previous, one_line=True)
            return
        row = next(_rows(agent, now, 0))
        about = text.one_line(f"{row.name} {row.short_id} {row.doing}")
        self._printer.line(f"{units.local(now, '%H:%M:%S')}  {row.state:<15} {about}")
