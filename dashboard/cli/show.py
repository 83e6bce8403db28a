"""`codexdash show`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import as_text, complete_session, json_option, settings_options
from dashboard.cli.output import print_json_with_list
from dashboard.cli.with_backend import with_backend
from dashboard.model.items import Body

if TYPE_CHECKING:
    from dashboard.reports.timeline import Entry

#: A transcript's long texts are read this many at a time, so that a huge one is never held whole.
_BODIES_AT_ONCE = 500


@click.command()
@click.argument("session_id", metavar="ID", shell_complete=complete_session)
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@json_option
@settings_options
def show(session_id: str, markdown: bool, as_json: bool) -> None:
    """Print a session's transcript. ID is any unambiguous part of its id, or its name in hcom."""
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
