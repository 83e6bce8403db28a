"""`codexdash hooks`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json, print_problem
from dashboard.cli.public_json import Fields
from dashboard.cli.with_backend import with_backend
from dashboard.model.scope import Scope
from dashboard.reports import hook_health
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hooks import BAD, OUTCOME_GLYPHS, HookRun

if TYPE_CHECKING:
    from dashboard.live.snapshot import Snapshot

_SHOWN_WARNINGS = 10
#: While following, a run that ended this long before the start is history, however late it is indexed.
_HISTORY_SECONDS = 600
_NO_RUNS = "No hook runs. Han logs its own; `codexdash capture on` records the rest."


@click.command()
@click.option("--failed", is_flag=True, help="Only runs that failed, blocked or were killed.")
@click.option("--health", is_flag=True, help="One row for each hook, worst first.")
@click.option("--follow", is_flag=True, help="Keep running, and print each run as it starts and ends.")
@filter_options
def hooks(failed: bool, health: bool, follow: bool, **options: Any) -> None:
    """Hook runs and their results."""
    filters = Filters(**options)
    if health and follow:
        raise click.UsageError("--health is a summary, so it cannot be followed.")

    async def report(backend: Backend) -> None:
        scope, printer = await filters.scope(backend), Printer(backend.settings)
        if follow:
            await backend.follow(_Follower(backend, scope, failed=failed, as_json=filters.as_json).print_new_runs)
            return
        live = (await backend.look()).live
        records = await backend.hook_records(structs.replace(scope, limit=None) if failed or health else scope)
        runs = records.at(live)
        warnings = (await backend.hook_setup()).warnings + hook_health.warnings(runs, backend.settings.loop_failures)
        if health:
            rows = [row for row in hook_health.health(runs) if not failed or row.passed < row.runs]
            _print_health(rows, warnings, printer, as_json=filters.as_json)
        else:
            latest = [run for run in runs if not failed or run.outcome in BAD][: scope.limit]
            await _print_runs(backend, latest[::-1], warnings, as_json=filters.as_json)
        if not filters.as_json:
            _print_warnings(warnings if filters.everything else warnings[:_SHOWN_WARNINGS], printer)

    with_backend(report)


def _cells(run: HookRun) -> tuple[str, ...]:
    item, session = run.item, run.session
    took = units.duration(item.duration_ms)
    return units.local(item.at), session.short_id, session.project, run.event, run.name, run.outcome, took, run.headline


async def _as_json(backend: Backend, runs: list[HookRun], warnings: list[HookWarning]) -> list[Fields]:
    outputs = await backend.hook_outputs(runs)
    about_run = defaultdict(list)
    for warning in warnings:
        if warning.run:
            about_run[warning.run.item.id].append(warning)
    return [public_json.hook_run(run, outputs[run.item.id], about_run[run.item.id]) for run in runs]


async def _print_runs(backend: Backend, runs: list[HookRun], warnings: list[HookWarning], *, as_json: bool) -> None:
    if as_json:
        print_json(await _as_json(backend, runs, warnings))
    else:
        headings = ("time", "session", "project", "event", "hook", "outcome", ">took", "says")
        Printer(backend.settings).table(headings, map(_cells, runs), _NO_RUNS)


def _print_warnings(warnings: list[HookWarning], printer: Printer) -> None:
    for warning in warnings:
        where = f"{warning.session.project} {warning.session.short_id}: " if warning.session else ""
        printer.line(text.one_line(f"⚠ {where}{warning.message}"), "yellow")


def _print_health(rows: list[Health], warnings: list[HookWarning], printer: Printer, *, as_json: bool) -> None:
    if not as_json:
        headings = ("hook", "event", ">runs", ">pass", ">median", ">p95", ">waited", "recent")
        printer.table(headings, map(_health_cells, rows), "No hook runs.")
        return
    about_hook = defaultdict(list)
    for warning in warnings:
        if warning.run:
            about_hook[warning.run.identity].append(warning)
    print_json([public_json.hook_health(row, about_hook[row.latest.identity]) for row in rows])


def _health_cells(row: Health) -> tuple[object, ...]:
    times = map(units.duration, (row.median_ms, row.p95_ms, row.waited_ms))
    recent = "".join(OUTCOME_GLYPHS[outcome] for outcome in row.recent)
    return row.name, row.event, row.runs, f"{row.pass_percent}%", *times, recent


class _Follower:
    def __init__(self, backend: Backend, scope: Scope, *, failed: bool, as_json: bool) -> None:
        self._backend = backend
        self._scope = scope
        self._only_failed = failed
        self._as_json = as_json
        self._started_at = backend.clock()
        #: The runs in the last snapshot. None before the first.
        self._seen: set[Hashable] | None = None

    async def print_new_runs(self, snapshot: Snapshot) -> None:
        if snapshot.problem:
            print_problem(snapshot.problem)
            return
        # An item's id is not part of the key, because it changes when the index is rebuilt.
        current: dict[Hashable, HookRun] = {
            (run.session.id, run.item.at, run.item.offset, run.outcome): run for run in reversed(snapshot.hooks)
        }
        new = [run for key, run in current.items() if self._is_news(key, run) and self._is_wanted(run)]
        if self._as_json and new:
            for row in await _as_json(self._backend, new, snapshot.warnings):
                print_json(row, one_line=True)
        else:
            for run in new:
                Printer(self._backend.settings).line("  ".join(text.one_line(cell) for cell in _cells(run) if cell))
        self._seen = set(current)

    def _is_news(self, key: Hashable, run: HookRun) -> bool:
        if self._seen is None:
            return run.outcome == "running"
        return key not in self._seen and run.item.ended_at > self._started_at - _HISTORY_SECONDS

    def _is_wanted(self, run: HookRun) -> bool:
        return self._scope.holds(run.session) and (not self._only_failed or run.outcome in BAD)
