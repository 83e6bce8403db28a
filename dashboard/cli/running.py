"""What the commands that run a hook share: asking first, and ending the hook when they are told to end."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Coroutine, Iterable
from contextlib import redirect_stdout
from typing import Any

import click

from dashboard import text
from dashboard.cli.output import confirm
from dashboard.errors import UserError
from dashboard.ui.lines import plain
from dashboard.ui.views.request import revealed

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


def say(words: str) -> None:
    click.echo(text.block(words), err=True)


def shown(command: str) -> str:
    return "\n".join(f"  {plain(revealed(row, ''))}" for row in command.split("\n"))


def describe(commands: Iterable[str], facts: Iterable[tuple[str, str]], cautions: Iterable[str]) -> None:
    for command in commands:
        say(shown(command))
    for label, value in facts:
        say(f"{label:<8}{plain(revealed(value, ''))}")
    for caution in cautions:
        say(f"Warning: {text.one_line(caution, 2000)}")


def ask(*, needs_person: bool, yes: bool) -> None:
    """Raises UserError unless the user agrees."""
    if yes and not needs_person:
        return
    if not sys.stdin.isatty():
        advice = "This needs a person to agree at a terminal." if needs_person else "With no terminal, add --yes."
        raise UserError(f"Nothing was run. {advice}")
    try:
        with redirect_stdout(sys.stderr):
            confirm("Run it?")
    except UserError:
        raise UserError("Nothing was run.") from None


async def until_signalled(work: Coroutine[Any, Any, None]) -> int:
    """A hook is in a session of its own, so no signal reaches it. Returns the exit code for a signal, or else 0."""
    task, codes = asyncio.create_task(work), []

    def end(number: int) -> None:
        codes.append(128 + number)
        task.cancel()

    for number in (signal.Signals[name] for name in _ENDING_SIGNALS):
        asyncio.get_running_loop().add_signal_handler(number, end, number)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return next(iter(codes), 0)
