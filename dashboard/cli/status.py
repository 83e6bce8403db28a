"""`codexdash status`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json, template
from dashboard.cli.agent_rows import agent_rows
from dashboard.cli.options import Filters, as_text, filter_options
from dashboard.cli.output import Printer, end_if_unread, print_json, print_problem, with_harness
from dashboard.cli.with_backend import with_backend
from dashboard.model import groups
from dashboard.model.hosts import HostState
from dashboard.model.scope import Scope
from dashboard.model.status import Agent
from dashboard.reports.hooks.hook_runs import HookRun

if TYPE_CHECKING:
    from dashboard.live.snapshot import Snapshot


class _Row(NamedTuple):
    state: str
    timer: str
    name: str
    short_id: str
    terminal: str
    title: str | None
    doing: str


@click.command()
@click.option("--short", is_flag=True, help="One line of counts, for a status bar.")
@click.option("--follow", is_flag=True, help="Keep running, and print a line for each change.")
@click.option("--tag", metavar="TAG", help="Only agents with this hcom tag.")
@click.option("--format", "form", metavar="TEMPLATE", help="A line for each agent, such as '{state} {title}'.")
@filter_options
def status(short: bool, follow: bool, tag: str | None, form: str | None, **options: Any) -> None:
    """Who is working, who is idle and who needs you."""
    filters = Filters(**options)
    outputs = {"--short": short, "--json": filters.as_json, "--format": form is not None}
    chosen = [flag for flag, is_given in outputs.items() if is_given]
    if len(chosen) > 1:
        raise click.UsageError(f"{chosen[0]} and {chosen[1]} are two different outputs; choose one.")
    if form is not None:
        form = as_text(form)
        template.check(form, public_json.AGENT_FIELDS)

    async def report(backend: Backend) -> None:
        scope, printer = await filters.scope(backend), Printer(backend.settings)
        if follow:
            follower = _Follower(backend, scope, tag, short=short, as_json=filters.as_json, form=form)
            await backend.follow(follower.print_changes)
            return
        seen = await backend.look()
        board = _wanted(seen.agents, scope, tag)
        if filters.as_json:
            print_json(await agent_rows(backend, board, seen.agents))
        elif form is not None:
            for row in await agent_rows(backend, board, seen.agents):
                click.echo(template.fill(form, row))
        elif short:
            printer.line(_summary(board, seen.failing, await backend.host_states()))
        else:
            rows = ((agent.session, row) for agent in board for row in _rows(agent, seen.live.now, 0))
            table = with_harness(("state", ">for", "agent", "id", "terminal", "title", "doing"), rows)
            lost = groups.lost(await backend.host_states())
            empty = "No agent is running on the machines that answered." if lost else "No agent is running."
            printer.table(*table, empty, drop=("terminal", "id", "harness", "title", ">for"))
            if lost:
                printer.line("  ".join(lost), "red")

    with_backend(report)


def _wanted(board: list[Agent], scope: Scope, tag: str | None) -> list[Agent]:
    scope = structs.replace(scope, only_main=False)
    wanted = []
    for agent in board:
        in_scope = any(scope.holds(member.session) for member in agent.family())
        is_recent = (agent.session.last_activity_at or 0) >= scope.since
        is_recent &= (agent.session.started_at or 0) < scope.until
        has_tag = tag is None or (agent.identity is not None and agent.identity.tag == tag)
        if in_scope and is_recent and has_tag:
            wanted.append(agent)
    return wanted


def _summary(board: list[Agent], failing: list[HookRun], hosts: list[HostState]) -> str:
    shown = groups.not_ended(board)
    return groups.summary(board, sum(run.session.id in shown for run in failing), hosts)


def _rows(agent: Agent, now: float, depth: int) -> Iterator[_Row]:
    session, status = agent.session, agent.status
    is_guess = not status.certain and status.state != "unknown"
    state = f"{status.state}?" if is_guess else status.state
    name = f"{'└' * depth} {session.lineage.nickname or ''}" if depth else agent.label
    terminal = "" if depth else agent.seat.in_words
    doing, group = status.detail, groups.group_of(agent)
    if group in ("stopped", "looping"):
        doing = f"{group}: {agent.warnings[0].message}"
    yield _Row(state, units.timer(now - status.since), name, session.short_id, terminal, session.title, doing)
    for child in agent.children:
        yield from _rows(child, now, depth + 1)


def _states(agent: Agent) -> list[tuple[object, ...]]:
    """What has to change in an agent or its sub-agents for a new line to be printed."""
    return [
        (each.session.id, structs.replace(each.status, evidence=(), past_prompt=False), each.request, each.warnings)
        for each in agent.family()
    ]


class _Follower:
    def __init__(
        self, backend: Backend, scope: Scope, tag: str | None, *, short: bool, as_json: bool, form: str | None
    ) -> None:
        self._backend = backend
        self._printer = Printer(backend.settings)
        self._form = form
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
            summary = _summary(board, snapshot.failing, snapshot.hosts)
            if summary != self._last_summary:
                self._printer.line(summary)
            self._last_summary = summary
            return
        for agent in board:
            before = self._known.get(agent.session.id)
            if before is None or _states(before) != _states(agent):
                await self._print(agent, before, snapshot)
        self._known = {agent.session.id: agent for agent in board}

    async def _print(self, agent: Agent, before: Agent | None, snapshot: Snapshot) -> None:
        if self._as_json or self._form is not None:
            (fields,) = await agent_rows(self._backend, [agent], snapshot.agents)
            if self._form is None:
                print_json(fields | {"previous_state": before.status.state if before else None}, one_line=True)
            else:
                click.echo(template.fill(self._form, fields))
            return
        now = snapshot.now
        row = next(_rows(agent, now, 0))
        about = text.one_line(f"{row.name} {row.short_id} {row.doing}")
        self._printer.line(f"{units.local(now, '%H:%M:%S')}  {row.state:<15} {about}")
