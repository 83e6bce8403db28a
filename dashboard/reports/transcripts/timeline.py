"""A session as one timeline: its files in order, the history that it inherited, and its hooks where they ran."""

from __future__ import annotations

import heapq
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dashboard.index.merging import transcript_order
from dashboard.index.queries import Index, IndexedFile
from dashboard.model.items import (
    AnyItem,
    Escalation,
    Hook,
    Instruction,
    Outcome,
    Patch,
    Prompt,
    Rewind,
    SettingsChange,
    Title,
    ToolCall,
    Turn,
)
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import LiveState
from dashboard.reports import escalations
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks import hook_runs
from dashboard.reports.hooks.hook_runs import BAD, HookRun

Mark = Literal["", "inherited", "rewound"]
_WHOLE_FILE = 1 << 62
_LONGEST_CHAIN = 200


class Entry(Struct):
    item: AnyItem
    mark: Mark = ""
    #: For a hook or an escalation, the same item with what is derived from the present.
    hook: HookRun | None = None
    escalation: EscalationRow | None = None

    @property
    def outcome(self) -> Outcome | None:
        derived = self.hook or self.escalation
        return derived.outcome if derived else self.item.outcome

    @property
    def is_failure(self) -> bool:
        return self.outcome in (*BAD, "error", "denied", "declined") or bool(self.item.exit_code)


class Timeline(Struct, frozen=True):
    session: Session
    #: What happened.
    entries: list[Entry]
    #: The instructions and the changes of settings, which are kept apart from what happened.
    instructions: list[Entry]
    subagents: list[Session]

    def subagent_started_by(self, item: AnyItem) -> Session | None:
        agent_id = item.detail.agent_id if isinstance(item.detail, ToolCall) else None
        for child in self.subagents:
            if child.id == agent_id:
                return child
        # Not every log gives the sub-agent's id, so its name and its start are the next best thing.
        for child in self.subagents:
            if child.lineage.nickname == item.text and (child.started_at or 0) >= item.at - 1:
                return child
        return None


async def load(index: Index, session: Session, live: LiveState, store: Path | None = None) -> Timeline:
    scope = Scope(session_id=session.id)
    files = await index.files_of(session.id)
    logged = await _transcript_entries(index, transcripts_among(files))
    _mark_rewound(logged)
    if not logged:
        # With no transcript, Han's records of edits are all that is known of the work.
        logged = [Entry(item) for item in reversed(await index.of_sessions([Patch], [session.id]))]
    requests = (await escalations.fetch(index, scope, store)).at(live) if session.counts.escalations else []
    requests_by_id = {row.item.id: row for row in requests}
    entries, instructions = [], []
    has_hooks = any(file.format.content == "hooks" for file in files)
    for entry in logged:
        kind = type(entry.item.detail)
        if is_instruction(entry.item):
            instructions.append(entry)
        elif kind is Hook:  # Hooks are merged in below, each run once.
            has_hooks = True
        elif kind is not Title:
            if kind is Escalation:
                entry.escalation = requests_by_id.get(entry.item.id)
            entries.append(entry)
    if has_hooks:
        runs = [Entry(run.item, hook=run) for run in reversed((await hook_runs.fetch(index, scope)).at(live))]
        entries = list(heapq.merge(entries, runs, key=own_time))
    return Timeline(session, entries, instructions, await subagents(index, session))


async def subagents(index: Index, session: Session) -> list[Session]:
    return [child for child in await index.children(session.id) if child.lineage.role == "subagent"]


def is_instruction(item: AnyItem) -> bool:
    return type(item.detail) in (Instruction, SettingsChange)


def own_time(entry: Entry) -> float:
    """A copy of a parent's history bears the time of the copying, but it comes before all of a session's own hooks."""
    return 0 if entry.mark == "inherited" else entry.item.at


def transcripts_among(files: list[IndexedFile]) -> list[IndexedFile]:
    """Oldest first."""
    summaries = {file.id: file.summary for file in files if file.summary and file.summary.transcript}
    return sorted(
        (file for file in files if file.id in summaries), key=lambda file: transcript_order(summaries[file.id])
    )


async def _transcript_entries(index: Index, own: list[IndexedFile]) -> list[Entry]:
    """The items of a session's transcripts. What the last of them does not build on was rewound."""
    if not own:
        return []
    own_ids = {file.id for file in own}
    ends = await history_ends(index, own[-1])
    entries = []
    for file_id, end in reversed(ends.items()):
        if file_id not in own_ids:
            entries += [Entry(item, "inherited") for item in await index.file_items(file_id) if item.offset < end]
    for file in own:
        end = ends.get(file.id, 0)
        for item in await index.file_items(file.id):
            if item.inherited:
                entries.append(Entry(item, "inherited"))
            else:
                entries.append(Entry(item, "rewound" if item.offset >= end else ""))
    return entries


async def history_ends(index: Index, file: IndexedFile) -> dict[int, int]:
    """For each file that a transcript's history lies in, itself first, the offset at which that part ends."""
    ends = {file.id: _WHOLE_FILE}
    while len(ends) < _LONGEST_CHAIN:
        transcript = file.summary.transcript if file.summary else None
        if transcript is None or transcript.base_id is None:
            break
        base = await index.transcript(transcript.base_id)
        if base is None or base.id in ends:
            break
        ends[base.id] = transcript.base_offset
        file = base
    return ends


def _mark_rewound(entries: list[Entry]) -> None:
    """Some versions rewind within one file, by logging how many of the user's turns to forget."""
    standing: list[Entry] = []
    for entry in entries:
        if entry.mark == "rewound":
            continue
        if isinstance(entry.item.detail, Rewind):
            _take_back(standing, entry.item.detail.turns)
        standing.append(entry)


def _take_back(standing: list[Entry], turns: int) -> None:
    # The start of a turn, with its settings and instructions, comes just before its prompt and goes with it.
    while standing and (turns > 0 or isinstance(standing[-1].item.detail, Turn | SettingsChange | Instruction)):
        entry = standing.pop()
        entry.mark = "rewound"
        if isinstance(entry.item.detail, Prompt):
            turns -= 1
