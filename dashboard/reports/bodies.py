"""The long texts of items, which are read from the logs when they are shown."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from dashboard import text
from dashboard.index.queries import Index, IndexedFile, file_of
from dashboard.model.items import AnyItem, Body, Hook, Instruction, Patch, Reasoning, Script, Subagent, Tool
from dashboard.sources import lines
from dashboard.sources.lines import LineFinder

#: A larger record is mostly images, so it is named and not loaded.
_RECORD_LIMIT = 8 << 20
_SHOWN_CHARACTERS = 200_000
_MISSING = "[not loaded: the record is over 8 MiB, or its file has changed]"


async def load(index: Index, items: Sequence[AnyItem], finder: LineFinder | None = None) -> dict[int, Body]:
    """The body of each item, by its id."""
    by_file = defaultdict(list)
    for item in items:
        by_file[file_of(item)].append(item)
    files = await index.files_by_id(by_file)
    found: dict[int, Body] = {}
    for file_id, own in by_file.items():
        found |= await asyncio.to_thread(_read, files.get(file_id), own, finder)
    return found


def _has_source(item: AnyItem) -> bool:
    if isinstance(item.detail, Patch):
        return not item.detail.from_han
    return isinstance(item.detail, Script | Tool | Subagent | Reasoning | Instruction)


def _read(file: IndexedFile | None, items: list[AnyItem], finder: LineFinder | None) -> dict[int, Body]:
    """`file` is None if it has left the index."""
    offsets = [item.source_offset for item in items if _has_source(item)]
    offsets += [item.offset for item in items if isinstance(item.detail, Hook) and item.detail.has_own_subject]
    offsets += [offset for item in items for offset in item.output_offsets]
    lines_at = finder.lines_at if finder else lines.lines_at
    found = lines_at(file.path, offsets, _RECORD_LIMIT) if file and offsets else ()
    records = {offset: lines.record_in(line) for offset, line in found}

    def source_of(item: AnyItem) -> str:
        if not _has_source(item):
            return ""
        record = records.get(item.source_offset)
        return file.format.source(item, record) if file and record is not None else _MISSING

    def output_of(item: AnyItem) -> str:
        if isinstance(item.detail, Hook) and not item.output_offsets:
            return item.text
        return "\n".join(
            file.format.output(item, records[offset], file.path) if file and offset in records else _MISSING
            for offset in item.output_offsets
        )

    def subject_of(item: AnyItem) -> str:
        if not isinstance(item.detail, Hook):
            return ""
        if file and item.detail.has_own_subject and item.offset in records:
            return text.clip(file.format.source(item, records[item.offset]), Hook.LONGEST_TEXT)
        return item.detail.subject or ""

    def shown(whole: str) -> str:
        return text.clip_middle(whole, _SHOWN_CHARACTERS)

    return {item.id: Body(shown(source_of(item)), shown(output_of(item)), subject_of(item)) for item in items}
