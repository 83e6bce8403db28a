"""`codexdash search`, `show` and `stats`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import search_terms, text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, as_text, filter_options, json_option, settings_options
from dashboard.cli.output import Printer, print_json, print_json_with_list
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.filters import Filter
from dashboard.model.items import Body
from dashboard.model.scope import Scope

if TYPE_CHECKING:
    from dashboard.reports.search import Hit
    from dashboard.reports.stats import Share, Stats
    from dashboard.reports.timeline import Entry

_TOP_ROWS = 14
#: A transcript's long texts are read this many at a time, so that a huge one is never held whole.
_BODIES_AT_ONCE = 500


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@click.option("--output", "in_output", is_flag=True, help="Also scan tool output in the files, newest first.")
@filter_options
def search(words: tuple[str, ...], in_output: bool, **options: Any) -> None:
    """Find WORDS in prompts, replies, commands, titles and failed hooks' output.

    WORDS may include the filters of the screens, such as project:NAME, since:7d and has:errors.
    """
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        typed = Filter(as_text(" ".join(words)), backend.clock())
        if typed.note:
            click.echo(text.one_line(typed.note), err=True)
        if not typed.words and "".join(words).strip():
            raise UserError("There are only filters here, and no words to find. To find one as text, put it in quotes.")
        scope, printer = await backend.narrowed(await filters.scope(backend), typed), Printer(backend.settings)
        hits = []
        async for hit in _hits(backend, typed.words, scope, filters, in_output=in_output):
            hits.append(hit)
            if not filters.as_json:
                _print_hit(hit, printer)
        if filters.as_json:
            print_json([public_json.hit(hit) for hit in hits])
        elif not hits:
            printer.line("No match." if in_output else "No match. --output also scans what tools printed.")

    with_backend(report)


async def _hits(backend: Backend, words: str, scope: Scope, filters: Filters, *, in_output: bool) -> AsyncIterator[Hit]:
    """The limit on rows applies to the hits in the index, and again to those in tool output."""
    for hit in filters.latest(await backend.search(words, scope)):
        yield hit
    if not in_output:
        return
    found: list[Hit] = []
    for file_id in await backend.transcript_files(scope):
        already_given = len(found)
        found += await backend.search_output(file_id, words, scope)
        shown = filters.latest(found)
        for hit in shown[already_given:]:
            yield hit
        if len(shown) < len(found):
            return


def _print_hit(hit: Hit, printer: Printer) -> None:
    when = units.local(hit.item.at, "%Y-%m-%d %H:%M")
    place = text.safe(f"{when}  {hit.session.short_id}  {hit.session.project}  {hit.kind:<7}")
    pieces = search_terms.pieces(text.one_line(hit.marked))
    snippet = "".join(printer.style(words, "yellow", bold=True) if is_hit else words for words, is_hit in pieces)
    printer.raw(f"{printer.style(place, dim=True)}  {snippet}")


@click.command()
@click.argument("session_id", metavar="ID")
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@json_option
@settings_options
def show(session_id: str, markdown: bool, as_json: bool) -> None:
    """Print a session's transcript. ID is any unambiguous part of its id."""
    from dashboard.cli import public_items
    from dashboard.reports import export

    if markdown and as_json:
        raise click.UsageError("--markdown and --json are two different outputs; choose one.")

    async def report(backend: Backend) -> None:
        session = await backend.find_session(as_text(session_id))
        timeline = await backend.timeline(session, (await backend.look()).live)
        entries = _with_bodies(backend, timeline.entries)
        if as_json:
            (identity,) = await backend.identities([session])
            items = (public_items.entry(entry, body) async for entry, body in entries)
            await print_json_with_list({"session": public_json.session(session, identity)}, "items", items)
            return
        click.echo(export.markdown_header(session) if markdown else export.plain_header(session))
        async for entry, body in entries:
            click.echo(export.markdown(entry, body) if markdown else export.plain(entry, body))

    with_backend(report)


async def _with_bodies(backend: Backend, entries: list[Entry]) -> AsyncIterator[tuple[Entry, Body]]:
    from dashboard.reports import export

    for start in range(0, len(entries), _BODIES_AT_ONCE):
        some = entries[start : start + _BODIES_AT_ONCE]
        bodies = await backend.bodies([entry.item for entry in some])
        for entry in some:
            yield entry, export.without_repeats(entry, bodies[entry.item.id])


@click.command()
@filter_options
def stats(**options: Any) -> None:
    """Sessions, turns and tokens by day, project and model, and a tally of tool calls."""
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
    if totals.sessions:
        days = list(totals.by_day.items())
        _print_shares("day", days[-most_rows:] if most_rows else days, printer)
        _print_shares("project", list(totals.by_project.items())[:most_rows], printer)
        _print_shares("model", list(totals.by_model.items())[:most_rows], printer)
    printer.line()
    printer.table(("tool", ">calls", ">in scripts"), totals.tools[:most_rows], "No tool calls.")
    if most_rows and max(map(len, (totals.by_day, totals.by_project, totals.by_model, totals.tools))) > most_rows:
        click.echo(f"Each table stops at {most_rows} rows. --all lists every one.", err=True)


def _print_shares(group: str, shares: list[tuple[str, Share]], printer: Printer) -> None:
    rows = [(name, len(share.sessions), share.turns, units.count(share.tokens)) for name, share in shares]
    printer.line()
    printer.table((group, ">sessions", ">turns", ">tokens"), rows, "")
