"""`codexdash rerun`. Only the hook's own output goes to stdout."""

from __future__ import annotations

import codecs
import sys
from typing import TextIO

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.cli import running
from dashboard.cli.options import as_text, settings_options
from dashboard.cli.output import end_if_unread, print_problem
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.rerun import RerunPlan
from dashboard.reports.hooks import hook_ids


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
        """Closing the backend ends the hook."""
        plan = await backend.plan_rerun(session_id, run_id)
        self._agree(plan)
        self.exit_code = await running.until_signalled(self._run_and_watch(backend, plan)) or self.exit_code

    async def _run_and_watch(self, backend: Backend, plan: RerunPlan) -> None:
        handle = await self._run(backend, plan)
        while self._watch:
            running.say("Watching its files. Ctrl-C ends this.")
            while not (saved := await backend.wait_for_save(plan.session_id, handle)):
                end_if_unread()
            running.say(f"\nSaved: {', '.join(saved)}")
            try:
                plan = await backend.plan_rerun(plan.session_id, plan.run_id)
                self._agree(plan)
                earlier, handle = handle, await self._run(backend, plan)
                await backend.stop_rerun(plan.session_id, earlier)
            except UserError as error:  # The next save may mend the configuration.
                print_problem(str(error))

    def _agree(self, plan: RerunPlan) -> None:
        if plan.refusal:
            offer = f" To run it yourself:\n{running.shown(plan.to_copy)}" if plan.to_copy else ""
            raise UserError(plan.refusal + offer)
        if plan.id == self._agreed_to:
            return
        running.say(f"{plan.name}, on {plan.event}:")
        running.describe([plan.command], plan.facts(), plan.cautions)
        running.ask(needs_person=plan.needs_person, yes=self._yes)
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
        running.say(f"{result.verdict}\n{result.effect.sentence}" if result.effect else result.verdict)
        if result.effect and result.effect.told:
            running.say("\n".join(f"  {line}" for line in result.effect.told.split("\n")))
        self.exit_code = result.exit_code
        return handle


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
