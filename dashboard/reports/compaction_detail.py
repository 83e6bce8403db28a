"""The context window before one compaction, item by item, and how full the session's window was over time."""

from __future__ import annotations

import asyncio
from collections import Counter
from typing import NamedTuple

from dashboard.index.queries import Index, file_of
from dashboard.model.items import (
    AnyItem,
    Compaction,
    ContentGroup,
    Item,
    Message,
    Prompt,
    Reply,
    ToolCall,
    WindowContents,
    WindowEntry,
    is_a,
)
from dashboard.model.session import Session
from dashboard.reports import timeline
from dashboard.reports.compactions import CompactionRow
from dashboard.sources import lines

#: A harness may shorten a long prompt in the middle, so only its start identifies it.
_IDENTIFYING_CHARACTERS = 80


class HeldEntry(NamedTuple):
    """Something that was in the context window."""

    group: ContentGroup
    text: str
    #: None where the log does not record what a compaction kept.
    kept: bool | None
    #: None if it cannot be found in the timeline.
    item: AnyItem | None
    #: Whether the compaction before this one put it there.
    carried_over: bool = False


class FillPoint(NamedTuple):
    at: float
    tokens: int


class CompactionDetail(NamedTuple):
    compaction: CompactionRow
    #: The dropped prompts come first, and then the rest in order.
    held: list[HeldEntry]
    #: All of the session's compactions, oldest first.
    chain: list[Item[Compaction]]
    fill: list[FillPoint]

    def contents(self, *, kept: bool) -> WindowContents:
        contents = WindowContents()
        for entry in self.held:
            if entry.kept is kept:
                contents.add(entry.group)
        return contents


async def load(index: Index, row: CompactionRow) -> CompactionDetail:
    whole = await index.item(row.item.id)
    target = whole if whole and is_a(whole, Compaction) else row.item
    files = await index.files_of(row.session.id)
    its_file = next((file for file in files if file.id == file_of(target)), None)
    entries = await timeline.transcript_entries(index, files, its_file)
    position = next((place for place, entry in enumerate(entries) if entry.item.id == target.id), 0)
    # Only the rewinds before the compaction count. A later one took nothing out of this window.
    timeline.mark_rewound(entries[:position])
    before = [entry.item for entry in entries[:position] if entry.mark != "rewound"]
    held = _with_fates(await _window_before(index, before), await _kept_by(index, target))
    own = [entry.item for entry in entries if entry.mark != "inherited"]
    chain = [item for item in own if is_a(item, Compaction)]
    return CompactionDetail(CompactionRow(target, row.session), held, chain, _fill(own, row.session))


async def _window_before(index: Index, items: list[AnyItem]) -> list[tuple[WindowEntry, HeldEntry]]:
    """What the last compaction among some items kept, and what came after it."""
    carried: list[WindowEntry] = []
    start = 0
    for position in reversed(range(len(items))):
        item = items[position]
        if is_a(item, Compaction):
            carried, start = await _kept_by(index, item) or [], position + 1
            break
    earlier = {_identity(entry): item for item in items[:start] if (entry := _as_entry(item))}
    window = [
        (entry, HeldEntry(entry.group, entry.text, None, earlier.get(_identity(entry)), True)) for entry in carried
    ]
    for item in items[start:]:
        if entry := _as_entry(item):
            window.append((entry, HeldEntry(entry.group, entry.text, None, item)))
    return window


def _with_fates(window: list[tuple[WindowEntry, HeldEntry]], kept: list[WindowEntry] | None) -> list[HeldEntry]:
    if kept is None:
        return [held for _, held in window]
    survivors = Counter(map(_identity, kept))
    judged = []
    for entry, held in reversed(window):  # Of two that are alike, it is the later that was kept.
        judged.append(held._replace(kept=survivors[_identity(entry)] > 0))
        survivors[_identity(entry)] -= 1
    judged.reverse()
    return sorted(judged, key=lambda held: held.group != "prompts" or bool(held.kept))


def _fill(items: list[AnyItem], session: Session) -> list[FillPoint]:
    points = []
    for item in items:
        if item.context is not None:
            points.append(FillPoint(item.at, item.context))
        if isinstance(item.detail, Compaction) and item.detail.tokens_after is not None:
            points.append(FillPoint(item.at, item.detail.tokens_after))
    if session.context.used is not None and session.last_activity_at:
        points.append(FillPoint(session.last_activity_at, session.context.used))
    return points


def _as_entry(item: AnyItem) -> WindowEntry | None:
    match item.detail:
        case Prompt():
            return WindowEntry("prompts", item.text)
        case Message() if item.name == Message.FROM_PARENT:
            return WindowEntry("prompts", item.text)
        case Reply():
            return WindowEntry("replies", item.text)
        case ToolCall(call_id=str(call_id)):
            return WindowEntry("tool_calls", item.text or item.name, call_id)
    return None


def _identity(entry: WindowEntry) -> tuple[str, str]:
    return entry.group, entry.call_id or entry.text.replace("[image]", "").strip()[:_IDENTIFYING_CHARACTERS]


async def _kept_by(index: Index, item: Item[Compaction]) -> list[WindowEntry] | None:
    file = (await index.files_by_id([file_of(item)])).get(file_of(item))
    if file is None or item.detail.kept is None:
        return None

    def read() -> list[WindowEntry] | None:
        for _, line in lines.lines_at(file.path, [item.offset]):
            return file.format.kept_by(item, lines.record_in(line))
        return None

    return await asyncio.to_thread(read)


async def count_dropped(index: Index, rows: list[CompactionRow]) -> None:
    """Fill in what was dropped where the reader could not, because the window began in another file or was rewound."""
    for row in rows:
        compaction = row.item.detail
        if compaction.kept is not None and compaction.dropped is None:
            compaction.dropped = (await load(index, row)).contents(kept=False)
