"""The queries behind the inbox."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from dashboard.index import fulltext, schema
from dashboard.index.queries import BRIEF_ITEM, NO_LIMIT, Index, scope_conditions
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.items import AnyItem, Hook, Item
from dashboard.model.news import Marks
from dashboard.model.scope import Scope
from dashboard.store.database import IN_LIST, json_list


async def news(index: Index, marks: Marks, scope: Scope) -> list[AnyItem]:
    """The items for the inbox that came after their session's mark and its parent's, newest first."""
    where, values = scope_conditions(msgspec.structs.replace(scope, session_id=None, among=None, since=0), "last_at")
    family = [scope.session_id] if scope.session_id else scope.among
    if family is not None:
        where += f" AND (+sessions.id {IN_LIST} OR +parent_id {IN_LIST})"
        values += [json_list(family)] * 2
    query = (
        "WITH marks (session, seen_at) AS (SELECT key, value FROM json_each(?) LIMIT -1)"
        f" SELECT {BRIEF_ITEM} FROM items INDEXED BY items_of_news CROSS JOIN sessions ON sessions.id = session_id"
        " LEFT JOIN marks AS own ON own.session = sessions.id LEFT JOIN marks AS above ON above.session = parent_id"
        f" WHERE {schema.IS_NEWS} AND {schema.NEWS_AT} > ? AND {schema.NEWS_AT} <= ? AND {where}"
        f" AND {schema.NEWS_AT} > max(coalesce(own.seen_at, 0), coalesce(above.seen_at, 0))"
        f" AND session_id || ' ' || CAST({schema.NEWS_AT} * 1000 AS INTEGER) NOT {IN_LIST}"
        " AND (role = 'main' OR (role = 'subagent' AND kind != 'turn'))"
        f" ORDER BY {schema.NEWS_AT} DESC LIMIT ?"
    )
    by_session, start = msgspec.json.encode(marks.by_session).decode(), max(marks.every_session, scope.since)
    return await index.select_items(
        query, by_session, start, scope.until, *values, json_list(marks.ahead), scope.limit or NO_LIMIT
    )


async def last_replies(index: Index, turn_ids: Sequence[int]) -> dict[int, str]:
    """The start of the last reply of each of some turns, by the turn's id."""
    end_of_file = f"(turn.value | {(1 << FILE_SHIFT) - 1})"
    next_turn = f"SELECT min(id) FROM items WHERE id > turn.value AND id <= {end_of_file} AND +kind = 'turn'"
    query = (
        "SELECT turn.value, (SELECT substr(text, 1, 2000) FROM items WHERE +kind = 'reply' AND id > turn.value"
        f" AND id < coalesce(({next_turn}), {end_of_file}) ORDER BY id DESC LIMIT 1) FROM json_each(?) AS turn"
    )
    rows = await index.select(query, json_list(turn_ids))
    return {turn_id: fulltext.original(reply) for turn_id, reply in rows if reply}


async def stop_runs(index: Index, session_id: str, since: float) -> list[Item[Hook]]:
    """The runs of a session's Stop hooks in the turn that was open at a time, and after it. Newest first."""
    turns = await index.turns([session_id], since)
    query = (
        f"SELECT {BRIEF_ITEM} FROM items INDEXED BY items_of_hooks WHERE session_id = ? AND hook IS NOT NULL"
        f" AND at >= ? AND NOT inherited AND {schema.IS_AT_STOP} ORDER BY at DESC, id DESC"
    )
    return await index.select_items(query, session_id, min(since, turns[0].at if turns else since))
