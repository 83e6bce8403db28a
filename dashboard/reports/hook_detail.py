"""One hook run in full: its output, what changed since it last passed, and how it differs from its last failure."""

from __future__ import annotations

import difflib
from typing import NamedTuple

from dashboard import text
from dashboard.index.queries import Index, Scope
from dashboard.reports import bodies, hooks
from dashboard.reports.hooks import BAD, HookRun
from dashboard.reports.moment import Moment
from dashboard.sources.hook_output import without_timings

_DIFFED_LINES = 2000


class HookDetail(NamedTuple):
    run: HookRun
    #: With its colours, and no other escapes.
    output: str
    last_pass: HookRun | None
    changed_files: list[str]
    previous_failure: HookRun | None
    #: Empty when only timings differ.
    diff: list[str]


async def load(index: Index, run: HookRun, moment: Moment) -> HookDetail:
    session_id = run.session.id
    own = (await hooks.fetch(index, Scope(session_id))).at(moment)
    run = next((other for other in own if other.item.id == run.item.id), run)
    earlier = [other for other in own if other.identity == run.identity and other.item.at < run.item.at]
    last_pass = next((other for other in earlier if other.outcome == "passed"), None)
    failure = next((other for other in earlier if other.outcome in BAD), None) if run.outcome in BAD else None

    family = [session_id, *(child.id for child in await index.children(session_id))]
    start, folder = last_pass.item.at if last_pass else 0, f"{run.session.cwd}/"
    patches = [patch for patch in await index.latest_of_kinds(["patch"], -1, family) if start < patch.at <= run.item.at]
    applied = (patch for patch in patches if patch.outcome == "completed")
    files = sorted({path.removeprefix(folder) for patch in applied for path in patch.data["files"]})

    items = [await index.item(other.item.id) or other.item for other in (run, failure) if other]
    loaded = await bodies.load(index, items)
    outputs = [loaded[item.id].output for item in items]
    diff = _diff(outputs[1], outputs[0]) if failure else []
    return HookDetail(run, text.without_escapes(outputs[0], keep_colours=True), last_pass, files, failure, diff)


def _diff(before: str, after: str) -> list[str]:
    old, new = (without_timings(text.without_escapes(side)).split("\n")[-_DIFFED_LINES:] for side in (before, after))
    return list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
