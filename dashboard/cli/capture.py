"""`codexdash capture`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.capture import backups, command, install, supervisor
from dashboard.cli import public_json
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, confirm, print_json
from dashboard.cli.setup_options import check_harness, yes_option
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.errors import UserError
from dashboard.filters import parse_time
from dashboard.reports.hook_setup import ConfiguredHook
from dashboard.settings import Settings


def _project(function: Callable[..., Any]) -> Callable[..., Any]:
    words = "The project's hooks, not yours. Without DIR, the current project."
    return click.option("--project", is_flag=False, flag_value=".", metavar="[DIR]", help=words)(function)


def _harness(default: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("--harness", metavar="NAME", help=f"Whose hooks, such as codex. The default is {default}.")


def _project_folder(typed: str) -> Path:
    try:
        return Path(os.path.realpath(os.path.expanduser(typed)))
    except FileNotFoundError as error:
        raise UserError("The current folder has been deleted. Give --project a whole path.") from error


@click.group()
def capture() -> None:
    """Record every run of your own hooks, which the agents' logs leave out."""


@capture.command()
@yes_option
@_project
@_harness("codex")
@settings_options
def on(yes: bool, project: str | None, harness: str | None) -> None:
    """Wrap the command hooks in a harness's files."""
    _change(harness, project, wrapped=True, ask=not yes)


@capture.command()
@yes_option
@_project
@_harness("codex")
@settings_options
def off(yes: bool, project: str | None, harness: str | None) -> None:
    """Restore the original commands. What was recorded is kept."""
    _change(harness, project, wrapped=False, ask=not yes)


def _change(harness: str | None, project: str | None, *, wrapped: bool, ask: bool) -> None:
    async def change(backend: Backend) -> None:
        check_harness(harness, backend)
        printer = Printer(backend.settings)
        planned = await backend.plan_capture(harness, _project_folder(project) if project else None, wrapped=wrapped)
        for file in planned.files:
            _print_plan(file, printer)
        stays_wrapped = 0 if wrapped else planned.left_alone_count
        count = units.plural(planned.change_count, "hook")
        if wrapped and planned.files:
            printer.line(f"\n{_what_is_kept(backend.settings)}")
        if planned.change_count:
            printer.line(f"\n{planned.warning}", "yellow")
            if ask:
                confirm(f"{'Wrap' if wrapped else 'Restore'} {count}?")
        if wrapped and planned.files:
            install.prepare_wrapper(backend.settings)
        if planned.change_count:
            backups = await backend.apply_capture(planned)
            printer.line(f"{'Wrapped' if wrapped else 'Restored'} {count}. Backup: {', '.join(map(str, backups))}")
        elif not planned.files:
            printer.line(f"There is no {' or '.join(map(str, planned.paths))}, so there is nothing to change.")
        elif not stays_wrapped:
            printer.line("Nothing to change.")
        if not wrapped:
            await _name_other_wrapped_files(backend, planned, printer)
        if stays_wrapped:
            raise UserError(f"{units.plural(stays_wrapped, 'hook is', 'hooks are')} still wrapped.")

    with_backend(change)


def _what_is_kept(settings: Settings) -> str:
    kept = f"Records are kept in {settings.capture_dir}, where only you can read them."
    against = supervisor.settings_against_input(str(settings.capture_dir)) if settings.capture_input else settings.file
    if against or not settings.capture_input:
        return f"{kept}\nThey do not hold the hooks' input, because {against} has `capture_input = false`."
    return (
        f"{kept}\nThey hold what each hook prints, and up to {supervisor.KEPT_INPUT_BYTES:,} bytes of its input.\n"
        "That has your prompts and commands, and the output of tools, with the contents of files that were read.\n"
        "To leave the input out, put `capture_input = false` in the settings."
    )


def _print_plan(file: install.FilePlan, printer: Printer) -> None:
    printer.line(str(file.path), bold=True)
    for change in file.changes:
        printer.line(f"  {change.hook.event}: {command.name_of(change.original)}")
        printer.line(f"    - {change.hook.command}", "red")
        printer.line(f"    + {change.replacement}", "green")
    for hook, reason in file.left_alone:
        name = command.name_of(hook.command or hook.description)
        printer.line(f"  {hook.event}: {name} is left alone ({reason})", dim=True)


async def _name_other_wrapped_files(backend: Backend, planned: install.CapturePlan, printer: Printer) -> None:
    """`capture off` covers one harness, and either the user or a project, so it may not have been the last."""
    hooks = (await backend.hook_setup(working_folders())).hooks
    for file, harness in {hook.definition.file: hook.harness for hook in hooks if hook.wrapped}.items():
        if Path(file) not in planned.paths:
            printer.line(f"Capture is still on in {file}, for {harness}. See --harness and --project.", "yellow")


@capture.command()
@_project
@_harness("all of them")
@json_option
@settings_options
def status(project: str | None, harness: str | None, as_json: bool) -> None:
    """List the hooks: which are wrapped, which cannot be, and which never run."""

    async def report(backend: Backend) -> None:
        check_harness(harness, backend)
        folders = [_project_folder(project)] if project else working_folders()
        setup = await backend.hook_setup(folders, harness=harness, with_last_runs=True)
        if as_json:
            print_json([public_json.configured_hook(hook) for hook in setup.hooks])
        else:
            printer = Printer(backend.settings)
            _print_hooks(setup.hooks, printer)
            printer.line(_what_is_kept(backend.settings), dim=True)
        for warning in setup.warnings:
            click.echo(f"Warning: {text.one_line(warning.message, 2000)}", err=as_json)
        for note in setup.notes:
            click.echo(f"Note: {text.one_line(note, 2000)}", err=as_json)

    with_backend(report)


def _print_hooks(hooks: list[ConfiguredHook], printer: Printer) -> None:
    headings: tuple[str, ...] = ("event", "hook", "capture", "trust", "last run", "file")
    rows = [_cells(hook) for hook in hooks]
    if len({hook.harness for hook in hooks}) > 1:
        headings = ("harness", *headings)
        rows = [(hook.harness, *row) for hook, row in zip(hooks, rows, strict=True)]
    printer.table(headings, rows, "No hooks are configured.")


def _cells(hook: ConfiguredHook) -> tuple[object, ...]:
    definition = hook.definition
    last_run = units.local(hook.last_run_at)
    if hook.wrapped and not last_run:
        last_run = "never fired"
    file = text.from_home(definition.file)
    trust = "never runs" if definition.never_runs else definition.trust
    return definition.event, hook.name, _capture_state(hook), trust, last_run, file


def _capture_state(hook: ConfiguredHook) -> str:
    if hook.cannot_wrap == command.EDITED_BY_HAND:
        return "wrapped, and edited by hand"
    if hook.wrapped:
        return "stale: run `capture on`" if hook.stale else "wrapped"
    return f"cannot wrap: {hook.cannot_wrap}" if hook.cannot_wrap else "not wrapped"


@capture.command()
@click.option("--older-than", default="30d", show_default=True, metavar="TIME", help="An age or a date.")
@yes_option
@settings_options
def prune(older_than: str, yes: bool) -> None:
    """Delete older backups, and the records of sessions in which no hook has run since then."""
    settings, before = current_settings(), parse_time(older_than, time.time())
    records, old_backups = install.old_records(settings, before), backups.older_than(settings, before)
    old = records + old_backups
    sessions = {path.stem.removesuffix("-han") for path in records}
    described = f"the records of {units.plural(len(sessions), 'session')}"
    described += f" and {units.plural(len(old_backups), 'backup')}" if old_backups else ""
    described += f" ({units.size(sum(path.stat().st_size for path in old))})"
    if old and not yes:
        confirm(f"Delete {described}? They cannot be rebuilt.")
    try:
        for path in old:
            path.unlink()
    except OSError as error:
        raise UserError(f"Cannot delete {error.filename}: {error.strerror}") from error
    click.echo(f"Deleted {described}." if old else "No records are that old.")
