"""`codexdash index`, `doctor` and `completion`."""

from __future__ import annotations

import time
from pathlib import Path

import click

from dashboard import text, units
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.errors import UserError
from dashboard.index.queries import Index
from dashboard.settings import Settings

_SECTIONS = {
    "folders": "Log folders",
    "codex_versions": "Codex versions",
    "watcher": "Watcher",
    "evidence": "Evidence of status",
    "hooks": "Hooks and rules",
    "index": "Index",
    "skipped": "Skipped lines",
    "drift": "Format drift",
}
_LEVELS = {"ok": ("✓", "green"), "note": ("·", None), "problem": ("✗", "red")}


@click.command()
@click.option("--rebuild", is_flag=True, help="Throw the index away, and read every log again.")
@json_option
@settings_options
def index(rebuild: bool, as_json: bool) -> None:
    """Catch the index up with the logs, and exit."""

    async def report(cache: Index, _: Settings) -> None:
        sessions, files = await cache.totals()
        problems = await cache.problems()
        skipped = sum(sum(found.get(kind, {}).values()) for _, _, found in problems for kind in ("skipped", "unknown"))
        unreadable = sum(error is not None for _, error, _ in problems)
        if as_json:
            print_json(
                [{"sessions": sessions, "files": files, "skipped_lines": skipped, "unreadable_files": unreadable}]
            )
            return
        click.echo(f"The index holds {units.plural(sessions, 'session')} from {units.plural(files, 'file')}.")
        if skipped or unreadable:
            faults = f"{units.plural(skipped, 'line')} skipped, {units.plural(unreadable, 'file')} unreadable"
            click.echo(f"{faults}. `codexdash doctor` says where.")

    with_index(report, rebuild=rebuild)


@click.command()
@json_option
@settings_options
def doctor(as_json: bool) -> None:
    """Say what was found, and what to do about the rest. Safe to paste into a bug report."""
    from dashboard.live import diagnosis
    from dashboard.live.prober import glance
    from dashboard.reports import doctor as checks
    from dashboard.reports import hook_setup

    settings = current_settings()
    findings = checks.folders(settings) + checks.hooks(settings, hook_setup.project_folder(Path.cwd(), settings))

    async def examine(cache: Index, _: Settings) -> None:
        observer = (await glance(cache, settings, time.time())).observer
        contents = await checks.contents(cache)
        findings.extend([*contents, await diagnosis.watcher(settings), *await diagnosis.evidence(observer, settings)])

    try:
        with_index(examine)
    except UserError as error:
        findings.append(checks.Finding("index", str(settings.index_path), "problem", str(error)))
    sections = {name: [finding for finding in findings if finding.section == name] for name in _SECTIONS}
    if as_json:
        print_json(checks.about() | {name: [finding.as_json() for finding in own] for name, own in sections.items()})
        return
    printer = Printer(settings)
    printer.line(", ".join(f"{name} {version}" for name, version in checks.about().items()))
    for name, own in sections.items():
        printer.line(f"\n{_SECTIONS[name]}", bold=True)
        for finding in own:
            glyph, colour = _LEVELS[finding.level]
            words = text.one_line(text.from_home(f"{finding.subject}: {finding.found}"))
            printer.raw(f"  {printer.style(glyph, colour)} {words}")
            if finding.advice:
                printer.line(f"    {finding.advice}", dim=True)
        if not own:
            printer.line("  none", dim=True)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "codexdash", "_CODEXDASH_COMPLETE", f"{shell}_source")
