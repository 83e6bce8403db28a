"""`codexdash limits`."""

from __future__ import annotations

from typing import Any

import click
from msgspec import structs

from dashboard import units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.model.tokens import RateLimit
from dashboard.reports.costs.limits import when

_NO_LIMITS = (
    "No rate limit has been logged. Codex logs them for a subscription, and Claude Code after `codexdash connect on`."
)


@click.command()
@filter_options
def limits(**options: Any) -> None:
    """How full each rate limit is, and when it resets or will run out."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        rows = await backend.limits(structs.replace(await filters.scope(backend), only_main=False))
        now = backend.clock()
        if filters.as_json:
            print_json([public_json.limit(row, now) for row in rows])
            return
        headings = ("quota", "window", ">used", "full by", "resets", "as of")
        Printer(backend.settings).table(headings, [_cells(row, now) for row in rows], _NO_LIMITS, ("as of",))

    with_backend(report)


def _cells(limit: RateLimit, now: float) -> tuple[str, ...]:
    """What was used of a window that has reset says nothing about the present."""
    holds = limit.holds_at(now)
    return (
        limit.label,
        units.window(limit.window_minutes),
        f"{limit.used_percent:.0f}%" if holds else "",
        when(limit.exhausted_at(now), now),
        when(limit.resets_at, now) if holds else "has reset",
        when(limit.logged_at, now),
    )
