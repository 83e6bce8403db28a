"""A session as one timeline: its files in order, the history that it inherited, and its hooks where they ran."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from typing import NamedTuple

from dashboard.events import Item, Session
from dashboard.index.queries import Index, IndexedFile, Scope
from dashboard.reports import escalations, hooks
from dashboard.reports.escalations import Escalation
from dashboard.reports.hooks import BAD, HookRun
from dashboard.reports.moment import Moment

_EVERYTHING = 1 << 62
_LONGEST_CHAIN = 200


@dataclass(slots=True)
class Entry:
    item: Item
    #: "inherited", "rewound", or empty.
    mark: str = ""
    hook: HookRun | None = None
    escalation: Escalation | None = None

    @property
    def outcome(self) -> str | None:
        derived = self.hook or self.escalation
        return derived.outcome if derived else self.item.outcome

    @property
    def is_failure(self) -> bool:
        return self.outcome in (*BAD, "error", "denied", "declined") or bool(self.item.exit_code)


class Timeline(NamedTuple):
    session: Session
    #: What happened. Instructions and settings are in `told`.
    entries: list[Entry]
    told: list[Entry]
    children: list[Session]

    def child_of(self, item: Item) -> Session | None:
        """The sub-agent that an item started."""
        named = (
            child for child in self.children if child.nickname == item.text and (child.started_at or 0) >= item.at - 1
        )
        return next((child for child in self.children if child.id == item.data.get("thread")), None) or next(
            named, None
        )


async def load(index: Index, session: Session, moment: Moment) -> Timeline:
    files = await index.files_of(session.id)
    entries = await rollout_entries(index, files)
    mark_rolled_back(entries)
    if not entries:
        edits = await index.latest_of_kinds(["patch"], -1, [session.id])
        entries = [Entry(item) for item in reversed(edits)]
    scope = Scope(session.id)
    requests = (await escalations.fetch(index, scope)).at(moment) if session.escalations else []
    by_id = {row.item.id: row for row in requests}
    shown, told = [], []
    for entry in entries:
        kind = entry.item.kind
        if kind in ("instruction", "settings"):
            told.append(entry)
        elif kind != "hook":
            if kind == "escalation":
                entry.escalation = by_id.get(entry.item.id)
            shown.append(entry)
    has_hooks = session.failed_hooks or any(file.format != "rollout" for file in files)
    if runs := (await hooks.fetch(index, scope)).at(moment) if has_hooks else []:
        ran = [Entry(run.item, hook=run) for run in reversed(runs)]
        shown = list(heapq.merge(shown, ran, key=lambda entry: 0 if entry.mark == "inherited" else entry.item.at))
    children = [child for child in await index.children(session.id) if child.role == "subagent"]
    return Timeline(session, shown, told, children)


async def rollout_entries(index: Index, files: list[IndexedFile], last: IndexedFile | None = None) -> list[Entry]:
    """The items of a session's rollouts. What the last file does not build on was rewound."""
    own = sorted(
        (file for file in files if file.format == "rollout" and file.summary),
        key=lambda file: (file.summary.started_at or 0, file.summary.base_offset) if file.summary else (0, 0),
    )
    if not own:
        return []
    chain = await _chain(index, last or own[-1])
    own_ids = {file.id for file in own}
    entries = []
    for file_id, end in reversed(chain.items()):
        if file_id not in own_ids:
            items = await index.file_items(file_id)
            entries += [Entry(item, "inherited") for item in items if item.offset < end]
    for file in own:
        end = chain.get(file.id, 0)
        entries += [
            Entry(item, "inherited" if item.inherited else "rewound" if item.offset >= end else "")
            for item in await index.file_items(file.id)
        ]
    return entries


async def _chain(index: Index, file: IndexedFile) -> dict[int, int]:
    """The files that a rollout's history lies in, itself first, and where each one's part ends."""
    chain = {file.id: _EVERYTHING}
    while file.summary and file.summary.base_id and len(chain) < _LONGEST_CHAIN:
        base = await index.rollout(file.summary.base_id)
        if base is None or base.id in chain:
            break
        chain[base.id], file = file.summary.base_offset, base
    return chain


def mark_rolled_back(entries: list[Entry]) -> None:
    """Older versions rewind in place, by saying how many of the user's turns to forget."""
    for position in [position for position, entry in enumerate(entries) if entry.item.kind == "rewind"]:
        left = entries[position].item.data["turns"]
        for entry in reversed(entries[:position]):
            if left <= 0 and entry.item.kind not in ("turn", "settings", "instruction"):
                break
            if entry.mark != "rewound":
                left -= entry.item.kind == "prompt"
                entry.mark = "rewound"
