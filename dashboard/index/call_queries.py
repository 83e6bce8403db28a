"""The queries about tool calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from dashboard.index import fulltext
from dashboard.index.queries import ITEM, ITEMS_WITH_SESSIONS, Index, scope_conditions
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.items import TOOL_CALLS, AnyItem, kind_of
from dashboard.model.scope import Scope
from dashboard.store.database import IN_LIST, json_list

#: Han's record of an edit is no call, nor is what a command changed, nor a command that the user ran.
_IS_CALL = " AND ".join(
    f"json_extract(CAST(detail AS TEXT), '$.{field}') IS NULL" for field in ("from_han", "during_command", "by_user")
)
_KINDS = json_list(kind_of(kind) for kind in TOOL_CALLS)


class CallCount(NamedTuple):
    session_id: str
    tool: str
    text: str
    calls: int


async def call_counts(index: Index, scope: Scope, with_text: Iterable[str]) -> list[CallCount]:
    """The calls of the tools in `with_text` are counted for each text."""
    where, values = scope_conditions(scope, "at")
    query = (
        f"SELECT session_id, name, CASE WHEN name {IN_LIST} THEN text ELSE '' END, count(*) FROM {ITEMS_WITH_SESSIONS}"
        f" WHERE kind {IN_LIST} AND NOT inherited AND {where} AND {_IS_CALL} GROUP BY 1, 2, 3"
    )
    rows = await index.select(query, json_list(with_text), _KINDS, *values)
    return [CallCount(session_id, tool, fulltext.original(text), calls) for session_id, tool, text, calls in rows]


async def calls(index: Index, scope: Scope, tools: Iterable[str], limit: int) -> list[AnyItem]:
    """The calls of some tools, newest first."""
    where, values = scope_conditions(scope, "at")
    query = (
        f"SELECT {ITEM} FROM {ITEMS_WITH_SESSIONS} WHERE kind {IN_LIST} AND NOT inherited AND {where}"
        f" AND name {IN_LIST} AND {_IS_CALL} ORDER BY at DESC LIMIT ?"
    )
    return await index.select_items(query, _KINDS, *values, json_list(tools), limit)


async def calls_by_id(index: Index, session_ids: Iterable[str], call_ids: Iterable[str]) -> dict[str, AnyItem]:
    """Those of some sessions' calls that have these ids in their logs, by that id."""
    call_id = "json_extract(CAST(detail AS TEXT), '$.call_id')"
    query = (
        f"SELECT {call_id}, items.id FROM files CROSS JOIN items ON items.id >= files.id << {FILE_SHIFT}"
        f" AND items.id < (files.id + 1) << {FILE_SHIFT}"
        f" WHERE files.session_id {IN_LIST} AND +kind {IN_LIST} AND NOT inherited AND {call_id} {IN_LIST}"
    )
    rows = await index.select(query, json_list(session_ids), _KINDS, json_list(call_ids))
    return {found: item for found, item_id in rows if (item := await index.item(item_id))}
