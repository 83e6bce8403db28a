"""`codexdash show`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import click

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import as_text, complete_session, json_option, settings_options
from dashboard.cli.output import print_json_with_list, print_problem
from dashboard.cli.with_backend import with_backend
from dashboard.model.session import Session

if TYPE_CHECKING:
    from dashboard.reports.export import Mask
    from dashboard.reports.timeline import Entry, Timeline


@click.command()
@click.argument("session_id", metavar="ID", shell_complete=complete_session)
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@click.option("--redact", is_flag=True, help="Mask keys, tokens and passwords. Some may be missed.")
@click.option("--conversation", is_flag=True, help="Print only the prompts and the replies.")
@json_option
@settings_options
def show(session_id: str, markdown: bool, redact: bool, conversation: bool, as_json: bool) -> None:
    """Print a session's transcript. ID is any unambiguous part of its id, or its name in hcom."""
    from dashboard.reports import export, sharing

    if markdown and as_json:
        raise click.UsageError("--markdown and --json are two different outputs; choose one.")

    async def report(backend: Backend) -> None:
        session = await backend.find_session(as_text(session_id))
        timeline = await backend.timeline(session, (await backend.look()).live)
        entries = sharing.conversation(timeline.entries) if conversation else timeline.entries
        redactor = await sharing.redactor_for(backend.bodies, timeline, backend.settings.cache_dir) if redact else None
        mask = redactor.mask if redactor else export.unmasked
        if as_json:
            await _print_json(backend, session, entries, mask)
        else:
            async for block in _blocks(backend, session, entries, mask, markdown=markdown):
                click.echo(block)
        if redactor:
            _report_masks(redactor.masks)
        elif markdown and await _holds_secret(backend, timeline, entries):
            print_problem("This export seems to hold a secret. Add --redact to mask it.")

    with_backend(report)


async def _blocks(
    backend: Backend, session: Session, entries: list[Entry], mask: Mask, *, markdown: bool
) -> AsyncIterator[str]:
    from dashboard.reports import export, sharing

    yield export.markdown_header(session, mask) if markdown else export.plain_header(session, mask)
    async for batch in sharing.batches(backend.bodies, entries):
        for entry, body in batch:
            yield export.markdown(entry, body, mask) if markdown else export.plain(entry, body, mask)


async def _print_json(backend: Backend, session: Session, entries: list[Entry], mask: Mask) -> None:
    from dashboard.cli import public_items
    from dashboard.reports import sharing

    (identity,) = await backend.identities([session])
    items = (
        _with_masks(public_items.entry(entry, body), mask)
        async for batch in sharing.batches(backend.bodies, entries)
        for entry, body in batch
    )
    await print_json_with_list({"session": _with_masks(public_json.session(session, identity), mask)}, "items", items)


def _with_masks(value: Any, mask: Mask) -> Any:
    """Every text is masked, so that a field that is added later cannot be forgotten."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: _with_masks(inner, mask) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_masks(inner, mask) for inner in value]
    return value


def _report_masks(masks: int) -> None:
    from dashboard.redaction.redactor import counted

    print_problem(f"Masked {counted(masks)}. Masking is not a guarantee, so read this before you share it.")


async def _holds_secret(backend: Backend, timeline: Timeline, entries: list[Entry]) -> bool:
    """Whether `--redact` would have masked anything. It is asked afterwards, so that the export need not wait."""
    from dashboard.reports import sharing

    redactor = await sharing.redactor_for(backend.bodies, timeline, backend.settings.cache_dir)
    if redactor.has_found_any:
        async for _ in _blocks(backend, timeline.session, entries, redactor.mask, markdown=False):
            if redactor.masks:
                return True
    return False
