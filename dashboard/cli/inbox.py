"""`codexdash inbox`."""

from __future__ import annotations

from typing import Any

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json, with_harness
from dashboard.cli.with_backend import with_backend
from dashboard.model.news import News


@click.command()
@click.option("--mark-seen", is_flag=True, help="Mark it all as seen, or with --session or --project only that part.")
@filter_options
def inbox(mark_seen: bool, **options: Any) -> None:
    """What happened since you last saw each session."""
    filters = Filters(**options)
    if mark_seen and (filters.since or filters.until):
        raise click.UsageError("A mark covers all of a session up to now, so --mark-seen takes no times.")

    async def report(backend: Backend) -> None:
        scope = structs.replace(await filters.scope(backend), only_main=False)
        if mark_seen:
            rows = await backend.mark_seen(scope)
        else:
            rows = filters.latest(await backend.inbox(scope, with_replies=True))
        if filters.as_json:
            print_json([public_json.news(row) for row in reversed(rows)])
        elif mark_seen:
            click.echo(f"Marked {units.plural(len(rows), 'thing')} as seen.")
        else:
            headings = ("time", "session", "project", "kind", "text")
            table = with_harness(headings, ((row.session, _cells(row)) for row in reversed(rows)))
            Printer(backend.settings).table(*table, "Nothing new.", ("harness", "session", "time", "project"))

    with_backend(report)


def _cells(row: News) -> tuple[str, ...]:
    words = text.without_markdown(row.text) if row.kind == "finished" else row.text
    return units.local(row.at), row.session.short_id, row.session.name, row.kind, words
