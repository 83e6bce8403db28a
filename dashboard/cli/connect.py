"""`codexdash connect`."""

from __future__ import annotations

from pathlib import Path

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import json_option, settings_options
from dashboard.cli.output import Printer, confirm, print_json
from dashboard.cli.setup_options import check_harness, harness_option, print_edit, yes_option
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.config import Connection

_NO_HOME = "There is no Claude Code home here. Run Claude Code once, or name its home with --claude-home."


@click.group()
def connect() -> None:
    """Answer Claude Code in any terminal, and see its context and limits."""


@connect.command()
@yes_option
@harness_option
@click.option("--file", type=click.Path(path_type=Path), help="Only this settings file, even if git tracks it.")
@settings_options
def on(yes: bool, harness: str | None, file: Path | None) -> None:
    """Add a hook and a status line to your Claude Code settings."""
    _change(harness, file, is_on=True, ask=not yes)


@connect.command()
@yes_option
@harness_option
@settings_options
def off(yes: bool, harness: str | None) -> None:
    """Take them out again."""
    _change(harness, None, is_on=False, ask=not yes)


def _change(harness: str | None, file: Path | None, *, is_on: bool, ask: bool) -> None:
    async def change(backend: Backend) -> None:
        check_harness(harness, backend)
        printer = Printer(backend.settings)
        edits, explanation = await backend.plan_connect(harness, file, is_on=is_on)
        if is_on and not await backend.connections():
            raise UserError(_NO_HOME)
        for edit in edits:
            print_edit(edit, printer)
        if edits and is_on:
            printer.line(f"\n{explanation}")
        if edits and ask:
            confirm("Make these changes?")
        backups = await backend.apply_connect(edits)
        done = "Connected. A running Claude Code takes this up by itself." if is_on else "Disconnected."
        printer.line(done if edits else "Nothing to change.")
        if backups:
            printer.line(f"Backup: {', '.join(map(str, backups))}")
        for each in await backend.connections():
            if each.problem:
                printer.line(f"{each.file}: {each.problem}", "yellow")

    with_backend(change)


@connect.command()
@harness_option
@json_option
@settings_options
def status(harness: str | None, as_json: bool) -> None:
    """Say what is installed in each settings file."""

    async def report(backend: Backend) -> None:
        check_harness(harness, backend)
        found = [each for each in await backend.connections() if harness in (None, each.harness)]
        if as_json:
            print_json(list(map(public_json.connection, found)))
            return
        Printer(backend.settings).table(("file", "hook", "status line", "problem"), map(_cells, found), _NO_HOME)

    with_backend(report)


def _cells(row: Connection) -> tuple[str | None, ...]:
    hook, line = ("on" if is_on else "off" for is_on in (row.has_hook, row.has_status_line))
    return text.from_home(row.file), hook, line, row.problem
