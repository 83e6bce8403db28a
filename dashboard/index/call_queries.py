"""The queries about tool calls."""

from __future__ import annotations

from collections.abc import Iterable

from dashboard.index.queries import IN_LIST, Index, json_list
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.items import TOOL_CALLS, AnyItem, kind_of


async def calls_by_id(index: Index, session_ids: Iterable[str], call_ids: Iterable[str]) -> dict[str, AnyItem]:
    """Those of some sessions' calls that have these ids in their logs, by that id."""
    call_id = "json_extract(CAST(detail AS TEXT), '$.call_id')"
    query = (
        f"SELECT {call_id}, items.id FROM files CROSS JOIN items ON items.id >= files.id << {FILE_SHIFT}"
        f" AND items.id < (files.id + 1) << {FILE_SHIFT}"
        f" WHERE files.session_id {IN_LIST} AND +kind {IN_LIST} AND NOT inherited AND {call_id} {IN_LIST}"
    )
    kinds = [kind_of(kind) for kind in TOOL_CALLS]
    rows = await index.select(query, json_list(session_ids), json_list(kinds), json_list(call_ids))
    return {found: item for found, item_id in rows if (item := await index.item(item_id))}
