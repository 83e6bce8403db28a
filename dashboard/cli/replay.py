"""`codexdash replay`."""

from __future__ import annotations

import sys
from typing import Any

import click

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json, running
from dashboard.cli.options import Filters, as_text, filter_options
from dashboard.cli.output import Printer, print_json, with_harness
from dashboard.cli.setup_options import yes_option
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.model.replay import Replayed, summary


@click.command()
@click.argument("name", metavar="HOOK")
@yes_option
@filter_options
def replay(name: str, yes: bool, **options: Any) -> None:
    """Try a guard on past calls, and list first those on which it would have decided otherwise."""
    filters, exit_code = Filters(**options), 0

    async def run(backend: Backend) -> None:
        nonlocal exit_code
        trying = await backend.plan_replay(as_text(name), await filters.scope(backend), working_folders())
        plan = trying.plan
        running.say(plan.in_words)
        running.describe(plan.commands, plan.facts, plan.cautions)
        running.ask(needs_person=plan.needs_person, yes=yes)
        bar: Any = click.progressbar(length=plan.runs, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty())
        with bar:
            exit_code = await running.until_signalled(trying.run(lambda: bar.update(1)))
        rows = trying.rows
        if filters.as_json:
            print_json(list(map(public_json.replayed, rows)))
        else:
            headings = ("time", "session", "was", "outcome", "differs", "call", "says")
            table = with_harness(headings, ((row.session, _cells(row)) for row in filters.latest(rows)))
            Printer(backend.settings).table(*table, "No call was tried.", ("harness", "session", "time", "says"))
        running.say(summary(plan.name, rows, plan.calls))

    with_backend(run)
    sys.exit(exit_code)


def _cells(row: Replayed) -> tuple[str | None, ...]:
    where = units.local(row.call.at), row.session.short_id
    return *where, row.was, row.outcome, "yes" if row.differs else "", row.call.text, row.reason or row.decision
