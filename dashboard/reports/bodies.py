"""The long texts of items, read from the logs when they are shown."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dashboard import text
from dashboard.events import Item, Json
from dashboard.harnesses.codex.rollout import bodies as rollout_bodies
from dashboard.index.queries import Index, file_of
from dashboard.sources import han, lines
from dashboard.sources.values import mapping

#: A larger record is mostly images, so it is named and not loaded.
RECORD_LIMIT = 8 << 20
SHOWN_CHARACTERS = 200_000
_MISSING = "[not loaded: the record is over 8 MiB, or its file has changed]"
_HAVE_SOURCE = ("script", "patch", "tool", "subagent", "reasoning", "instruction")


class Body(NamedTuple):
    #: What was written or sent: a script, a diff, arguments, an instruction.
    source: str = ""
    output: str = ""


async def load(index: Index, items: Sequence[Item]) -> dict[int, Body]:
    """By item id."""
    by_file = defaultdict(list)
    for item in items:
        by_file[file_of(item)].append(item)
    paths = await index.paths(by_file)

    def read_all() -> dict[int, Body]:
        return {key: body for file, own in by_file.items() for key, body in _read(paths.get(file, ""), own).items()}

    return await asyncio.to_thread(read_all)


def _offsets(item: Item) -> tuple[list[int], list[int]]:
    has_source = item.kind in _HAVE_SOURCE and "source" not in item.data
    results = [*item.data.get("earlier_outputs", ()), item.result_offset]
    is_trace = item.kind == "hook" and item.data["source"] == "rollout"
    return [item.offset] if has_source else [], [offset for offset in results if offset is not None and not is_trace]


def _read(path: str, items: list[Item]) -> dict[int, Body]:
    wanted = [offset for item in items for offsets in _offsets(item) for offset in offsets]
    records = {offset: lines.record_in(line) for offset, line in lines.lines_at(path, wanted, RECORD_LIMIT)}
    found = {}
    for item in items:
        sources, results = _offsets(item)
        source = "".join(
            rollout_bodies.source(item, records[offset]) if offset in records else _MISSING for offset in sources
        )
        output = "\n".join(
            output_of(item, path, records[offset]) if offset in records else _MISSING for offset in results
        )
        output = output if results or item.kind != "hook" else item.text
        found[item.id] = Body(text.clip_middle(source, SHOWN_CHARACTERS), text.clip_middle(output, SHOWN_CHARACTERS))
    return found


def output_of(item: Item, path: str, record: Json) -> str:
    if item.kind == "hook":
        return han.output(mapping(han.resolve(path, record).get("data")))
    printed = rollout_bodies.output(record)
    return rollout_bodies.answers(printed) if item.kind == "question" else printed
