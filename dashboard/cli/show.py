"""`codexdash show`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.masking import Masking
from dashboard.cli.options import as_text, complete_session, json_option, settings_options
from dashboard.cli.output import print_json_with_list
from dashboard.cli.with_backend import with_backend
from dashboard.model.session import Session

if TYPE_CHECKING:
    from dashboard.reports.transcripts.export import Mask
    from dashboard.reports.transcripts.timeline import Entry


@click.command()
@click.argument("session_id", metavar="ID", shell_complete=complete_session)
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@click.option(
    "--redact/--no-redact", default=None, help="Mask keys, tokens and passwords. That is the default for --markdown."
)
@click.option("--conversation", is_flag=True, help="Print only the prompts and the replies.")
@json_option
@settings_options
def show(session_id: str, markdown: bool, redact: bool | None, conversation: bool, as_json: bool) -> None:
    """Print a session's transcript. ID is any unambiguous part of its id, or its name in hcom."""
    from dashboard.reports.transcripts import sharing

    if markdown and as_json:
        raise click.UsageError("--markdown and --json are two different outputs; choose one.")

    async def report(backend: Backend) -> None:
        session = await backend.find_session(as_text(session_id))
        timeline = await backend.timeline(session, (await backend.look()).live)
        entries = sharing.conversation(timeline.entries) if conversation else timeline.entries
        is_masked = (markdown and backend.settings.redact) if redact is None else redact
        masking = Masking(await sharing.redactor_for(backend.bodies, timeline) if is_masked else None)
        if as_json:
            await _print_json(backend, session, entries, masking)
        else:
            async for block in _blocks(backend, session, entries, masking.text, markdown=markdown):
                click.echo(block)
        masking.report()

    with_backend(report)


async def _blocks(
    backend: Backend, session: Session, entries: list[Entry], mask: Mask, *, markdown: bool
) -> AsyncIterator[str]:
    from dashboard.reports.transcripts import export, sharing

    yield export.markdown_header(session, mask) if markdown else export.plain_header(session, mask)
    async for batch in sharing.batches(backend.bodies, entries):
        for entry, body in batch:
            yield export.markdown(entry, body, mask) if markdown else export.plain(entry, body, mask)


async def _print_json(backend: Backend, session: Session, entries: list[Entry], masking: Masking) -> None:
    from dashboard.cli import public_items
    from dashboard.reports.transcripts import sharing

    (identity,) = await backend.identities([session])
    items = (
        masking.fields(public_items.entry(entry, body))
        async for batch in sharing.batches(backend.bodies, entries)
        for entry, body in batch
    )
    await print_json_with_list({"session": masking.fields(public_json.session(session, identity))}, "items", items)
