"""`codexdash capture`."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.capture import command, install
from dashboard.cli import public_json
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, confirm, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.filters import parse_time
from dashboard.reports.hook_setup import ConfiguredHook

_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def _project(function: Callable[..., Any]) -> Callable[..., Any]:
    words = "The project's .codex/hooks.json, not yours. Without DIR, the current project."
    return click.option("--project", is_flag=False, flag_value=".", metavar="[DIR]", help=words)(function)


@click.group()
def capture() -> None:
    """Record the runs of Codex's own hooks, which it keeps no trace of."""


@capture.command()
@_yes
@_project
@settings_options
def on(yes: bool, project: str | None) -> None:
    """Wrap the command hooks in hooks.json."""
    _change(project, wrapped=True, ask=not yes)


@capture.command()
@_yes
@_project
@settings_options
def off(yes: bool, project: str | None) -> None:
    """Restore the original commands. What was recorded is kept."""
    _change(project, wrapped=False, ask=not yes)


def _change(project: str | None, *, wrapped: bool, ask: bool) -> None:
    async def change(backend: Backend) -> None:
        printer = Printer(backend.settings)
        planned = await backend.plan_capture(Path(project).absolute() if project else None, wrapped=wrapped)
        if not planned.files:
            printer.line(f"There is no {' or '.join(map(str, planned.paths))}, so there is nothing to change.")
            return
        for file in planned.files:
            _print_plan(file, printer, with_left_alone=wrapped)
        if not planned.change_count:
            printer.line("Nothing to change.")
            return
        printer.line(f"\n{planned.warning}", "yellow")
        count = units.plural(planned.change_count, "hook")
        if ask:
            confirm(f"{'Wrap' if wrapped else 'Restore'} {count}?")
        backups = await backend.apply_capture(planned)
        printer.line(f"{'Wrapped' if wrapped else 'Restored'} {count}. Backup: {', '.join(map(str, backups))}")

    with_backend(change)


def _print_plan(file: install.FilePlan, printer: Printer, *, with_left_alone: bool) -> None:
    printer.line(str(file.path), bold=True)
    for change in file.changes:
        printer.line(f"  {change.hook.event}: {command.name_of(change.original)}")
        printer.line(f"    - {change.hook.command}", "red")
        printer.line(f"    + {change.replacement}", "green")
    if with_left_alone:
        for hook, reason in file.left_alone:
            printer.line(f"  {hook.event}: left alone ({reason})", dim=True)


@capture.command()
@_project
@json_option
@settings_options
def status(project: str | None, as_json: bool) -> None:
    """List the hooks: which are wrapped, which cannot be, and which Codex does not trust."""

    async def report(backend: Backend) -> None:
        setup = await backend.hook_setup([Path(project or ".").absolute()], with_last_runs=True)
        if as_json:
            print_json([public_json.configured_hook(hook) for hook in setup.hooks])
        else:
            printer = Printer(backend.settings)
            headings = ("event", "hook", "capture", "trust", "last run", "file")
            printer.table(headings, map(_cells, setup.hooks), "No hooks are configured.")
            printer.line(f"Records are kept in {backend.settings.capture_dir}", dim=True)
        for warning in setup.warnings:
            click.echo(f"Warning: {text.one_line(warning.message, 2000)}", err=as_json)

    with_backend(report)


def _cells(hook: ConfiguredHook) -> tuple[object, ...]:
    definition = hook.definition
    last_run = units.local(hook.last_run_at)
    if hook.wrapped and not last_run:
        last_run = "never fired"
    file = text.from_home(definition.file)
    return definition.event, hook.name, _capture_state(hook), definition.trust, last_run, file


def _capture_state(hook: ConfiguredHook) -> str:
    if hook.wrapped:
        return "stale: run `capture on`" if hook.stale else "wrapped"
    return f"cannot wrap: {hook.cannot_wrap}" if hook.cannot_wrap else "not wrapped"


@capture.command()
@click.option("--older-than", default="30d", show_default=True, metavar="TIME", help="An age or a date.")
@_yes
@settings_options
def prune(older_than: str, yes: bool) -> None:
    """Delete the records of sessions in which no hook has run since then."""
    settings = current_settings()
    old = install.old_records(settings, parse_time(older_than, time.time()))
    size = units.size(sum(path.stat().st_size for path in old))
    described = f"the records of {units.plural(len(old), 'session')} ({size})"
    if old and not yes:
        confirm(f"Delete {described}? They cannot be rebuilt.")
    try:
        for path in old:
            path.unlink()
    except OSError as error:
        raise UserError(f"Cannot delete {error.filename}: {error.strerror}") from error
    click.echo(f"Deleted {described}." if old else "No records are that old.")
