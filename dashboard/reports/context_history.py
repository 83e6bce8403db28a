"""What the model had been through at any point of a transcript, leaving out what had been rewound by then."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from dashboard.index.queries import Index, IndexedFile
from dashboard.model.items import AnyItem, Prompt, Rewind


class ContextHistory:
    """Each item is linked to the one before it, so a file is gone through once however many points are asked about."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._items: dict[int, list[AnyItem]] = {}
        self._previous: dict[int, AnyItem | None] = {}
        #: The item that each file's history goes on from.
        self._starts: dict[int, AnyItem | None] = {}

    async def load(self, file: IndexedFile) -> list[AnyItem]:
        """Returns the file's items. The files that it builds on are loaded too, and unrelated ones are forgotten."""
        unread: dict[int, IndexedFile] = {}
        base: IndexedFile | None = file
        while base and base.id not in self._items and base.id not in unread:
            unread[base.id] = base
            transcript = base.summary.transcript if base.summary else None
            base = await self._index.transcript(transcript.base_id) if transcript and transcript.base_id else None
        if base is None or base.id in unread:
            base = None
            self._items, self._previous, self._starts = {}, {}, {}
        for each in reversed(unread.values()):
            self._link(each.id, await self._index.file_items(each.id), self._start_of(each, base))
            base = each
        return self._items[file.id]

    def _start_of(self, file: IndexedFile, base: IndexedFile | None) -> AnyItem | None:
        if base is None or file.summary is None or file.summary.transcript is None:
            return None
        items = self._items[base.id]
        count = bisect_left(items, file.summary.transcript.base_offset, key=lambda item: item.offset)
        return items[count - 1] if count else self._starts[base.id]

    def _link(self, file_id: int, items: list[AnyItem], last: AnyItem | None) -> None:
        self._items[file_id] = items
        self._starts[file_id] = last
        for item in items:
            turns = item.detail.turns if isinstance(item.detail, Rewind) else 0
            while last and turns > 0:
                if isinstance(last.detail, Prompt):
                    turns -= 1
                last = self._previous[last.id]
            self._previous[item.id] = last
            last = item

    def before(self, item: AnyItem) -> Iterator[AnyItem]:
        """What led up to an item of the file that was loaded last, newest first."""
        earlier = self._previous.get(item.id)
        while earlier:
            yield earlier
            earlier = self._previous[earlier.id]
