"""`codexdash changes`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Any

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.masking import Masking, redact_option
from dashboard.cli.options import Filters, as_text, filter_options
from dashboard.cli.output import Printer, print_json_list, with_harness
from dashboard.cli.with_backend import with_backend
from dashboard.filters import part_of_folder
from dashboard.model.changes import DURING_COMMAND, UNSEEN_CHANGES, ChangedFile, EditDetail

_PATCHES_AT_ONCE = 100
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.option("--diff", "with_diffs", is_flag=True, help="Also print each edit, with the prompt behind it.")
@click.option("--file", metavar="TEXT", help="Only files whose path contains this, in sub-agents too.")
@click.option("--subagents", is_flag=True, help="Include the edits of sub-agents, with --session too.")
@redact_option
@filter_options
def changes(with_diffs: bool, file: str | None, subagents: bool, redact: bool, **options: Any) -> None:
    """The files that sessions changed, with the lines added and removed."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        scope = await filters.scope(backend)
        if file or subagents:
            scope = structs.replace(scope, only_main=False)
        part_of_path = part_of_folder(as_text(file)) if file else ""
        rows = filters.latest(await backend.changes(scope, part_of_path, with_subagents=subagents))[::-1]
        masking = Masking.if_asked(redact)
        printer = Printer(backend.settings, masking.text)
        if redact and with_diffs:
            async for _, edits in _with_edits(backend, rows):
                masking.learn(edits and [(edit.diff, edit.prompt) for edit in edits])
        if filters.as_json:
            pairs = _with_edits(backend, rows, are_wanted=with_diffs)
            await print_json_list(masking.fields(public_json.changed_file(*pair)) async for pair in pairs)
        elif with_diffs and rows:
            async for row, edits in _with_edits(backend, rows):
                _print_diffs(row, edits or [], printer, masking)
        else:
            headings = ("last edit", "session", "project", "kind", ">edits", ">added", ">removed", "file")
            table = with_harness(headings, ((row.session, _cells(row)) for row in rows))
            printer.table(*table, "No edits.", ("harness", ">edits", "last edit", "project", "kind", "session"))
        if not filters.as_json:
            click.echo(UNSEEN_CHANGES, err=True)
        masking.report()

    with_backend(report)


async def _with_edits(
    backend: Backend, rows: list[ChangedFile], *, are_wanted: bool = True
) -> AsyncIterator[tuple[ChangedFile, list[EditDetail] | None]]:
    for batch in _batches(rows):
        edits = [edit for row in batch for edit in row.edits]
        details = iter(await backend.edit_details(edits) if are_wanted else ())
        for row in batch:
            yield row, list(islice(details, len(row.edits))) if are_wanted else None


def _batches(rows: list[ChangedFile]) -> Iterator[list[ChangedFile]]:
    """The files of one patch stay together, so that it is read once."""
    batch: list[ChangedFile] = []
    patches: set[int] = set()
    for row in rows:
        own = {edit.patch.id for edit in row.edits}
        if batch and (row.session.id != batch[0].session.id or (len(patches) >= _PATCHES_AT_ONCE and own - patches)):
            yield batch
            batch, patches = [], set()
        batch.append(row)
        patches |= own
    if batch:
        yield batch


def _line_counts(row: ChangedFile) -> tuple[str, str]:
    return (f"+{row.added}", f"-{row.removed}") if row.has_line_counts else ("", "")


def _mark(row: ChangedFile) -> str:
    return f" ({DURING_COMMAND})" if row.during_command else ""


def _cells(row: ChangedFile) -> tuple[object, ...]:
    where = (units.local(row.last_at), row.session.short_id, row.session.name)
    return *where, row.kind, len(row.edits), *_line_counts(row), row.short_path + _mark(row)


def _print_diffs(row: ChangedFile, edits: list[EditDetail], printer: Printer, masking: Masking) -> None:
    printer.line(
        text.one_line(" ".join([row.path + _mark(row), row.kind, *_line_counts(row), f"in {row.session.short_id}"])),
        bold=True,
    )
    for edit in edits:
        prompt = masking.text(edit.prompt or "(no prompt)")
        printer.line(text.one_line(f"{units.local(edit.at)} ❯ {prompt}", 200), dim=True)
        for line in text.lines(masking.text(edit.diff)):
            printer.line(line, _DIFF_COLOURS.get(line[:1]))
    printer.line()
