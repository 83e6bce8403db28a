"""`codexdash hooks`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.masking import Masking, redact_option
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, end_if_unread, print_json, print_json_list, print_problem, with_harness
from dashboard.cli.public_json import Fields
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.errors import UserError
from dashboard.live.agents import Assessment
from dashboard.model.scope import Scope
from dashboard.reports.hooks import hook_health, hook_ids, hook_list
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_list import ListedHook, Order
from dashboard.reports.hooks.hook_runs import BAD, OUTCOME_GLYPHS, HookRecords, HookRun

if TYPE_CHECKING:
    from dashboard.live.snapshot import Snapshot

_SHOWN_WARNINGS = 10
#: While following, a run that began this long before it was indexed is history.
_HISTORY_SECONDS = 600
_TRACE_SECONDS = 3
#: Inputs and outputs are read for this many runs at a time, since each can be hundreds of kilobytes.
_BATCH = 100
_NO_RUNS = "No hook runs were logged. Agents leave most passes out, and `codexdash capture on` records every run."


@click.command()
@click.option("--failed", is_flag=True, help="Only runs that failed, blocked or were killed.")
@click.option("--health", is_flag=True, help="Every hook, whether or not it has run, worst first.")
@click.option("--sort", "order", type=click.Choice(["health", "time", "name"]), help="The order of --health.")
@click.option("--causes", is_flag=True, help="--health, as each hook's failures grouped by cause.")
@click.option("--follow", is_flag=True, help="Keep running, and print each run as it starts and ends.")
@click.option("--dismiss", metavar="NAME", help="Stop counting the failures of this hook so far.")
@redact_option
@filter_options
def hooks(
    failed: bool,
    health: bool,
    order: Order | None,
    causes: bool,
    follow: bool,
    dismiss: str | None,
    redact: bool,
    **options: Any,
) -> None:
    """Hook runs and their results."""
    filters = Filters(**options)
    health = health or causes or order is not None
    if health and follow:
        raise click.UsageError("--health is a summary, so it cannot be followed.")

    async def report(backend: Backend) -> None:
        scope, masking = await filters.scope(backend), Masking.if_asked(redact)
        printer = Printer(backend.settings, masking.text)
        if follow:
            follower = _Follower(backend, scope, masking, failed=failed, as_json=filters.as_json)
            await backend.follow(follower.print_new_runs)
            return
        seen = await backend.look()
        if dismiss:
            await _dismiss(backend, seen, dismiss)
            return
        records = await backend.hook_records(structs.replace(scope, limit=None) if failed or health else scope)
        runs = records.at(seen.live)
        warnings = hook_health.warnings(runs, backend.settings.loop_failures)
        if health or not filters.as_json:
            setup = await backend.hook_setup(scope, list(map(str, working_folders())))
            warnings = setup.warnings() + warnings
        if health:
            rows = [
                row for row in hook_list.rows(setup, runs, warnings, order or "health") if not (failed and row.is_well)
            ]
            masking.learn(redact and [[row.command for row in rows], *map(_texts, runs)])
            if filters.as_json:
                print_json(masking.fields(list(map(public_json.listed_hook, rows))))
            elif causes:
                _print_patterns(rows, printer, seen.live.now)
            else:
                _print_health(rows, printer)
            warnings = [warning for warning in warnings if warning.active]
        else:
            latest = filters.latest([run for run in runs if not failed or run.outcome in BAD])
            masking.learn(redact and [_texts(run) for run in latest])
            if filters.as_json:
                await print_json_list(_as_json(backend, latest[::-1], warnings, masking))
            else:
                _print_runs(latest[::-1], printer)
        if not filters.as_json:
            _print_warnings(warnings if filters.everything else warnings[:_SHOWN_WARNINGS], printer)
            if len(warnings) > _SHOWN_WARNINGS and not filters.everything:
                click.echo(f"There are {len(warnings):,} warnings. --all lists every one.", err=True)
        masking.report()

    with_backend(report)


def _cells(run: HookRun) -> tuple[str, ...]:
    item, session = run.item, run.session
    took = units.duration(item.duration_ms)
    where = units.local(item.at), session.short_id, session.name
    return *where, run.event, run.name, run.outcome, took, hook_ids.id_of(run), run.headline


def _texts(run: HookRun) -> list[str | None]:
    return [run.item.text, run.item.detail.command, run.item.detail.reason]


async def _as_json(
    backend: Backend, runs: list[HookRun], warnings: list[HookWarning], masking: Masking
) -> AsyncIterator[Fields]:
    about_run = defaultdict(list)
    for warning in warnings:
        if warning.run:
            about_run[warning.run.item.id].append(warning)
    for start in range(0, len(runs), _BATCH):
        batch = runs[start : start + _BATCH]
        texts = await backend.hook_texts(batch)
        rows = [public_json.hook_run(run, texts[run.item.id], about_run[run.item.id]) for run in batch]
        masking.learn(rows)
        for row in rows:
            yield masking.fields(row)


def _print_runs(runs: list[HookRun], printer: Printer) -> None:
    headings = ("time", "session", "project", "event", "hook", "outcome", ">took", "id", "says")
    table = with_harness(headings, ((run.session, _cells(run)) for run in runs))
    printer.table(*table, _NO_RUNS, (">took", "harness", "session", "event", "time", "project", "id", "says"))


def _print_warnings(warnings: list[HookWarning], printer: Printer) -> None:
    for warning in warnings:
        where = f"{warning.session.name} {warning.session.short_id}: " if warning.session else ""
        printer.line(text.one_line(f"⚠ {where}{warning.message}"), "yellow")


async def _dismiss(backend: Backend, seen: Assessment, name: str) -> None:
    runs = [*seen.failing, *(warning.run for warning in seen.warnings if warning.run)]
    names = {hook_health.dismissal_of(run) for run in runs if run.name.removesuffix("?") == name}
    if not names:
        raise UserError(f"No hook named {name!r} is failing.")
    await backend.dismiss(sorted(names))
    click.echo("Dismissed. It will count again if it fails again.")


def _print_health(rows: list[ListedHook], printer: Printer) -> None:
    figures = (">fits", ">runs", ">pass", ">median", ">p95", ">waited", "recent")
    headings = ("hook", "harness", "event", "matcher", *figures, "file")
    drop = (">p95", ">median", "recent", "file", "harness", ">fits", "matcher", "event")
    printer.table(headings, map(_health_cells, rows), "No hook is configured, and none has run.", drop)


def _health_cells(row: ListedHook) -> tuple[object, ...]:
    own, health = row.configured, row.health
    matching = (own.definition.matcher, own.matched_calls) if own else (None, None)
    figures: tuple[object, ...] = (0, None, None, None, None, None)
    if health:
        recent = "".join(OUTCOME_GLYPHS[outcome] for outcome in health.recent)
        times = units.duration(health.median_ms), units.duration(health.p95_ms), health.waited_text
        figures = (health.runs, health.pass_text, *times, recent)
    return row.name, row.harness, row.event, *matching, *figures, own and text.from_home(own.definition.file)


def _print_patterns(rows: list[ListedHook], printer: Printer, now: float) -> None:
    failing = [(row, row.health.pattern) for row in rows if row.health and row.health.pattern.causes]
    for row, pattern in failing:
        printer.line(text.one_line(f"{row.name}, on {row.event} ({row.harness})"), bold=True)
        if sentences := pattern.sentences(now):
            printer.line(f"  {' '.join(sentences)}")
        for cause in pattern.causes:
            printer.line(f"  {cause.runs:>3}× {text.one_line(cause.text)}")
    if not failing:
        printer.line("No hook has failed.")


class _Follower:
    """It asks for the runs itself, because in a snapshot a burst of passes would push a failure out."""

    def __init__(self, backend: Backend, scope: Scope, masking: Masking, *, failed: bool, as_json: bool) -> None:
        self._masking = masking
        self._backend = backend
        self._scope = structs.replace(scope, limit=None)
        self._only_failed = failed
        self._as_json = as_json
        self._records = HookRecords([])
        self._revision: int | None = None
        self._looked_at = backend.clock()
        #: The runs that were last looked through. None before the first time.
        self._runs: list[HookRun] | None = None

    async def print_new_runs(self, snapshot: Snapshot) -> None:
        end_if_unread()
        if snapshot.problem:
            print_problem(snapshot.problem)
            return
        if snapshot.revision != self._revision:
            self._revision = snapshot.revision
            starts = [run.item.at for run in self._runs or () if run.outcome == "running"]
            since = min([self._looked_at - _HISTORY_SECONDS, *starts])
            self._records = await self._backend.hook_records(structs.replace(self._scope, since=since))
        self._looked_at = snapshot.now
        earlier, self._runs = self._runs, _settled(self._records.at(snapshot.live), snapshot.now)
        if self._runs is not earlier:
            new = [run for run in _new_runs(self._runs, earlier) if not self._only_failed or run.outcome in BAD]
            await self._print(new, snapshot.warnings)

    async def _print(self, runs: list[HookRun], warnings: list[HookWarning]) -> None:
        self._masking.learn([_texts(run) for run in runs])
        if self._as_json:
            async for row in _as_json(self._backend, runs, warnings, self._masking):
                print_json(row, one_line=True)
            return
        printer = Printer(self._backend.settings, self._masking.text)
        for run in runs:
            printer.line("  ".join(text.one_line(cell) for cell in _cells(run) if cell))


def _settled(runs: list[HookRun], now: float) -> list[HookRun]:
    """A printed line cannot be taken back, so a fresh trace waits for a record of the run to take its place."""
    kept = [run for run in runs if not run.item.detail.is_trace or abs(now - run.item.at) > _TRACE_SECONDS]
    return runs if len(kept) == len(runs) else kept


def _new_runs(runs: list[HookRun], earlier: list[HookRun] | None) -> list[HookRun]:
    """Oldest first. At the start, only the runs in progress are news."""

    def key(run: HookRun) -> Hashable:
        # An item's id is not part of it, because that changes when the index is rebuilt.
        return run.session.id, run.item.at, run.item.offset, run.name, run.outcome

    if earlier is None:
        return [run for run in reversed(runs) if run.outcome == "running"]
    seen = set(map(key, earlier))
    return [run for run in reversed(runs) if key(run) not in seen]
