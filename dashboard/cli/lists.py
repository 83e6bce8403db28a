"""`codexdash sessions`, `escalations` and `compactions`."""

from __future__ import annotations

from typing import Any

import click
from msgspec import structs

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json, with_harness
from dashboard.cli.with_backend import with_backend
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports import history
from dashboard.reports.compactions import CompactionRow, in_words
from dashboard.reports.escalations import DECIDERS, OUTCOMES, EscalationRow


@click.command()
@click.option("--sort", type=click.Choice(history.ORDERS), default="age", help="The order. By default, newest first.")
@filter_options
def sessions(sort: str, **options: Any) -> None:
    """Past and present sessions."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        scope = await filters.scope(backend)
        found = await backend.sessions(scope if sort == "age" else structs.replace(scope, limit=None))
        costs = await backend.costs([session.id for session in found]) if sort == "cost" else {}
        found = filters.latest(history.in_order(found, sort, costs))
        ids = [session.id for session in found]
        costs = costs or await backend.costs(ids)
        if filters.as_json:
            pairs, results = zip(found, await backend.identities(found), strict=True), await backend.results(ids)
            print_json(
                [public_json.listed_session(each, name, costs[each.id], results[each.id]) for each, name in pairs]
            )
            return
        table = with_harness(_SESSION_HEADINGS, ((each, _session_cells(each, costs[each.id])) for each in found))
        drop = ("model", ">prompts", "last turn", "harness", ">tokens", ">commits", ">time", ">est. cost", "project")
        Printer(backend.settings).table(*table, "No sessions. `codexdash doctor` says where it looked.", drop)

    with_backend(report)


_SESSION_HEADINGS = (
    "id", "last active", ">time", "project", "model", ">prompts", ">tokens", ">est. cost", ">commits", "last turn",
    "title",
)  # fmt: skip


def _session_cells(session: Session, cost: Cost) -> tuple[object, ...]:
    role = session.lineage.role
    return (
        session.short_id,
        units.local(session.last_activity_at, "%Y-%m-%d %H:%M"),
        units.span(session.worked_ms) if session.worked_ms else None,
        session.name,
        session.model or session.harness,
        session.counts.prompts,
        units.count(session.total_tokens),
        cost.label,
        session.counts.commits or None,
        session.turn.outcome,
        session.title if role == "main" else f"({role}) {session.title or ''}",
    )


async def _escalations(backend: Backend, scope: Scope) -> list[EscalationRow]:
    live = (await backend.look()).live
    return (await backend.escalation_records(scope)).at(live)


@click.command()
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only requests that ended this way.")
@click.option("--decided-by", type=click.Choice(DECIDERS), help="Only requests that this one decided.")
@filter_options
def escalations(outcome: str | None, decided_by: str | None, **options: Any) -> None:
    """Requests to leave the sandbox, and what became of them."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        scope = await filters.scope(backend)
        found = await _escalations(backend, structs.replace(scope, limit=None) if outcome or decided_by else scope)
        found = [row for row in found if outcome in (None, row.outcome) and decided_by in (None, row.decided_by)]
        oldest_first = filters.latest(found)[::-1]
        if filters.as_json:
            print_json([public_json.escalation(row) for row in oldest_first])
            return
        printer = Printer(backend.settings)
        headings = ("time", "session", "project", "outcome", "by", ">wait", ">exit", "request")
        table = with_harness(headings, ((row.session, _escalation_cells(row)) for row in oldest_first))
        printer.table(*table, "No escalations.", (">exit", ">wait", "harness", "session", "by", "time", "project"))
        if unsandboxed := await backend.unsandboxed_sessions(scope):
            count = units.plural(len(unsandboxed), "session")
            printer.line(f"⚠ {count} ran with no sandbox, and never had to ask.", "yellow")

    with_backend(report)


def _escalation_cells(row: EscalationRow) -> tuple[object, ...]:
    where = (units.local(row.item.at), row.session.short_id, row.session.name)
    request = row.item.text if row.item.detail.requested else f"(unasked) {row.item.text}"
    return *where, row.outcome, row.decided_by, units.duration(row.wait_ms), row.item.exit_code, request


@click.command()
@filter_options
def compactions(**options: Any) -> None:
    """When a context was compacted, and how much it dropped."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        oldest_first = filters.latest(await backend.compactions(await filters.scope(backend)))[::-1]
        if filters.as_json:
            print_json([public_json.compaction(row) for row in oldest_first])
            return
        headings = ("time", "session", "project", "trigger", ">before", ">after", "kept", "dropped")
        table = with_harness(headings, ((row.session, _compaction_cells(row)) for row in oldest_first))
        drop = ("kept", "harness", "trigger", "session", "time", "dropped")
        Printer(backend.settings).table(*table, "No compactions.", drop)

    with_backend(report)


def _compaction_cells(row: CompactionRow) -> tuple[object, ...]:
    detail = row.item.detail
    where = (units.local(row.item.at), row.session.short_id, row.session.name)
    sizes = (units.count(detail.tokens_before), units.count(detail.tokens_after))
    return *where, detail.trigger, *sizes, in_words(detail.kept), in_words(detail.dropped)
