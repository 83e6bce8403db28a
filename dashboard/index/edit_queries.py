"""The queries about edits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import msgspec

from dashboard.index import fulltext
from dashboard.index.queries import BRIEF_ITEM, Index
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.indexing import FileProgress
from dashboard.model.items import Item, Patch
from dashboard.store.database import IN_LIST, json_list


async def patches_of(index: Index, session_ids: Iterable[str]) -> list[Item[Patch]]:
    """Oldest first."""
    query = (
        f"SELECT {BRIEF_ITEM} FROM items INDEXED BY items_of_patches"
        f" WHERE kind = 'patch' AND session_id {IN_LIST} AND NOT inherited ORDER BY at, id"
    )
    return await index.select_items(query, json_list(session_ids))


async def progress_of_sessions(index: Index, session_ids: Iterable[str]) -> dict[int, tuple[str, FileProgress]]:
    """By file, with the id of its session."""
    query = (
        f"SELECT session_id, id, reading, offset, item_count, (id << {FILE_SHIFT}) + item_count"
        f" FROM files JOIN readings ON file = id WHERE session_id {IN_LIST}"
    )
    return {row[1]: (row[0], FileProgress(*row[1:])) for row in await index.select(query, json_list(session_ids))}


async def patches_since(index: Index, known: Iterable[FileProgress]) -> list[Item[Patch]]:
    """Those that were added or have changed since these files had been read this far, oldest first."""
    file, offset, next_id = (f"json_extract(known.value, '$[{place}]')" for place in range(3))
    added = f"items.id BETWEEN {next_id} AND (({file} + 1) << {FILE_SHIFT}) - 1"
    updated = f"items.id IN (SELECT item FROM updates WHERE file = {file} AND updates.offset > {offset})"
    query = " UNION ".join(
        f"SELECT {BRIEF_ITEM} FROM json_each(?1) AS known CROSS JOIN items ON {which}"
        " WHERE +kind = 'patch' AND NOT inherited"
        for which in (added, updated)
    )
    places = msgspec.json.encode([(each.file_id, each.offset, each.next_item_id) for each in known]).decode()
    return await index.select_items(f"{query} ORDER BY 3, 1", places)


async def prompts_before(index: Index, item_ids: Sequence[int]) -> dict[int, str]:
    """For each item, the start of the last prompt before it in its file, or of the last message to a sub-agent."""
    start_of_file = f"(later.value >> {FILE_SHIFT} << {FILE_SHIFT})"
    query = (
        "SELECT later.value, (SELECT substr(text, 1, 400) FROM items INDEXED BY items_asked"
        " WHERE (kind = 'prompt' OR kind = 'message')"
        f" AND id < later.value AND id >= {start_of_file} ORDER BY id DESC LIMIT 1) FROM json_each(?) AS later"
    )
    rows = await index.select(query, json_list(item_ids))
    return {item_id: fulltext.original(prompt) for item_id, prompt in rows if prompt}
