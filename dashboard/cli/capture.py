"""`codexdash capture`."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dashboard import text, units
from dashboard.capture import command, install
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.errors import UserError
from dashboard.index.queries import Index, Scope
from dashboard.reports import hook_setup
from dashboard.reports.hook_setup import Configured
from dashboard.reports.sessions import parse_time
from dashboard.settings import Settings

_TRUST_WARNING = (
    "Codex silently skips a changed hook until you trust it again, and that includes hooks that guard commands.\n"
    "After this change, start Codex and trust them in /hooks."
)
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


def _confirm(question: str) -> None:
    try:
        agreed = click.confirm(question)
    except click.Abort:
        agreed = False
    if not agreed:
        raise UserError("Nothing was changed. --yes skips the question.")


def _change(project: str | None, *, wrapped: bool, ask: bool) -> None:
    settings = current_settings()
    printer = Printer(settings)
    folders = [hook_setup.project_folder(Path(project).absolute(), settings)] if project else settings.codex_homes
    paths = [folder / "hooks.json" for folder in folders]
    plans = [install.plan(path, settings, wrapped=wrapped) for path in paths if path.exists()]
    if not plans:
        printer.line(f"There is no {' or '.join(map(str, paths))}, so there is nothing to change.")
        return
    for planned in plans:
        printer.line(str(planned.path), bold=True)
        for change in planned.changes:
            printer.line(f"  {change.hook.event}: {command.name_of(change.original)}")
            printer.line(f"    - {change.hook.command}", "red")
            printer.line(f"    + {change.replacement}", "green")
        for hook, reason in planned.skipped if wrapped else ():
            printer.line(f"  {hook.event}: left alone ({reason})", dim=True)
    if not (plans := [planned for planned in plans if planned.changes]):
        printer.line("Nothing to change.")
        return
    printer.line(f"\n{_TRUST_WARNING}", "yellow")
    count = units.plural(sum(len(planned.changes) for planned in plans), "hook")
    if ask:
        _confirm(f"{'Wrap' if wrapped else 'Restore'} {count}?")
    backups = [install.apply(planned, settings) for planned in plans]
    printer.line(f"{'Wrapped' if wrapped else 'Restored'} {count}. Backup: {', '.join(map(str, backups))}")


@capture.command()
@_project
@json_option
@settings_options
def status(project: str | None, as_json: bool) -> None:
    """List the hooks: which are wrapped, which cannot be, and which Codex does not trust."""

    async def report(index: Index, settings: Settings) -> None:
        setup = hook_setup.load(settings, [hook_setup.project_folder(Path(project or ".").absolute(), settings)])
        runs = await index.latest("hook", Scope(limit=20_000), brief=True)
        last_run = {(run.data["event"], run.data.get("command")): run.at for run in reversed(runs)}
        fired = [last_run.get((entry.hook.event, text.clip(entry.original, 1000))) for entry in setup.hooks]
        if as_json:
            print_json([e.as_json() | {"last_run_at": units.iso(at)} for e, at in zip(setup.hooks, fired, strict=True)])
        else:
            rows = (
                (
                    e.hook.event,
                    e.name,
                    _capture_state(e),
                    e.trust,
                    units.local(at) or "never fired" * e.wrapped,
                    text.from_home(str(e.hook.file)),
                )
                for e, at in zip(setup.hooks, fired, strict=True)
            )
            printer = Printer(settings)
            printer.table(
                ("event", "hook", "capture", "trust", "last run", "file"), rows, "Codex has no hooks configured."
            )
            printer.line(f"Records are kept in {settings.capture_dir}", dim=True)
        for warning in setup.warnings():
            click.echo(f"Warning: {text.one_line(warning.message, 2000)}", err=as_json)

    with_index(report)


def _capture_state(entry: Configured) -> str:
    if entry.wrapped:
        return "stale: run `capture on`" if entry.stale else "wrapped"
    return f"cannot wrap: {entry.cannot_wrap}" if entry.cannot_wrap else "not wrapped"


@capture.command()
@click.option("--older-than", default="30d", show_default=True, metavar="TIME", help="An age or a date.")
@_yes
@settings_options
def prune(older_than: str, yes: bool) -> None:
    """Delete the records of sessions in which no hook has run since then."""
    settings = current_settings()
    old = list(install.old_records(settings, parse_time(older_than, time.time())))
    described = f"the records of {units.plural(len(old), 'session')} ({units.size(sum(p.stat().st_size for p in old))})"
    if old and not yes:
        _confirm(f"Delete {described}? They cannot be rebuilt.")
    try:
        for path in old:
            path.unlink()
    except OSError as error:
        raise UserError(f"Cannot delete {error.filename}: {error.strerror}") from error
    click.echo(f"Deleted {described}." if old else "No records are that old.")
