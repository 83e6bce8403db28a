"""The queries about edits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dashboard.index import fulltext
from dashboard.index.queries import BRIEF_ITEM, Index
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.items import Item, Patch
from dashboard.store.database import IN_LIST, json_list


async def patches_of(index: Index, session_ids: Iterable[str]) -> list[Item[Patch]]:
    """Oldest first."""
    query = (
        f"SELECT {BRIEF_ITEM} FROM items INDEXED BY items_of_patches"
        f" WHERE kind = 'patch' AND session_id {IN_LIST} AND NOT inherited ORDER BY at, id"
    )
    return await index.select_items(query, json_list(session_ids))


async def prompts_before(index: Index, item_ids: Sequence[int]) -> dict[int, str]:
    """For each item, the start of the last prompt before it in its file, or of the last message to a sub-agent."""
    start_of_file = f"(later.value >> {FILE_SHIFT} << {FILE_SHIFT})"
    query = (
        "SELECT later.value, (SELECT substr(text, 1, 400) FROM items WHERE +kind IN ('prompt', 'message')"
        f" AND id < later.value AND id >= {start_of_file} ORDER BY id DESC LIMIT 1) FROM json_each(?) AS later"
    )
    rows = await index.select(query, json_list(item_ids))
    return {item_id: fulltext.original(prompt) for item_id, prompt in rows if prompt}
