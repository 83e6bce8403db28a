"""`codexdash rerun`. Only the hook's own output goes to stdout."""

from __future__ import annotations

import asyncio
import codecs
import signal
import sys
from contextlib import redirect_stdout
from typing import TextIO

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.cli.options import as_text, settings_options
from dashboard.cli.output import confirm, end_if_unread, print_problem
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.rerun import RerunPlan
from dashboard.reports import hook_ids
from dashboard.ui.lines import plain
from dashboard.ui.views.request import revealed

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


@click.command()
@click.argument("typed", metavar="HOOK_RUN_ID")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--watch", is_flag=True, help="Run it again whenever its script, or a file that it names, is saved.")
@settings_options
def rerun(typed: str, yes: bool, watch: bool) -> None:
    """Run a hook again on the same input, and exit with its code."""
    command = _Rerun(yes=yes, watch=watch)

    async def run(backend: Backend) -> None:
        found = await backend.find_hook_run(as_text(typed))
        await command.until_signalled(backend, found.session.id, hook_ids.id_of(found))

    with_backend(run)
    sys.exit(command.exit_code)


class _Rerun:
    def __init__(self, *, yes: bool, watch: bool) -> None:
        self._yes = yes
        self._watch = watch
        self._agreed_to = ""
        self.exit_code = 0

    async def until_signalled(self, backend: Backend, session_id: str, run_id: str) -> None:
        """The hook is in a session of its own, so no signal reaches it. Closing the backend ends it."""
        plan = await backend.plan_rerun(session_id, run_id)
        self._agree(plan)
        work = asyncio.create_task(self._run_and_watch(backend, plan))

        def end(number: int) -> None:
            self.exit_code = 128 + number
            work.cancel()

        for number in (signal.Signals[name] for name in _ENDING_SIGNALS):
            asyncio.get_running_loop().add_signal_handler(number, end, number)
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    async def _run_and_watch(self, backend: Backend, plan: RerunPlan) -> None:
        handle = await self._run(backend, plan)
        while self._watch:
            _say("Watching its files. Ctrl-C ends this.")
            while not (saved := await backend.wait_for_save(plan.session_id, handle)):
                end_if_unread()
            _say(f"\nSaved: {', '.join(saved)}")
            try:
                plan = await backend.plan_rerun(plan.session_id, plan.run_id)
                self._agree(plan)
                earlier, handle = handle, await self._run(backend, plan)
                await backend.stop_rerun(plan.session_id, earlier)
            except UserError as error:  # The next save may mend the configuration.
                print_problem(str(error))

    def _agree(self, plan: RerunPlan) -> None:
        if plan.refusal:
            offer = f" To run it yourself:\n{_shown(plan.to_copy)}" if plan.to_copy else ""
            raise UserError(plan.refusal + offer)
        if plan.id == self._agreed_to:
            return
        _say(f"{plan.name}, on {plan.event}:")
        _say(_shown(plan.command))
        for label, value in plan.facts():
            _say(f"{label:<8}{plain(revealed(value, ''))}")
        for caution in plan.cautions:
            _say(f"Warning: {text.one_line(caution, 2000)}")
        if plan.needs_person or not self._yes:
            _ask(plan)
        self._agreed_to = plan.id

    async def _run(self, backend: Backend, plan: RerunPlan) -> str:
        handle = await backend.start_rerun(plan.session_id, plan.run_id, plan.id)
        relays = {"stdout": _Relay(sys.stdout), "stderr": _Relay(sys.stderr)}
        result = None
        while result is None:
            progress = await backend.rerun_progress(plan.session_id, handle)
            result = progress.result
            for chunk in progress.chunks:
                relays[chunk.stream].write(chunk.data)
        for relay in relays.values():
            relay.end()
        _say(f"{result.verdict}\n{result.effect.sentence}" if result.effect else result.verdict)
        if result.effect and result.effect.told:
            _say("\n".join(f"  {line}" for line in result.effect.told.split("\n")))
        self.exit_code = result.exit_code
        return handle


def _ask(plan: RerunPlan) -> None:
    if not sys.stdin.isatty():
        advice = "This needs a person to agree at a terminal." if plan.needs_person else "With no terminal, add --yes."
        raise UserError(f"Nothing was run. {advice}")
    try:
        with redirect_stdout(sys.stderr):
            confirm("Run it?")
    except UserError:
        raise UserError("Nothing was run.") from None


def _say(words: str) -> None:
    click.echo(text.block(words), err=True)


def _shown(command: str) -> str:
    return "\n".join(f"  {plain(revealed(row, ''))}" for row in command.split("\n"))


class _Relay:
    """A file or a pipe gets the hook's exact bytes. A terminal gets its text and colours, and no other control."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._is_in_line = False

    def write(self, data: bytes) -> None:
        self._is_in_line = not data.endswith(b"\n")
        if self._stream.isatty():
            self._stream.write(_for_terminal(self._decoder.decode(data)))
        else:
            self._stream.buffer.write(data)
        self._stream.flush()

    def end(self) -> None:
        """Our own words must start on a new line, and no colour may be left on to hide them."""
        if self._stream.isatty():
            self._stream.write("\x1b[0m")
        if self._is_in_line and (self._stream.isatty() or self._stream is sys.stderr):
            self._stream.write("\n")
        self._stream.flush()


def _for_terminal(output: str) -> str:
    output = text.without_escapes(output, keep_colours=True)
    pieces = zip(text.COLOUR.split(output), [*text.COLOUR.findall(output), ""], strict=True)
    return "".join(text.block(piece) + colour for piece, colour in pieces)
