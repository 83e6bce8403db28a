"""One hook run in full: its input, output and effect, and what has changed since its earlier runs."""

from __future__ import annotations

import asyncio
import difflib
from collections import defaultdict

from msgspec import Struct

from dashboard import text
from dashboard.index.queries import Index, IndexedFile, file_of
from dashboard.model.items import Body, Hook, Item, Patch
from dashboard.model.rerun import Effect, HookInput, HookRecord, HookTexts
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports import bodies
from dashboard.reports.hooks import hook_effects, hook_runs
from dashboard.reports.hooks.hook_runs import BAD, HookRun
from dashboard.sources import lines
from dashboard.sources.hook_output import without_timings

_DIFFED_LINES = 2000
_RECORD_LIMIT = 16 << 20


class HookDetail(Struct, frozen=True):
    run: HookRun
    #: It has its colours, and no other escapes.
    output: str
    last_pass: HookRun | None
    changed_files: list[str]
    previous_failure: HookRun | None
    #: It is empty if only timings differ.
    diff: list[str]
    input: HookInput | None
    #: Why there is no input, and what would record it.
    why_no_input: str
    effect: Effect
    subject: str = ""


async def load(index: Index, run: HookRun, live: LiveState) -> HookDetail:
    of_session = (await hook_runs.fetch(index, Scope(session_id=run.session.id))).at(live)
    run = next((other for other in of_session if other.item.id == run.item.id), run)
    earlier = [other for other in of_session if other.identity == run.identity and other.item.at < run.item.at]
    last_pass = next((other for other in earlier if other.outcome == "passed"), None)
    failure = next((other for other in earlier if other.outcome in BAD), None) if run.outcome in BAD else None
    if failure and "daemon" in (run.source, failure.source):
        failure = None  # The daemon gives no output to compare.
    found = await bodies_of(index, [run, failure] if failure else [run])
    printed = {item_id: body.output for item_id, body in found.items()}
    record = (await records(index, [run]))[run.item.id]
    return HookDetail(
        run,
        text.without_escapes(printed[run.item.id], keep_colours=True),
        last_pass,
        await _changed_files(index, run, since=last_pass.item.at if last_pass else 0),
        failure,
        _diff(printed[failure.item.id], printed[run.item.id]) if failure else [],
        record.input,
        why_no_input(run),
        hook_effects.of_run(run, record.stdout, printed[run.item.id]),
        found[run.item.id].subject,
    )


def why_no_input(run: HookRun) -> str:
    if run.source == "han":
        return "Han does not log a hook's input."
    if run.source == "capture":
        return "Its input was not kept. Either `capture_input` was false, or an older codexdash recorded it."
    missing = "input" if run.source == "transcript" else "input and output"
    return f"`codexdash capture on` would add its {missing}."


async def texts(index: Index, runs: list[HookRun]) -> dict[int, HookTexts]:
    """By the id of each run's item."""
    kept = await records(index, [run for run in runs if run.source == "capture"])
    return {
        item_id: HookTexts(body.output, body.subject or None, kept.get(item_id, HookRecord()).input)
        for item_id, body in (await bodies_of(index, runs)).items()
    }


async def records(index: Index, runs: list[HookRun]) -> dict[int, HookRecord]:
    """What only the logs hold of each run, by the id of its item."""
    by_file = defaultdict(list)
    for run in runs:
        by_file[file_of(run.item)].append(run.item)
    found = {run.item.id: HookRecord() for run in runs}
    for file in (await index.files_by_id(by_file)).values():
        found |= await asyncio.to_thread(_read_records, file, by_file[file.id])
    return found


def _read_records(file: IndexedFile, items: list[Item[Hook]]) -> dict[int, HookRecord]:
    offsets = [offset for item in items for offset in (item.offset, *item.output_offsets)]
    at = {offset: lines.record_in(line) for offset, line in lines.lines_at(file.path, offsets, _RECORD_LIMIT)}
    found = {}
    for item in items:
        result = {} if item.result_offset is None else at.get(item.result_offset, {})
        found[item.id] = file.format.hook_record(at.get(item.offset, {}), result, file.path)
    return found


async def bodies_of(index: Index, runs: list[HookRun]) -> dict[int, Body]:
    items = []
    for run in runs:
        # Some runs have no record to read. Their text is all there is, and a list holds only the start of that.
        whole = await index.item(run.item.id) if run.item.text and not run.item.output_offsets else None
        items.append(whole or run.item)
    return await bodies.load(index, items)


async def _changed_files(index: Index, run: HookRun, since: float) -> list[str]:
    session = run.session
    family = [session.id, *(child.id for child in await index.children(session.id))]
    paths: set[str] = set()
    for patch in await index.of_sessions([Patch], family):
        if since < patch.at <= run.item.at and patch.outcome == "completed":
            paths.update(path.removeprefix(f"{session.cwd}/") for path in patch.detail.paths)
    return sorted(paths)


def _diff(before: str, after: str) -> list[str]:
    def comparable(output: str) -> list[str]:
        return without_timings(text.without_escapes(output)).split("\n")[-_DIFFED_LINES:]

    # The first two lines name the files, of which there are none.
    return list(difflib.unified_diff(comparable(before), comparable(after), n=1, lineterm=""))[2:]
