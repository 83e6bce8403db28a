"""The context window before one compaction, item by item, and how full the session's window was over time."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct, structs

from dashboard.index.queries import Index, IndexedFile, file_of
from dashboard.model.hosts import Time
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
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.context_history import ContextHistory
from dashboard.reports.transcripts import timeline
from dashboard.sources import lines

#: A harness may shorten a long prompt in the middle, so only its start identifies it.
_IDENTIFYING_CHARACTERS = 80


class HeldEntry(Struct, frozen=True):
    """Something that was in the context window."""

    group: ContentGroup
    text: str
    #: None where the log does not record what a compaction kept.
    kept: bool | None
    #: None if it cannot be found in the timeline.
    item: AnyItem | None
    #: Whether the compaction before this one put it there.
    carried_over: bool = False


class FillPoint(Struct, frozen=True):
    at: Time
    tokens: int


class CompactionDetail(Struct, frozen=True):
    compaction: CompactionRow
    #: The dropped prompts come first, and then the rest in order.
    held: list[HeldEntry]
    #: All of the session's compactions, oldest first.
    chain: list[Item[Compaction]]
    fill: list[FillPoint]

    def contents(self, *, kept: bool) -> WindowContents:
        return _contents(self.held, kept=kept)


class _Window(NamedTuple):
    """What the context window held before a compaction."""

    #: The compaction that it began with.
    opened_by: Item[Compaction] | None
    added: list[AnyItem]


#: What each compaction kept, by its id. One is missing where the log does not say.
_Kept = dict[int, list[WindowEntry]]


async def load(index: Index, row: CompactionRow) -> CompactionDetail:
    whole = await index.item(row.item.id)
    target = whole if whole and is_a(whole, Compaction) else row.item
    history = ContextHistory(index)
    own: list[AnyItem] = []
    before: list[AnyItem] = []
    for file in timeline.transcripts_among(await index.files_of(row.session.id)):
        own += [item for item in await history.load(file) if not item.inherited]
        if file.id == file_of(target):
            before = list(history.before(target))
    window = _window(before)
    kept = await _kept_by(index, [target, window.opened_by])
    held = _with_fates(_held_in(window, kept, reversed(before[len(window.added) :])), kept.get(target.id))
    chain = [item for item in own if is_a(item, Compaction)]
    return CompactionDetail(CompactionRow(target, row.session), held, chain, _fill(own, row.session))


async def count_dropped(index: Index, rows: list[CompactionRow]) -> None:
    """Fill in what was dropped where the reader could not, because the window began in another file or was rewound."""
    uncounted = [row.item for row in rows if row.item.detail.kept is not None and row.item.detail.dropped is None]
    history = ContextHistory(index)
    # Going session by session lets the files of one share what has been loaded.
    for file, targets in await _by_file(index, sorted(uncounted, key=lambda item: item.session_id)):
        await history.load(file)
        windows = [_window(history.before(target)) for target in targets]
        kept = await _kept_by(index, [*targets, *(window.opened_by for window in windows)])
        for target, window in zip(targets, windows, strict=True):
            held = _with_fates(_held_in(window, kept), kept.get(target.id))
            target.detail.dropped = _contents(held, kept=False)


def _contents(held: list[HeldEntry], *, kept: bool) -> WindowContents:
    contents = WindowContents()
    for entry in held:
        if entry.kept is kept:
            contents.add(entry.group)
    return contents


def _window(newest_first: Iterable[AnyItem]) -> _Window:
    added: list[AnyItem] = []
    for item in newest_first:
        if is_a(item, Compaction):
            return _Window(item, added[::-1])
        added.append(item)
    return _Window(None, added[::-1])


def _held_in(window: _Window, kept: _Kept, earlier: Iterable[AnyItem] = ()) -> list[tuple[WindowEntry, HeldEntry]]:
    """What was carried into a window, and what came after it. The items of the former are looked for in `earlier`."""
    carried = kept.get(window.opened_by.id, []) if window.opened_by else []
    origins = {_identity(entry): item for item in earlier if (entry := _as_entry(item))}
    held = [(entry, HeldEntry(entry.group, entry.text, None, origins.get(_identity(entry)), True)) for entry in carried]
    for item in window.added:
        if entry := _as_entry(item):
            held.append((entry, HeldEntry(entry.group, entry.text, None, item)))
    return held


def _with_fates(window: list[tuple[WindowEntry, HeldEntry]], kept: list[WindowEntry] | None) -> list[HeldEntry]:
    if kept is None:
        return [held for _, held in window]
    survivors = Counter(map(_identity, kept))
    judged = []
    for entry, held in reversed(window):  # Of two that are alike, it is the later that was kept.
        judged.append(structs.replace(held, kept=survivors[_identity(entry)] > 0))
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


async def _by_file(index: Index, items: list[Item[Compaction]]) -> list[tuple[IndexedFile, list[Item[Compaction]]]]:
    groups = defaultdict(list)
    for item in items:
        groups[file_of(item)].append(item)
    files = await index.files_by_id(groups)
    return [(files[file_id], group) for file_id, group in groups.items() if file_id in files]


async def _kept_by(index: Index, compactions: list[Item[Compaction] | None]) -> _Kept:
    """Each file is read once, because a compressed one can only be read from its start."""
    kept: _Kept = {}
    for file, group in await _by_file(index, [item for item in compactions if item and item.detail.kept is not None]):
        written_out = [item for item in group if item.detail.kept_offsets is None]
        if written_out:
            kept |= await asyncio.to_thread(_read_kept, file, written_out)
        if len(written_out) < len(group):
            kept |= _pointed_at(await index.file_items(file.id), group)
    return kept


def _pointed_at(logged: list[AnyItem], compactions: list[Item[Compaction]]) -> _Kept:
    """What was kept by the compactions whose records only point at other records."""
    by_offset = defaultdict(list)
    for item in logged:
        if entry := _as_entry(item):
            by_offset[item.offset].append(entry)
    return {
        item.id: [entry for offset in item.detail.kept_offsets for entry in by_offset[offset]]
        for item in compactions
        if item.detail.kept_offsets is not None
    }


def _read_kept(file: IndexedFile, compactions: list[Item[Compaction]]) -> _Kept:
    by_offset = {item.offset: item for item in compactions}
    kept: _Kept = {}
    for offset, line in lines.lines_at(file.path, by_offset):
        item = by_offset[offset]
        if (entries := file.format.kept_by(item, lines.record_in(line))) is not None:
            kept[item.id] = entries
    return kept
