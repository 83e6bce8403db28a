"""`codexdash hosts` and `serve`."""

from __future__ import annotations

import asyncio
import sys
from dataclasses import replace

import click

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import current_settings, json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.failure_log import logging_to
from dashboard.model.hosts import HostState


@click.command()
@json_option
@settings_options
def hosts(as_json: bool) -> None:
    """Each host's state and version."""

    async def report(backend: Backend) -> None:
        states = await backend.host_states()
        if as_json:
            print_json([public_json.host(state) for state in states])
            return
        rows = [
            (each.name, each.state, each.version, units.clock_error(each.clock_offset), _remark(each))
            for each in states
        ]
        empty = "No hosts. Name one with --host, or under `hosts` in the settings."
        Printer(backend.settings).table(("host", "state", "version", "clock", "reason"), rows, empty, ("clock",))

    with_backend(report)


def _remark(host: HostState) -> str | None:
    return host.reason or (host.same_as and f"It is the same as {host.same_as}, and counts once.")


@click.command()
@settings_options
def serve() -> None:
    """Answer another codexdash over stdin and stdout. --host runs this through ssh."""
    from dashboard.remote import server

    if sys.stdin.isatty():
        raise UserError("`serve` is for another codexdash to run. Use `codexdash --host NAME` on that machine.")
    # A host's own hosts are not passed on, so two machines that name each other do not call each other for ever.
    settings = replace(current_settings(), hosts=())
    with logging_to(settings.log_path):
        asyncio.run(server.serve(settings))
