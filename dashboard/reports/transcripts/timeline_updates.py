"""Keeps an open timeline current by loading only what has changed.

The backend remembers nothing between calls. Each update carries a bookmark, which the caller sends with its next call.
"""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left
from itertools import accumulate
from pathlib import Path

from msgspec import Struct, field

from dashboard.index.queries import Index, IndexedFile
from dashboard.model.hosts import Time
from dashboard.model.indexing import FileProgress
from dashboard.model.items import AnyItem, Escalation, Hook, Patch, Rewind, Title
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import LiveState
from dashboard.reports import escalations
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks import hook_runs
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.reports.transcripts import timeline
from dashboard.reports.transcripts.timeline import Entry, Timeline

#: A run that has just been logged can account for a trace that is this much older than it.
_TRACE_SLACK_SECONDS = 1


class Bookmark(Struct):
    """How much of a timeline the caller has."""

    files: dict[int, FileProgress]
    #: The time of the oldest hook run, and of the oldest escalation, that can change with no new record in these files.
    open_hooks_since: float | None
    open_escalations_since: float | None


class Changes(Struct):
    #: The transcript's items that are new or have changed. The new ones are in order.
    items: list[AnyItem] = field(default_factory=list)
    escalations: list[EscalationRow] = field(default_factory=list)
    #: These runs, oldest first, take the place of all those from `runs_since` on.
    runs: list[HookRun] = field(default_factory=list)
    runs_since: Time | None = None
    subagents: list[Session] = field(default_factory=list)


class TimelineUpdate(Struct):
    """It holds either the whole timeline, or the changes to the one that the caller has."""

    session: Session
    bookmark: Bookmark
    whole: Timeline | None = None
    changes: Changes = field(default_factory=Changes)


async def fetch(
    index: Index, session: Session, live: LiveState, bookmark: Bookmark | None, store: Path | None = None
) -> TimelineUpdate:
    session = (await index.sessions_by_id([session.id])).get(session.id, session)
    files = await index.files_of(session.id)
    transcripts = timeline.transcripts_among(files)
    ends = await timeline.history_ends(index, transcripts[-1]) if transcripts else {}
    parent_files = await index.files_of(session.lineage.parent_id) if session.lineage.parent_id else []
    # Han logs a sub-agent's hooks under its parent.
    hook_files = [file for file in files + parent_files if file.format.content == "hooks"]
    file_ids = {*ends, *(file.id for file in transcripts + hook_files)}
    # This is read before the items are, so that a write in between is sent twice and is never missed.
    progress = await index.progress_of(file_ids)

    items = None
    if bookmark and progress.keys() == file_ids and _is_continuation(bookmark.files, progress):
        items = await _transcript_changes(index, transcripts, ends, bookmark.files)
    if bookmark is None or items is None:
        whole = await timeline.load(index, session, live, store)
        runs = [entry.hook for entry in whole.entries if entry.hook]
        requests = [entry.escalation for entry in whole.entries if entry.escalation]
        return TimelineUpdate(session, _bookmark(progress, runs, requests), whole)

    hook_items = [item for file in hook_files for item in await index.items_since(bookmark.files[file.id])]
    changes = Changes([item for item in items if not isinstance(item.detail, Hook | Title)])
    if not any(progress[file_id].item_count for file_id in ends):
        # With no transcript, Han's records of edits are all that is known of the work.
        changes.items = [
            item for item in hook_items if isinstance(item.detail, Patch) and item.session_id == session.id
        ]
    if (since := _earliest(items + hook_items, Hook, bookmark.open_hooks_since)) is not None:
        changes.runs_since = since - _TRACE_SLACK_SECONDS
        changes.runs = await _runs_since(index, session, live, changes.runs_since)
    if (since := _earliest(items, Escalation, bookmark.open_escalations_since)) is not None:
        rows = (await escalations.fetch(index, Scope(session_id=session.id, since=since), store)).at(live)
        changes.escalations = [row for row in rows if row.item.id != escalations.UNLOGGED]
    changes.subagents = await timeline.subagents(index, session)
    return TimelineUpdate(session, _bookmark(progress, changes.runs, changes.escalations), changes=changes)


def _is_continuation(before: dict[int, FileProgress], now: dict[int, FileProgress]) -> bool:
    """Whether these are the same files, and none has been read again from its start."""
    return before.keys() == now.keys() and all(before[file].reading == now[file].reading for file in now)


async def _transcript_changes(
    index: Index, transcripts: list[IndexedFile], ends: dict[int, int], known: dict[int, FileProgress]
) -> list[AnyItem] | None:
    """None if more has happened than items changing and others joining the end."""
    own = {file.id for file in transcripts}
    changed = []
    for file_id in own | ends.keys():
        for item in await index.items_since(known[file_id]):
            if file_id not in own and item.offset >= ends[file_id]:
                continue  # The parent of a fork has gone on.
            is_new = item.id >= known[file_id].next_item_id
            if is_new and (file_id != transcripts[-1].id or isinstance(item.detail, Rewind)):
                return None
            changed.append(item)
    return changed


def _earliest(items: list[AnyItem], kind: type[Hook | Escalation], open_since: float | None) -> float | None:
    times = [item.at for item in items if isinstance(item.detail, kind)]
    if open_since is not None:
        times.append(open_since)
    return min(times, default=None)


async def _runs_since(index: Index, session: Session, live: LiveState, since: float) -> list[HookRun]:
    # A scope that names one session would read all of its runs, however old.
    family = (session.id, session.lineage.parent_id or session.id)
    runs = (await hook_runs.fetch(index, Scope(among=frozenset(family), since=since))).at(live)
    return [run for run in reversed(runs) if run.session.id == session.id]


def _bookmark(progress: dict[int, FileProgress], runs: list[HookRun], requests: list[EscalationRow]) -> Bookmark:
    running = [run.item.at for run in runs if run.outcome == "running"]
    undecided = [row.item.at for row in requests if row.item.outcome is None and row.outcome != "abandoned"]
    # The latest request always counts, because its verdict is in the reviewer's log, which may be read later.
    latest = max((row.item.at for row in requests), default=None)
    return Bookmark(progress, min(running, default=None), min(undecided, default=latest))


class OpenTimeline:
    """The caller's side, which puts the updates together."""

    def __init__(self, whole: Timeline) -> None:
        self.timeline = whole
        self._logged = [entry for entry in whole.entries if not entry.hook]
        self._runs = [entry for entry in whole.entries if entry.hook]
        self._by_id = {entry.item.id: entry for entry in self._logged + whole.instructions}
        #: The latest time up to each logged entry. Unlike the times themselves, these are always in order.
        self._times = list(accumulate(map(timeline.own_time, self._logged), max))

    def apply(self, session: Session, changes: Changes) -> None:
        """The list of entries is replaced, not changed, because a view compares it with the one that it has."""
        unsettled_since = self._times[-1] if self._times else -math.inf
        for item in changes.items:
            if known := self._by_id.get(item.id):
                known.item = item
            else:
                self._add(Entry(item, "inherited" if item.inherited else ""))
        for row in changes.escalations:
            # A prompt that is known only from the record of actions has the id of its call.
            if (known := self._by_id.get(row.item.id)) and isinstance(known.item.detail, Escalation):
                known.escalation = row
        if changes.runs_since is not None:
            unsettled_since = min(unsettled_since, changes.runs_since)
            first = bisect_left(self._runs, changes.runs_since, key=timeline.own_time)
            self._runs[first:] = [Entry(run.item, hook=run) for run in changes.runs]
        entries = self._merged_again(unsettled_since)
        self.timeline = Timeline(session, entries, self.timeline.instructions, changes.subagents)

    def _add(self, entry: Entry) -> None:
        self._by_id[entry.item.id] = entry
        if timeline.is_instruction(entry.item):
            self.timeline.instructions.append(entry)
        else:
            self._logged.append(entry)
            self._times.append(max([*self._times[-1:], timeline.own_time(entry)]))

    def _merged_again(self, since: float) -> list[Entry]:
        """The entries, with the hooks put in their places again from a time on."""
        logged = bisect_left(self._times, since)
        runs = bisect_left(self._runs, since, key=timeline.own_time)
        entries = self.timeline.entries[: logged + runs]
        entries += heapq.merge(self._logged[logged:], self._runs[runs:], key=timeline.own_time)
        return entries
