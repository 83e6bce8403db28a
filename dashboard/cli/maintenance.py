"""`codexdash index` and `completion`."""

from __future__ import annotations

import click

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import json_option, settings_options
from dashboard.cli.output import print_json
from dashboard.cli.with_backend import with_backend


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
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "codexdash", "_CODEXDASH_COMPLETE", f"{shell}_source")
