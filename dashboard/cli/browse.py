"""`codexdash search`, `show` and `stats`."""

from __future__ import annotations

import time
from contextlib import aclosing
from typing import Any

import click

from dashboard import text, units
from dashboard.cli.options import Filters, filter_options, json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.index.fulltext import HIT_END, HIT_START
from dashboard.index.queries import Index
from dashboard.reports import search as search_report
from dashboard.reports.search import Hit
from dashboard.settings import Settings

_TOP_ROWS = 14


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@click.option("--output", "in_output", is_flag=True, help="Also scan tool output in the files, newest first.")
@filter_options
def search(words: tuple[str, ...], in_output: bool, **options: Any) -> None:
    """Find WORDS in prompts, replies, commands, titles and failed hooks' output."""
    filters, typed = Filters(**options), " ".join(words)

    async def report(index: Index, settings: Settings) -> None:
        scope, printer = await filters.scope(index), Printer(settings)
        hits: list[Hit] = []

        def found(more: list[Hit]) -> None:
            hits.extend(more)
            for hit in () if filters.as_json else more:
                _print_hit(hit, printer)

        found(await search_report.indexed(index, typed, scope))
        most = scope.limit and len(hits) + scope.limit
        if in_output:
            async with aclosing(search_report.in_output(index, typed, scope)) as batches:
                async for batch in batches:
                    found(batch[: most and most - len(hits)])
                    if most and len(hits) >= most:
                        break
        if filters.as_json:
            print_json([hit.as_json() for hit in hits])
        elif not hits:
            printer.line("No match." if in_output else "No match. --output also scans what tools printed.")

    with_index(report)


def _print_hit(hit: Hit, printer: Printer) -> None:
    place = (
        f"{units.local(hit.item.at, '%Y-%m-%d %H:%M')}  {hit.session.short_id}  {hit.session.project}  {hit.kind:<7}"
    )
    pieces = text.one_line(hit.marked).replace(HIT_END, HIT_START).split(HIT_START)
    snippet = "".join(printer.style(piece, "yellow", bold=True) if n % 2 else piece for n, piece in enumerate(pieces))
    printer.raw(f"{printer.style(text.safe(place), dim=True)}  {snippet}")


@click.command()
@click.argument("session_id", metavar="ID")
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@json_option
@settings_options
def show(session_id: str, markdown: bool, as_json: bool) -> None:
    """Print a session's transcript. ID is any unambiguous part of its id."""
    from dashboard.live.prober import glance
    from dashboard.reports import export, sessions, timeline

    if markdown and as_json:
        raise click.UsageError("--markdown and --json are two different outputs; choose one.")

    async def report(index: Index, settings: Settings) -> None:
        session = await index.find_session(session_id.encode(errors="replace").decode())
        seen = await glance(index, settings, time.time())
        entries = export.with_bodies(index, await timeline.load(index, session, seen.moment))
        if as_json:
            items = [export.as_json(entry, body) async for entry, body in entries]
            print_json({"session": sessions.as_json(session, seen.observer.identity(session)), "items": items})
            return
        header, render = (export.markdown_header, export.markdown) if markdown else (export.plain_header, export.plain)
        click.echo(header(session))
        async for entry, body in entries:
            click.echo(render(entry, body))

    with_index(report)


@click.command()
@filter_options
def stats(**options: Any) -> None:
    """Sessions, turns and tokens by day, project and model, and a tally of tool calls."""
    from dashboard.reports import stats as stats_report

    filters = Filters(**options)

    async def report(index: Index, settings: Settings) -> None:
        totals = await stats_report.load(index, (await filters.scope(index))._replace(only_main=False))
        if filters.as_json:
            print_json(totals.as_json())
            return
        printer, most = Printer(settings), None if filters.everything else _TOP_ROWS
        printer.line(totals.headline, bold=True)
        for what, shares in totals.by.items() if totals.sessions else ():
            rows = [
                (name, len(share.sessions), share.turns, units.count(share.tokens)) for name, share in shares.items()
            ]
            printer.line()
            printer.table(
                (what, ">sessions", ">turns", ">tokens"), rows[-most:] if most and what == "day" else rows[:most], ""
            )
        printer.line()
        printer.table(("tool", ">calls", ">in scripts"), totals.tools[:most], "No tool calls.")

    with_index(report)
