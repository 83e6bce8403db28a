"""`codexdash index`, `doctor` and `completion`."""

from __future__ import annotations

import platform
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dashboard import __version__, text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend

if TYPE_CHECKING:
    from dashboard.model.findings import Finding

_LEVELS = {"ok": ("✓", "green"), "note": ("·", None), "problem": ("✗", "red")}


@click.command()
@click.option("--rebuild", is_flag=True, help="Throw the index away, and read every log again.")
@json_option
@settings_options
def index(rebuild: bool, as_json: bool) -> None:
    """Catch the index up with the logs, and exit."""

    async def report(backend: Backend) -> None:
        totals = await backend.index_totals()
        if as_json:
            print_json([public_json.index_totals(totals)])
            return
        sessions, files = units.plural(totals.sessions, "session"), units.plural(totals.files, "file")
        click.echo(f"The index holds {sessions} from {files}.")
        if totals.skipped_lines or totals.unreadable_files:
            skipped = units.plural(totals.skipped_lines, "line")
            unreadable = units.plural(totals.unreadable_files, "file")
            click.echo(f"{skipped} skipped, {unreadable} unreadable. `codexdash doctor` says where.")
        if totals.unreadable_folders:
            folders = units.plural(totals.unreadable_folders, "folder")
            click.echo(f"{folders} cannot be read, so sessions may be missing. `codexdash doctor` says where.")

    with_backend(report, rebuild=rebuild)


@click.command()
@json_option
@settings_options
def doctor(as_json: bool) -> None:
    """Say what was found, and what to do about the rest. Safe to paste into a bug report."""

    async def report(backend: Backend) -> None:
        findings = await backend.findings(_current_folder())
        titles = _section_titles(backend.harness_titles())
        sections = {name: [finding for finding in findings if finding.section == name] for name in titles}
        versions = {
            "codexdash": __version__,
            "python": platform.python_version(),
            "sqlite": backend.sqlite_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        }
        if as_json:
            print_json(versions | {name: list(map(public_json.finding, own)) for name, own in sections.items()})
            return
        printer = Printer(backend.settings)
        printer.line(", ".join(f"{name} {version}" for name, version in versions.items()))
        for name, own in sections.items():
            _print_section(titles[name], own, printer)

    with_backend(report)


def _current_folder() -> Path | None:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None  # It was deleted, as a removed worktree is, so it belongs to no project.


def _section_titles(harness_titles: dict[str, str]) -> dict[str, str]:
    from dashboard.model.findings import versions_section

    return {
        "folders": "Log folders",
        **{versions_section(name): f"{title} versions" for name, title in harness_titles.items()},
        "watcher": "Watcher",
        "evidence": "Evidence of status",
        "hooks": "Hooks and rules",
        "hosts": "Hosts",
        "index": "Index",
        "skipped": "Skipped lines",
        "drift": "Format drift",
        "log": "Log of failures",
    }


def _print_section(title: str, findings: list[Finding], printer: Printer) -> None:
    printer.line(f"\n{title}", bold=True)
    for finding in findings:
        glyph, colour = _LEVELS[finding.level]
        words = text.one_line(text.from_home(f"{finding.subject}: {finding.found}"))
        printer.raw(f"  {printer.style(glyph, colour)} {words}")
        if finding.advice:
            printer.line(f"    {finding.advice}", dim=True)
    if not findings:
        printer.line("  none", dim=True)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "codexdash", "_CODEXDASH_COMPLETE", f"{shell}_source")
