"""`codexdash stats`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend

if TYPE_CHECKING:
    from dashboard.reports.stats import Share, Stats

_TOP_ROWS = 14


@click.command()
@filter_options
def stats(**options: Any) -> None:
    """Sessions, turns, tokens and cost by day, project and model, and tool calls."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        totals = await backend.stats(structs.replace(await filters.scope(backend), only_main=False))
        if filters.as_json:
            print_json(public_json.stats(totals))
        else:
            _print_stats(totals, Printer(backend.settings), None if filters.everything else _TOP_ROWS)

    with_backend(report)


def _print_stats(totals: Stats, printer: Printer, most_rows: int | None) -> None:
    printer.line(totals.headline, bold=True)
    for note in totals.cost_notes:
        printer.line(note)
    if totals.sessions:
        days = list(totals.by_day.items())
        _print_shares("day", days[-most_rows:] if most_rows else days, printer)
        _print_shares("project", list(totals.projects.items())[:most_rows], printer)
        _print_shares("model", list(totals.by_model.items())[:most_rows], printer)
    printer.line()
    tools = [(row.tool, row.calls, row.in_scripts) for row in totals.tools[:most_rows]]
    printer.table(("tool", ">calls", ">in scripts"), tools, "No tool calls.")
    if most_rows and max(map(len, (totals.by_day, totals.by_project, totals.by_model, totals.tools))) > most_rows:
        click.echo(f"Each table stops at {most_rows} rows. --all lists every one.", err=True)


def _print_shares(group: str, shares: list[tuple[str, Share]], printer: Printer) -> None:
    rows = [(name, share.sessions, share.turns, units.count(share.tokens), share.cost.label) for name, share in shares]
    printer.line()
    printer.table((group, ">sessions", ">turns", ">tokens", ">est. cost"), rows, "")
