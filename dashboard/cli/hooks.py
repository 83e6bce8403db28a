"""`codexdash hooks`."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from contextlib import aclosing
from typing import Any

import click

from dashboard import text, units
from dashboard.cli.options import Filters, current_settings, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_index
from dashboard.events import Json
from dashboard.index.queries import Index, Scope
from dashboard.live.prober import glance
from dashboard.reports import bodies, hook_health, hook_setup
from dashboard.reports import hooks as hook_report
from dashboard.reports.hook_health import HookWarning
from dashboard.reports.hooks import BAD, OUTCOME_GLYPHS, HookRun
from dashboard.settings import Settings

_SHOWN_WARNINGS = 10


@click.command()
@click.option("--failed", is_flag=True, help="Only runs that failed, blocked or were killed.")
@click.option("--health", is_flag=True, help="One row for each hook, worst first.")
@click.option("--follow", is_flag=True, help="Keep running, and print each run as it starts and ends.")
@filter_options
def hooks(failed: bool, health: bool, follow: bool, **options: Any) -> None:
    """Hook runs and their results."""
    filters, scopes = Filters(**options), []
    if health and follow:
        raise click.UsageError("--health is a summary, so it cannot be followed.")

    async def report(index: Index, settings: Settings) -> None:
        scopes.append(scope := await filters.scope(index))
        if follow:
            return
        moment = (await glance(index, settings, time.time())).moment
        runs = (await hook_report.fetch(index, scope._replace(limit=None) if failed or health else scope)).at(moment)
        warnings = hook_setup.load(settings).warnings() + hook_health.warnings(runs, settings.loop_failures)
        printer = Printer(settings)
        if health:
            rows = [row for row in hook_health.health(runs) if not failed or row.passed < row.runs]
            _print_health(rows, warnings, printer, as_json=filters.as_json)
        else:
            runs = [run for run in runs if not failed or run.outcome in BAD][: scope.limit][::-1]
            if filters.as_json:
                print_json(await _as_json(index, runs, warnings))
            else:
                headings = ("time", "session", "project", "event", "hook", "outcome", ">took", "says")
                printer.table(
                    headings,
                    map(_row, runs),
                    "No hook runs. Han logs its own; `codexdash capture on` records the rest.",
                )
        if not filters.as_json:
            for warning in warnings if filters.everything else warnings[:_SHOWN_WARNINGS]:
                where = f"{warning.session.project} {warning.session.short_id}: " if warning.session else ""
                printer.line(text.one_line(f"⚠ {where}{warning.message}"), "yellow")

    with_index(report)
    if follow:
        asyncio.run(_follow(current_settings(), scopes[-1], failed=failed, as_json=filters.as_json))


def _row(run: HookRun) -> tuple[str, ...]:
    item, session = run.item, run.session
    took = units.duration(item.duration_ms)
    return units.local(item.at), session.short_id, session.project, run.event, run.name, run.outcome, took, run.headline


async def _as_json(index: Index, runs: list[HookRun], warnings: list[HookWarning]) -> list[Json]:
    # A trace's text is all there is of it, and a list holds only its start.
    items = [await index.item(run.item.id) or run.item if run.source == "rollout" else run.item for run in runs]
    loaded, flags = await bodies.load(index, items), defaultdict(list)
    for warning in warnings:
        flags[warning.run.item.id if warning.run else None].append(warning.kind)
    return [
        run.as_json(loaded[run.item.id].output if run.item.outcome else None) | {"warnings": flags[run.item.id]}
        for run in runs
    ]


def _print_health(
    rows: list[hook_health.Health], warnings: list[HookWarning], printer: Printer, *, as_json: bool
) -> None:
    if as_json:
        about = defaultdict(list)
        for warning in warnings:
            about[warning.run.identity if warning.run else None].append(warning.as_json())
        print_json([row.as_json() | {"warnings": about[row.latest.identity]} for row in rows])
        return
    cells = (
        (row.name, row.event, row.runs, f"{row.pass_percent}%", units.duration(row.median_ms),
         units.duration(row.p95_ms), units.duration(row.waited_ms), "".join(OUTCOME_GLYPHS[o] for o in row.recent))
        for row in rows
    )  # fmt: skip
    printer.table(("hook", "event", ">runs", ">pass", ">median", ">p95", ">waited", "recent"), cells, "No hook runs.")


async def _follow(settings: Settings, scope: Scope, *, failed: bool, as_json: bool) -> None:
    from dashboard.live.monitor import Monitor

    monitor, printer, started = Monitor(settings), Printer(settings), time.time()
    seen: set[tuple[object, ...]] | None = None
    async with aclosing(monitor.snapshots()) as snapshots:
        async for snapshot in snapshots:
            if snapshot.problem or monitor.index is None:
                click.echo(f"codexdash: {snapshot.problem}", err=True)
                continue
            current = {
                (run.session.id, run.item.at, run.item.offset, run.outcome): run for run in reversed(snapshot.hooks)
            }
            fresh = [
                run
                for key, run in current.items()
                if key not in (seen or ())
                and (run.outcome == "running" if seen is None else run.item.ended_at > started - 600)
                and scope.holds(run.session)
                and (not failed or run.outcome in BAD)
            ]
            seen = set(current)
            for row in await _as_json(monitor.index, fresh, snapshot.warnings) if as_json and fresh else ():
                print_json(row, one_line=True)
            for run in () if as_json else fresh:
                printer.line("  ".join(text.one_line(cell) for cell in _row(run) if cell))
