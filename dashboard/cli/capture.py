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
from dashboard.capture import backups, command, install
from dashboard.cli import public_json
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, confirm, print_json
from dashboard.cli.setup_options import check_harness, harness_option, print_edit, yes_option
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.errors import UserError
from dashboard.filters import parse_time
from dashboard.model.scope import Scope
from dashboard.reports.hooks.hook_setup import ConfiguredHook


def _project(function: Callable[..., Any]) -> Callable[..., Any]:
    words = "The project's hooks, not yours. Without DIR, the current project."
    return click.option("--project", is_flag=False, flag_value=".", metavar="[DIR]", help=words)(function)


_file_option = click.option(
    "--file", metavar="PATH", help="Wrap or restore the commands in this one file, even if git tracks it."
)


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
@_file_option
@harness_option
@settings_options
def on(yes: bool, project: str | None, file: str | None, harness: str | None) -> None:
    """Start recording, for each harness that is installed."""
    _change(harness, project, file, is_on=True, ask=not yes)


@capture.command()
@yes_option
@_project
@_file_option
@harness_option
@settings_options
def off(yes: bool, project: str | None, file: str | None, harness: str | None) -> None:
    """Put your files back as they were. What was recorded is kept."""
    _change(harness, project, file, is_on=False, ask=not yes)


def _change(harness: str | None, project: str | None, file: str | None, *, is_on: bool, ask: bool) -> None:
    if project and file:
        raise click.UsageError("--project and --file each say which hooks are meant; choose one.")
    path = Path(os.path.abspath(os.path.expanduser(file))) if file else None
    wanted = install.Wanted(is_on, _project_folder(project) if project else None, path)

    async def change(backend: Backend) -> None:
        check_harness(harness, backend)
        printer = Printer(backend.settings)
        planned = await backend.plan_capture(harness, wanted, working_folders())
        for each in planned.files:
            _print_plan(each, printer, is_on=is_on)
        if is_on and planned.files:
            printer.line(f"\n{install.what_is_kept(backend.settings)}")
        if planned.has_work:
            printer.line("\n".join(["", *planned.warnings]), "yellow")
            if ask:
                confirm("Make these changes?")
        if is_on and planned.files:
            install.prepare_wrapper(backend.settings)
        failures = list(planned.refusals)
        if not is_on and (count := sum(len(each.left_alone) for each in planned.files)):
            failures.append(f"{units.plural(count, 'hook is', 'hooks are')} still wrapped.")
        if planned.has_work:
            kept = ", ".join(map(str, await backend.apply_capture(planned)))
            printer.line(f"Capture is {'on' if is_on else 'off'}." + (f" Backup: {kept}" if kept else ""))
        elif not failures:
            missing = f"There is no {' or '.join(map(str, planned.paths))}, so there is nothing to change."
            printer.line(missing if planned.paths and not planned.files else "Nothing to change.")
        await _name_the_rest(backend, planned, harness, printer, is_on=is_on)
        if failures:
            raise UserError("\n".join(failures))

    with_backend(change)


def _print_plan(file: install.FilePlan, printer: Printer, *, is_on: bool) -> None:
    if file.setting and file.edit:
        print_edit(file.edit, printer)
    elif file.changes or file.left_alone:
        printer.line(str(file.path), bold=True)
    for change in () if file.setting else file.changes:
        printer.line(f"  {change.hook.event}: {command.name_of(change.original)}")
        printer.line(f"    - {change.hook.command}", "red")
        printer.line(f"    + {change.replacement}", "green")
    for hook, reason in file.left_alone:
        name = command.name_of(hook.command or hook.description)
        printer.line(f"  {hook.event}: {name} is left alone ({reason})", dim=True)
    if file.setting and file.changes_script:
        printer.line(f"{file.setting.script} {install.ABOUT_SCRIPT[is_on]}")


async def _name_the_rest(
    backend: Backend, planned: install.CapturePlan, harness: str | None, printer: Printer, *, is_on: bool
) -> None:
    """A project's own file may be left to do."""
    advice = {}
    for hook in (await backend.own_hook_setup(Scope(harness=harness if is_on else None), working_folders())).hooks:
        file = hook.definition.file
        if not is_on and hook.is_captured and not (hook.wrapped and Path(file) in planned.paths):
            flag = f" --file {file}" if hook.wrapped else ""
            advice[flag] = f"Capture is still on for {hook.harness}. `codexdash capture off{flag}` ends that."
        elif is_on and hook.folders and not (hook.is_captured or hook.cannot_wrap or Path(file) in planned.paths):
            advice[file] = f"The hooks in {file} are not captured. `codexdash capture on --file {file}` wraps them."
    for line in advice.values():
        printer.line(line, "yellow")


@capture.command()
@_project
@harness_option
@json_option
@settings_options
def status(project: str | None, harness: str | None, as_json: bool) -> None:
    """List the hooks: which are wrapped, which cannot be, and which never run."""

    async def report(backend: Backend) -> None:
        check_harness(harness, backend)
        folders = [_project_folder(project)] if project else working_folders()
        setup = await backend.own_hook_setup(Scope(harness=harness), folders)
        if project:
            setup.hooks = [hook for hook in setup.hooks if not hook.folders or str(folders[0]) in hook.folders]
        if as_json:
            print_json([public_json.configured_hook(hook) for hook in setup.hooks])
        else:
            _print_hooks(setup.hooks, Printer(backend.settings))
        for warning in setup.warnings():
            click.echo(f"Warning: {text.one_line(warning.message, 2000)}", err=as_json)
        for note in setup.notes():
            click.echo(f"Note: {text.one_line(note, 2000)}", err=as_json)

    with_backend(report)


def _print_hooks(hooks: list[ConfiguredHook], printer: Printer) -> None:
    headings: tuple[str, ...] = ("event", "matcher", "hook", "capture", "trust", "last run", "file")
    rows = [_cells(hook) for hook in hooks]
    if len({hook.harness for hook in hooks}) > 1:
        headings = ("harness", *headings)
        rows = [(hook.harness, *row) for hook, row in zip(hooks, rows, strict=True)]
    printer.table(headings, rows, "No hooks are configured.")


def _cells(hook: ConfiguredHook) -> tuple[object, ...]:
    definition = hook.definition
    last_run = units.local(hook.last_run_at)
    if hook.is_captured and not last_run:
        last_run = "none yet"
    file = text.from_home(definition.file)
    trust = "never runs" if definition.never_runs else definition.trust
    return definition.event, definition.matcher, hook.name, _capture_state(hook), trust, last_run, file


def _capture_state(hook: ConfiguredHook) -> str:
    if hook.cannot_wrap == command.EDITED_BY_HAND:
        return "wrapped, and edited by hand"
    if hook.wrapped:
        return "stale: run `capture on`" if hook.stale else "wrapped"
    return f"cannot wrap: {hook.cannot_wrap}" if hook.cannot_wrap else "on" if hook.is_captured else "off"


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
