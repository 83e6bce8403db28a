"""One hook run in full: its output, what changed since it last passed, and how it differs from its last failure."""

from __future__ import annotations

import difflib
from typing import NamedTuple

from dashboard import text
from dashboard.index.queries import Index
from dashboard.model.items import Patch
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports import bodies, hooks
from dashboard.reports.hooks import BAD, HookRun
from dashboard.sources.hook_output import without_timings

_DIFFED_LINES = 2000


class HookDetail(NamedTuple):
    run: HookRun
    #: It has its colours, and no other escapes.
    output: str
    last_pass: HookRun | None
    changed_files: list[str]
    previous_failure: HookRun | None
    #: It is empty if only timings differ.
    diff: list[str]


async def load(index: Index, run: HookRun, live: LiveState) -> HookDetail:
    of_session = (await hooks.fetch(index, Scope(session_id=run.session.id))).at(live)
    run = next((other for other in of_session if other.item.id == run.item.id), run)
    earlier = [other for other in of_session if other.identity == run.identity and other.item.at < run.item.at]
    last_pass = next((other for other in earlier if other.outcome == "passed"), None)
    failure = next((other for other in earlier if other.outcome in BAD), None) if run.outcome in BAD else None
    if failure and "daemon" in (run.source, failure.source):
        failure = None  # The daemon gives no output to compare.
    printed = await outputs(index, [run, failure] if failure else [run])
    return HookDetail(
        run,
        text.without_escapes(printed[run.item.id], keep_colours=True),
        last_pass,
        await _changed_files(index, run, since=last_pass.item.at if last_pass else 0),
        failure,
        _diff(printed[failure.item.id], printed[run.item.id]) if failure else [],
    )


async def outputs(index: Index, runs: list[HookRun]) -> dict[int, str]:
    """What each run printed, by the id of its item."""
    items = []
    for run in runs:
        # Some runs have no record to read. Their text is all there is, and a list holds only the start of that.
        whole = await index.item(run.item.id) if run.item.text and not run.item.output_offsets else None
        items.append(whole or run.item)
    return {item_id: body.output for item_id, body in (await bodies.load(index, items)).items()}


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
