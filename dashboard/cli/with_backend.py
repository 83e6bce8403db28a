"""What every command does around its own work: catch the index up, and mend it if it is damaged."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing

import click

from dashboard.cli.options import current_settings
from dashboard.errors import UserError
from dashboard.index import schema
from dashboard.index.ingest import Ingest
from dashboard.index.queries import Index
from dashboard.index.schema import DamagedIndexError
from dashboard.index.writer import Writer
from dashboard.settings import Settings
from dashboard.sources import discovery

_BAR_CELLS = 24


def with_index(work: Callable[[Index, Settings], Awaitable[None]], *, rebuild: bool = False) -> None:
    settings = current_settings()

    async def run() -> None:
        async with Index.open(settings.index_path) as index:
            await work(index, settings)

    for _ in range(3):
        inode = None
        try:
            writer = Writer(settings.index_path)
            inode = writer.inode
            _catch_up(writer, settings, rebuild=rebuild)
            asyncio.run(run())
            return
        except DamagedIndexError:
            click.echo(schema.DAMAGED_NOTICE, err=True)
            schema.discard(settings.index_path, inode)
    raise UserError(f"The index at {settings.index_path} is damaged again each time it is rebuilt. Check the disk.")


def _catch_up(writer: Writer, settings: Settings, *, rebuild: bool) -> None:
    with closing(Ingest(writer)) as ingest:
        if writer.was_outdated:
            click.echo(schema.OUTDATED_NOTICE, err=True)
        if rebuild:
            writer.clear()
        ingest.sweep(discovery.scan(discovery.roots(settings)))
        drawn = False
        try:
            while not ingest.backlog.wait(0.25):
                if (progress := ingest.backlog.progress) and sys.stderr.isatty():
                    bar = ("#" * (progress.percent * _BAR_CELLS // 100)).ljust(_BAR_CELLS, "-")
                    click.echo(
                        f"\rIndexing [{bar}] {progress.percent:2}%, {progress.files_left:,} files left\x1b[K",
                        nl=False,
                        err=True,
                    )
                    drawn = True
        finally:
            if drawn:
                click.echo("\r\x1b[K", nl=False, err=True)
