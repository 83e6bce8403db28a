"""`codexdash` itself, and `codexdash demo`."""

from __future__ import annotations

import gc
import sys
from functools import partial

import click

from dashboard.backend import NewBackend
from dashboard.cli.options import current_settings, settings_options
from dashboard.errors import UserError
from dashboard.failure_log import logging_to
from dashboard.remote import backend_for
from dashboard.settings import Settings


def _run(settings: Settings, new_backend: NewBackend, *, is_demo: bool) -> bool:
    """Returns whether the user asked for the demo."""
    if not sys.stdout.isatty() or not sys.stdin.isatty():
        raise UserError("The dashboard needs a terminal. For a script, try `codexdash status --json`.")
    from dashboard.ui.app import Dashboard

    gc.freeze()  # What the imports made never becomes garbage.
    app = Dashboard(settings, new_backend, is_demo=is_demo)
    with logging_to(settings.log_path):
        wants_demo = app.run()
    if app.return_code:
        sys.exit(app.return_code)
    return bool(wants_demo)


def open_dashboard(settings: Settings) -> None:
    while _run(settings, backend_for(settings), is_demo=False):
        _open_demo(settings)


def _open_demo(settings: Settings) -> None:
    from dashboard.demo.backend import DemoBackend
    from dashboard.demo.stage import settings_for, staged

    with staged() as stage:
        _run(settings_for(stage.home, settings), partial(DemoBackend, stage), is_demo=True)


@click.command()
@settings_options
def demo() -> None:
    """Try the dashboard on scripted agents in a temporary home. It needs no agent."""
    _open_demo(current_settings())
