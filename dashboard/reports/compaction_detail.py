"""A session's context over time, and the window before one compaction, item by item."""

from __future__ import annotations

import asyncio
from collections import Counter
from typing import NamedTuple

from dashboard.events import TOOL_KINDS, Item
from dashboard.harnesses.codex.rollout import bodies, compaction
from dashboard.harnesses.codex.rollout.compaction import GROUPS, Carried
from dashboard.index.queries import Index, file_of
from dashboard.reports import timeline
from dashboard.reports.compactions import Compaction
from dashboard.sources import lines

#: Codex shortens a long prompt in the middle, so its start is what identifies it.
_IDENTIFYING_CHARACTERS = 80


class Held(NamedTuple):
    """Something that was in the window."""

    group: str
    text: str
    #: None where the log does not record what a compaction kept.
    kept: bool | None
    #: None if it cannot be found in the timeline.
    item: Item | None
    carried_over: bool = False


class Window(NamedTuple):
    compaction: Compaction
    #: Dropped prompts first, then the rest in order.
    held: list[Held]
    #: The session's compactions, oldest first.
    chain: list[Item]
    #: The time and size of the context.
    fill: list[tuple[float, int]]

    def counts(self, *, kept: bool) -> dict[str, int]:
        counted = Counter(entry.group for entry in self.held if entry.kept is kept)
        return {group: counted[group] for group in GROUPS}


async def load(index: Index, row: Compaction) -> Window:
    target = await index.item(row.item.id) or row.item
    files = await index.files_of(row.session.id)
    its_file = next((file for file in files if file.id == file_of(target)), None)
    entries = await timeline.rollout_entries(index, files, its_file)
    position = next((place for place, entry in enumerate(entries) if entry.item.id == target.id), 0)
    timeline.mark_rolled_back(entries[:position])  # A later rewind took nothing out of this window.
    before = [entry.item for entry in entries[:position] if entry.mark != "rewound"]
    start = next((place for place in reversed(range(len(before))) if before[place].kind == "compaction"), -1)
    carried_in = (await _carried(index, before[start]) or []) if start >= 0 else []
    carried_out = await _carried(index, target)

    survivors = Counter(_identity(entry) for entry in carried_out or [])
    earlier = {_identity(entry): item for item in before[: max(start, 0)] if (entry := _as_carried(item))}
    inside = [(entry, earlier.get(_identity(entry)), True) for entry in carried_in]
    inside += [(entry, item, False) for item in before[start + 1 :] if (entry := _as_carried(item))]
    held = []
    for entry, item, carried_over in reversed(inside):  # Of two alike, Codex keeps the later.
        kept = None if carried_out is None else survivors[_identity(entry)] > 0
        survivors[_identity(entry)] -= 1
        held.append(Held(entry.group, entry.text, kept, item, carried_over))
    held.reverse()
    held.sort(key=lambda entry: (entry.group, entry.kept) != ("prompts", False))

    own = [entry.item for entry in entries if entry.mark != "inherited"]
    chain = [item for item in own if item.kind == "compaction"]
    return Window(Compaction(target, row.session), held, chain, _fill(own, row))


def _fill(items: list[Item], row: Compaction) -> list[tuple[float, int]]:
    points = []
    for item in items:
        sizes = (item.context, item.data.get("tokens_after")) if item.kind == "compaction" else (item.context,)
        points += [(item.at, size) for size in sizes if size is not None]
    session = row.session
    if session.context_tokens is not None and session.last_activity_at:
        points.append((session.last_activity_at, session.context_tokens))
    return points


def _as_carried(item: Item) -> Carried | None:
    if item.kind == "prompt" or (item.kind, item.name) == ("message", "parent"):
        return Carried("prompts", item.text, "")
    if item.kind == "reply":
        return Carried("replies", item.text, "")
    if item.kind in TOOL_KINDS and "call_id" in item.data:
        return Carried("tool_calls", item.text or item.name, item.data["call_id"])
    return None


def _identity(entry: Carried) -> tuple[str, str]:
    return entry.group, entry.call_id or entry.text.replace("[image]", "").strip()[:_IDENTIFYING_CHARACTERS]


async def _carried(index: Index, item: Item) -> list[Carried] | None:
    if "kept" not in item.data:
        return None
    path = (await index.paths([file_of(item)])).get(file_of(item), "")

    def read() -> list[Carried] | None:
        for _, line in lines.lines_at(path, [item.offset]):
            return list(compaction.carried(bodies.payload(lines.record_in(line))))
        return None

    return await asyncio.to_thread(read)


async def complete(index: Index, rows: list[Compaction]) -> None:
    """Count what was dropped where the reader could not, because the window began in another file or was rewound."""
    for row in rows:
        if "kept" in row.item.data and "dropped" not in row.item.data:
            row.item.data["dropped"] = (await load(index, row)).counts(kept=False)
