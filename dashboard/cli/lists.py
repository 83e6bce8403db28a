"""`codexdash sessions`, `escalations`, `compactions` and `rules`."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

import click

from dashboard import text, units
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.index.queries import Index, Scope
from dashboard.live.observer import Observer
from dashboard.live.prober import glance
from dashboard.reports import compaction_detail
from dashboard.reports import compactions as compaction_report
from dashboard.reports import escalations as ledger
from dashboard.reports import rules as rule_report
from dashboard.reports import sessions as session_report
from dashboard.settings import Settings


@click.command()
@filter_options
def sessions(**options: Any) -> None:
    """Past and present sessions, newest first."""
    filters = Filters(**options)

    async def report(index: Index, settings: Settings) -> None:
        found, now = await index.sessions(await filters.scope(index)), time.time()
        if filters.as_json:
            observer = Observer(settings)
            await observer.read_hcom()
            print_json([session_report.as_json(session, observer.identity(session)) for session in found])
            return
        rows = (
            (s.short_id, units.age(now - (s.last_activity_at or now)), s.project, s.model or s.harness, s.prompts,
             units.count(s.total_tokens), s.last_turn, s.title if s.role == "main" else f"({s.role}) {s.title or ''}")
            for s in found
        )  # fmt: skip
        headings = ("id", ">age", "project", "model", ">prompts", ">tokens", "last turn", "title")
        Printer(settings).table(headings, rows, "No sessions. `codexdash doctor` says where it looked.")

    with_index(report)


async def _ledger(index: Index, settings: Settings, scope: Scope) -> list[ledger.Escalation]:
    moment = (await glance(index, settings, time.time())).moment
    return (await ledger.fetch(index, scope)).at(moment)


@click.command()
@click.option("--outcome", type=click.Choice(ledger.OUTCOMES), help="Only requests that ended this way.")
@click.option("--decided-by", type=click.Choice(ledger.DECIDERS), help="Only requests that this one decided.")
@filter_options
def escalations(outcome: str | None, decided_by: str | None, **options: Any) -> None:
    """Requests to leave the sandbox, and what became of them."""
    filters = Filters(**options)

    async def report(index: Index, settings: Settings) -> None:
        scope = await filters.scope(index)
        found = await _ledger(index, settings, scope._replace(limit=None) if outcome or decided_by else scope)
        found = [row for row in found if outcome in (None, row.outcome) and decided_by in (None, row.decided_by)]
        found = found[: scope.limit][::-1]
        if filters.as_json:
            print_json([row.as_json() for row in found])
            return
        rows = (
            (units.local(r.item.at), r.session.short_id, r.session.project, r.outcome, r.decided_by,
             units.duration(r.wait_ms), r.item.exit_code, r.item.text)
            for r in found
        )  # fmt: skip
        printer = Printer(settings)
        printer.table(
            ("time", "session", "project", "outcome", "by", ">wait", ">exit", "request"), rows, "No escalations."
        )
        if unsandboxed := sum(session.unsandboxed for session in await index.sessions(scope._replace(limit=None))):
            printer.line(
                f"⚠ {units.plural(unsandboxed, 'session')} ran with no sandbox, and never had to ask.", "yellow"
            )

    with_index(report)


@click.command()
@filter_options
def compactions(**options: Any) -> None:
    """When a context was compacted, and how much it dropped."""
    filters = Filters(**options)

    async def report(index: Index, settings: Settings) -> None:
        found = (await compaction_report.fetch(index, await filters.scope(index)))[::-1]
        await compaction_detail.complete(index, found)
        if filters.as_json:
            print_json([row.as_json() for row in found])
            return
        rows = (
            (units.local(r.item.at), r.session.short_id, r.session.project, r.item.data["trigger"],
             units.count(r.item.data["tokens_before"]), units.count(r.item.data["tokens_after"]),
             *(compaction_report.tally(r.item.data.get(fate)) for fate in ("kept", "dropped")))
            for r in found
        )  # fmt: skip
        headings = ("time", "session", "project", "trigger", ">before", ">after", "kept", "dropped")
        Printer(settings).table(headings, rows, "No compactions.")

    with_index(report)


@click.command()
@filter_options
def rules(**options: Any) -> None:
    """Codex's rules, what each has matched, and which open too much."""
    filters = Filters(**options)

    async def report(index: Index, settings: Settings) -> None:
        scope = (await filters.scope(index))._replace(limit=None, only_main=False)
        found, printer = (
            await rule_report.load(index, settings, await _ledger(index, settings, scope)),
            Printer(settings),
        )
        for error in found.errors:
            click.echo(f"codexdash: {text.one_line(error)}", err=True)
        if filters.as_json:
            print_json([use.as_json() for use in found.uses])
            return
        rows = (
            (f"{Path(use.rule.file).name}:{use.rule.line}", use.rule.decision, len(use.matches),
             use.saved_in and use.saved_in.short_id, json.dumps(use.rule.pattern, ensure_ascii=False))
            for use in found.uses
        )  # fmt: skip
        printer.table(("file", "decision", ">matches", "saved in", "pattern"), rows, "No rules in rules/*.rules.")
        for use in found.uses:
            for warning in use.warnings:
                printer.line(f"⚠ {Path(use.rule.file).name}:{use.rule.line} opens too much: {warning}", "yellow")
        if found.suggestions:
            printer.line("\nApproved again and again:", bold=True)
        for suggestion in found.suggestions:
            printer.line(f"{suggestion.line}  # {len(suggestion.approvals)} times")

    with_index(report)
