"""`codexdash why`."""

from __future__ import annotations

import json

import click

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import as_text, json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.setup_options import check_harness, harness_option
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.model.config import HookCall

_WORDS = {True: "yes", False: "no", None: "maybe"}
_EXAMPLE = """such as '{"command": "git push"}'"""


@click.command()
@click.argument("event")
@click.argument("name", default="")
@click.option("--input", "given", metavar="JSON", help=f"The tool's input, {_EXAMPLE}.")
@harness_option
@json_option
@settings_options
def why(event: str, name: str, given: str | None, harness: str | None, as_json: bool) -> None:
    """Say which hooks would run on an event in this folder, and why the others would not.

    NAME is the tool, the source or the type of agent, as hooks get it: `codexdash why PreToolUse Bash`.
    """
    call = HookCall(as_text(event), as_text(name), _parsed(given), str(next(iter(working_folders()), "")))

    async def report(backend: Backend) -> None:
        check_harness(harness, backend)
        reasons = await backend.why(harness, call)
        if as_json:
            print_json(list(map(public_json.reason, reasons)))
            return
        rows = [(_WORDS[row.runs], row.hook.name, row.hook.harness, row.reason) for row in reasons]
        empty = f"No {call.event} hook is configured for this folder."
        Printer(backend.settings).table(("runs", "hook", "harness", "why"), rows, empty, ("harness",))

    with_backend(report)


def _parsed(given: str | None) -> dict[str, object] | None:
    try:
        value = None if given is None else json.loads(as_text(given))
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON ({error}).", param_hint="--input") from error
    if given is not None and not isinstance(value, dict):
        raise click.BadParameter(f"it must be an object, {_EXAMPLE}.", param_hint="--input")
    return value
