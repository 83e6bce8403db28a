"""`codexdash stats`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.model.cost import dollars

if TYPE_CHECKING:
    from dashboard.reports.costs.stats import Stats
    from dashboard.reports.costs.tallies import Share

_TOP_ROWS = 14


@click.command()
@filter_options
def stats(**options: Any) -> None:
    """Where the money and the time went, and what was avoidable."""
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
    if not totals.sessions:
        return
    account = totals.account
    times = [f"{name} {units.span(part)}" for name, part in account.time_parts.items() if part]
    costs = [f"{name} {dollars(part)}" for name, part in account.cost_parts.items() if part > 0]
    for heading, parts in (("Time", times), ("By kind", costs)):
        if parts:
            printer.line(f"{heading}: {', '.join(parts)}.")
    if account.avoidable:
        printer.line("\nAvoidable", bold=True)
    for sentence in account.avoidable[:most_rows]:
        printer.line(f"  {text.one_line(sentence)}")
    days = list(totals.by_day.items())
    _print_shares("day", days[-most_rows:] if most_rows else days, printer)
    for group, shares in (("project", totals.projects), ("model", totals.by_model)):
        _print_shares(group, sorted(shares.items(), key=lambda pair: -pair[1].cost.usd)[:most_rows], printer)
    if most_rows and max(map(len, (days, totals.by_project, totals.by_model, account.avoidable))) > most_rows:
        click.echo(f"Each list stops at {most_rows} rows. --all lists every one.", err=True)


def _print_shares(group: str, shares: list[tuple[str, Share]], printer: Printer) -> None:
    rows = [
        (name, share.cost.label, units.span(share.time_ms), share.sessions, share.turns, units.count(share.tokens))
        for name, share in shares
    ]
    printer.line()
    printer.table((group, ">est. cost", ">time", ">sessions", ">turns", ">tokens"), rows, "", (">turns", ">tokens"))
