"""What every command does around its own work: it gets a backend whose index is up to date, and logs its failures."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.cli.options import current_settings
from dashboard.failure_log import logging_to
from dashboard.model.indexing import Progress
from dashboard.remote import backend_for


def with_backend(work: Callable[[Backend], Awaitable[None]], *, rebuild: bool = False) -> None:
    settings = current_settings()

    async def run() -> None:
        backend = backend_for(settings)(settings, _print_notice, CatchUp(_ProgressBar().update, rebuild), None)
        try:
            await work(backend)
        finally:
            await backend.close()

    with logging_to(settings.log_path):
        asyncio.run(run())


def _print_notice(notice: str) -> None:
    click.echo(text.block(notice), err=True)


class _ProgressBar:
    """It appears only if indexing takes a while, and only on a terminal."""

    def __init__(self) -> None:
        self._shown = ExitStack()
        self._advance: Callable[[int], None] | None = None
        self._percent = 0
        self._files_left = 0

    def update(self, progress: Progress | None) -> None:
        """None means that the work has ended."""
        if progress is None:
            self._shown.close()
            self._advance, self._percent = None, 0
            return
        self._files_left = progress.files_left
        if self._advance is None:
            bar = click.progressbar(
                range(100),
                label=progress.task.capitalize(),
                item_show_func=lambda _: f"{self._files_left:,} files left",
                show_eta=False,
                width=24,
                hidden=not sys.stderr.isatty(),
                file=sys.stderr,
            )
            self._advance = self._shown.enter_context(bar).update
        self._advance(progress.percent - self._percent)
        self._percent = progress.percent
