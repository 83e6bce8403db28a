"""`codexdash archive` and `forget`."""

from __future__ import annotations

import shlex
import shutil
import sys

import click

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import as_text, complete_session, json_option, settings_options
from dashboard.cli.output import Printer, confirm, print_json
from dashboard.cli.setup_options import yes_option
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.keeping import ArchiveStatus
from dashboard.model.session import Session
from dashboard.reports import naming

_LISTED_FILES = 20
session_argument = click.argument("name", metavar="SESSION", shell_complete=complete_session)


@click.group()
def archive() -> None:
    """Keep Claude Code's sessions after it deletes them."""


@archive.command()
@yes_option
@settings_options
def on(yes: bool) -> None:
    """Copy every session now, and keep the copies current."""

    async def change(backend: Backend) -> None:
        printer = Printer(backend.settings)
        printer.line(f"The archive is {text.from_home(str(backend.settings.archive_dir))}.")
        printer.line(backend.archive_explanation())
        if not yes and not backend.is_archive_on():
            confirm("Turn it on?")
        await backend.switch_archive(is_on=True)
        program = shutil.which("codexdash")
        command = shlex.join([program] if program else [sys.executable, "-m", "dashboard"])
        printer.line("It is on. For a daily copy, add this line with `crontab -e`:")
        printer.line(f"  0 12 * * * {command} index >/dev/null")

    with_backend(change)


@archive.command()
@yes_option
@settings_options
def off(yes: bool) -> None:
    """Make no more copies. Those that there are stay."""

    async def change(backend: Backend) -> None:
        await backend.switch_archive(is_on=False)
        click.echo("It is off. The copies stay, and can still be read. `codexdash forget` erases one.")

    with_backend(change)


@archive.command()
@json_option
@settings_options
def status(as_json: bool) -> None:
    """Give its size, and check every copy."""

    async def report(backend: Backend) -> None:
        found = await backend.archive_status()
        if as_json:
            print_json(list(map(public_json.archive, found)))
        else:
            for each in found:
                _print_status(each, Printer(backend.settings))
        if damaged := sum(len(each.problems) for each in found):
            raise UserError(f"{units.plural(damaged, 'file')} in the archive cannot be read whole.")

    with_backend(report)


def _print_status(found: ArchiveStatus, printer: Printer) -> None:
    printer.line(f"The archive is {'on' if found.is_on else 'off'}: {text.from_home(found.folder)}", bold=True)
    sessions, files = units.plural(found.sessions, "session"), units.plural(found.files, "file")
    printer.line(f"It has {sessions} in {files}, and the only copy of {found.kept:,}.")
    printer.line(f"It takes {units.size(found.size)} for {units.size(found.original_size)} of logs.")
    for path in found.set_aside:
        printer.line(f"A damaged copy was made again from its log, and set aside as {path}", "yellow")
    for problem in found.problems:
        printer.line(problem, "red")
    if found.files and not found.problems:
        printer.line("Every copy was read, and is whole.")


def _print_files(heading: str, paths: list[str], printer: Printer) -> None:
    if paths:
        printer.line(heading)
    for path in sorted(paths, key=lambda path: path.count("/"))[:_LISTED_FILES]:
        printer.line(f"  {text.one_line(path, 1000)}")
    if len(paths) > _LISTED_FILES:
        printer.line(f"  and {len(paths) - _LISTED_FILES:,} more")


def _called(session: Session) -> str:
    return text.one_line(f"{session.short_id} · {session.name} · {session.title or 'no title'}", 160)


@archive.command()
@session_argument
@yes_option
@settings_options
def restore(name: str, yes: bool) -> None:
    """Put a session's files back, so that it can be resumed."""

    async def put_back(backend: Backend) -> None:
        printer, session = Printer(backend.settings), await backend.find_session(as_text(name))
        _print_files(
            f"These files of {_called(session)} will be written:", await backend.plan_restore(session), printer
        )
        if not yes:
            confirm("Restore it?")
        for warning in await backend.restore(session):
            printer.line(warning, "yellow")
        restored = await backend.session(session.id)
        if restored is None or restored.is_kept:
            raise UserError("Its main log is there but nearly empty, and is never overwritten. Move it away first.")
        printer.line(f"Restored. To resume it: {(await backend.launch(restored, 'resume')).shell_line()}")

    with_backend(put_back)


@click.command()
@session_argument
@yes_option
@settings_options
def forget(name: str, yes: bool) -> None:
    """Erase all that codexdash holds of a session and its sub-agents."""

    async def erase(backend: Backend) -> None:
        printer, typed = Printer(backend.settings), as_text(name)
        found = {each.id: each for each in (*await backend.expired_named(typed), *await backend.sessions_named(typed))}
        session = found.get(typed) or naming.only(typed, list(found.values()))
        plan = await backend.plan_forget(session)
        printer.line(f"This erases the indexed text and the totals of {_called(session)}.")
        _print_files("These files will be deleted:", [*plan.copies, *plan.own_files], printer)
        if session.is_kept:
            printer.line("The archive has the only copy of this session.", "yellow")
        if not yes:
            confirm("Forget it?")
        await backend.forget(plan)
        printer.line("Forgotten." if plan.remaining else "Forgotten. None of its harness's files remain.")
        heading = "These are not codexdash's, and remain. If the session is resumed, it is listed again."
        _print_files(heading, plan.remaining, printer)
        for fork in plan.forks:
            printer.line(f"A fork began with a copy of it, and remains: {_called(fork)}", "yellow")

    with_backend(erase)
