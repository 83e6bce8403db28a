"""The command line. A command's module is loaded only when it is run."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import os
import sys

import click

from dashboard import __version__, text
from dashboard.cli.options import Flags, current_settings, settings_options
from dashboard.errors import UserError

#: Each command's module, under the heading that `--help` gives it.
_TASKS = {
    "See your agents": {"status": "status", "inbox": "inbox", "wait": "scripting", "jump": "scripting"},
    "Answer and steer them": {
        **dict.fromkeys(("approve", "deny", "answer", "interrupt", "send"), "act"), "connect": "connect",
    },
    "Mend hooks": {"hooks": "hooks", "why": "why", "rerun": "rerun", "replay": "replay", "capture": "capture"},
    "Look back": {
        "sessions": "lists", "search": "search", "show": "show", "changes": "changes", "escalations": "lists",
        "rules": "rules", "compactions": "lists", "archive": "archive", "forget": "archive",
    },
    "Follow cost": {"stats": "stats", "limits": "limits"},
    "Set up": {"demo": "dashboard", "doctor": "doctor", "hosts": "hosts", "completion": "maintenance"},
}  # fmt: skip
_FOR_PROGRAMS = {"index": "maintenance", "serve": "hosts"}
COMMANDS = {name: module for task in (*_TASKS.values(), _FOR_PROGRAMS) for name, module in task.items()}
#: With Python's defaults, the collector takes a third of the time that a long session needs to open.
_COLLECTOR_THRESHOLDS = (10_000, 3, 3)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        column = max(map(len, COMMANDS))
        for task, names in _TASKS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(column), each.get_short_help_str(200)) for name, each in commands.items()]
                )


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="codexdash", message="%(prog)s %(version)s")
@settings_options
@click.option("--theme", metavar="NAME", help="dark, light, or any of Textual's themes.")
@click.option("--mute", is_flag=True, help="Start with alerts muted.")
@click.pass_context
def codexdash(context: click.Context, theme: str | None, mute: bool) -> None:
    """Watch your Codex, Claude Code and OpenCode agents: who needs you, which hooks fail, and what happened before.

    With no command, opens the dashboard. The options from --codex-home to --read-only also work after a command.
    """
    flags = context.ensure_object(Flags)
    flags.theme = theme
    flags.muted = mute
    if context.invoked_subcommand is None:
        from dashboard.cli.dashboard import open_dashboard

        open_dashboard(current_settings())


def main() -> None:
    gc.set_threshold(*_COLLECTOR_THRESHOLDS)
    atexit.register(gc.freeze)  # Python's last collections would take a fifth of a short command's time.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        codexdash(prog_name="codexdash")
    except UserError as error:
        click.echo(f"codexdash: {text.block(str(error))}", err=True)
        sys.exit(1)
    except OSError as error:
        # The traceback is in the failure log. What is left unwritten must not fail again when Python ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        where = f"{error.filename}: " if error.filename else ""
        click.echo(f"codexdash: {text.one_line(f'{where}{error.strerror or error}')}", err=True)
        sys.exit(1)
