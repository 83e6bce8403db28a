"""A whole transcript on its way out, read a little at a time. It needs no index, so it runs on the caller's side."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from dashboard.model.items import AnyItem, Body, Prompt, Reply
from dashboard.reports.transcripts import export
from dashboard.reports.transcripts.timeline import Entry, Timeline

if TYPE_CHECKING:
    from dashboard.redaction.redactor import Redactor

#: `Backend.bodies`.
LoadBodies = Callable[[Sequence[AnyItem]], Awaitable[dict[int, Body]]]
#: A batch ends after this many entries, or this many bytes of the log, so that a huge session is never held whole.
_BATCH_ENTRIES = 500
_BATCH_BYTES = 4 << 20


class WholeEntry(NamedTuple):
    entry: Entry
    body: Body


def conversation(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if isinstance(entry.item.detail, Prompt | Reply)]


def _in_batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    #: Where the batch starts in each kind of file, since hook runs are logged apart from the rest.
    starts: dict[bool, int] = {}
    for entry in entries:
        batch.append(entry)
        end = entry.item.result_offset or entry.item.offset
        start = starts.setdefault(entry.hook is None, entry.item.offset)
        if len(batch) >= _BATCH_ENTRIES or abs(end - start) >= _BATCH_BYTES:
            yield batch
            batch, starts = [], {}
    if batch:
        yield batch


async def batches(load_bodies: LoadBodies, entries: list[Entry]) -> AsyncIterator[list[WholeEntry]]:
    for batch in _in_batches(entries):
        bodies = await load_bodies([entry.item for entry in batch])
        yield [WholeEntry(entry, export.without_repeats(entry, bodies[entry.item.id])) for entry in batch]


async def redactor_for(load_bodies: LoadBodies, timeline: Timeline) -> Redactor:
    """It reads all of the session, because a part that is not exported may show a word to be a secret."""
    from dashboard.redaction.redactor import Redactor

    redactor = Redactor()
    redactor.learn_all(msgspec.to_builtins(timeline.session))
    async for batch in batches(load_bodies, timeline.entries + timeline.instructions):
        await asyncio.to_thread(_learn, redactor, batch)
    return redactor


def _learn(redactor: Redactor, batch: list[WholeEntry]) -> None:
    for entry, body in batch:
        redactor.learn_all([entry.item.name, entry.item.text, *msgspec.to_builtins([entry.item.detail, body])])
