"""The queries that find text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dashboard.index import fulltext
from dashboard.index.queries import ITEM, ITEMS_WITH_SESSIONS, NO_LIMIT, Index, item_of, scope_conditions
from dashboard.model.items import AnyItem
from dashboard.model.scope import Scope
from dashboard.search_terms import HIT_END, HIT_START
from dashboard.store.database import IN_LIST, json_list

#: The time that SQLite's `snippet` takes grows with the square of the number of matches in a text.
_LONGEST_SNIPPED_TEXT = 4000


class Match(NamedTuple):
    item: AnyItem
    #: HIT_START and HIT_END enclose what matched. It is empty for a long text, which the item then has whole.
    snippet: str
    #: How many of its session's matches it stands for.
    total: int


async def matches(
    index: Index, expression: str, scope: Scope, *, one_per_session: bool, by_relevance: bool
) -> list[Match]:
    """The items that match an FTS5 expression, with the newest or the most relevant first."""
    where, values = scope_conditions(scope, "at")
    is_old_title = (
        "kind = 'title' AND EXISTS (SELECT 1 FROM items AS later WHERE later.session_id = items.session_id"
        " AND later.kind = 'title' AND later.id > items.id)"
    )
    # Han's record of an edit repeats the transcript's, if the session has one.
    is_repeat = (
        "kind = 'patch' AND json_extract(CAST(detail AS TEXT), '$.from_han') IS NOT NULL"
        " AND json_extract(CAST(summary AS TEXT), '$.transcript') IS NOT NULL"
    )
    # FTS5's rank is negative, and lower for a better match. What a person wrote says most about a session.
    relevance = "-search.rank * CASE kind WHEN 'title' THEN 3 WHEN 'prompt' THEN 2 ELSE 1 END"
    latest = "CASE kind WHEN 'title' THEN 0 ELSE at END" if one_per_session else "at"
    source = (
        f"SELECT items.id AS id, session_id, at, last_at, {relevance if by_relevance else latest} AS score"
        " FROM search CROSS JOIN items ON items.id = search.rowid CROSS JOIN sessions ON sessions.id = session_id"
        f" WHERE search MATCH ? AND {where} AND NOT ({is_old_title}) AND NOT ({is_repeat})"
    )
    if one_per_session:
        # SQLite takes the id from the row that has the maximum.
        order = "best DESC, last_at DESC" if by_relevance else "last_at DESC"
        query = f"SELECT id, count(*), max(score) AS best FROM ({source}) GROUP BY session_id ORDER BY {order}"
    else:
        query = f"SELECT id, 1 FROM ({source}) ORDER BY score DESC{', at DESC' if by_relevance else ''}"
    chosen = await index.select(f"{query} LIMIT ?", expression, *values, scope.limit or NO_LIMIT)
    totals = {item_id: total for item_id, total, *_ in chosen}
    query = (
        f"SELECT CASE WHEN length(items.text) > {_LONGEST_SNIPPED_TEXT} THEN ''"
        f" ELSE snippet(search, 0, ?, ?, '…', 20) END, {ITEM} FROM search"
        f" CROSS JOIN items ON items.id = search.rowid WHERE search MATCH ? AND +search.rowid {IN_LIST}"
    )
    found = {}
    for snippet, *columns in await index.select(query, HIT_START, HIT_END, expression, json_list(totals)):
        item = item_of(columns)
        found[item.id] = Match(item, fulltext.original(snippet), totals[item.id])
    return [found[item_id] for item_id in totals if item_id in found]


async def containing(index: Index, parts: Sequence[str], scope: Scope) -> list[AnyItem]:
    """The searchable items that hold all of these strings, newest first. It is for terms that are not words."""
    where, values = scope_conditions(scope, "at")
    query = (
        f"SELECT {ITEM} FROM {ITEMS_WITH_SESSIONS} WHERE searchable AND {where}"
        f"{' AND instr(text, ?)' * len(parts)} ORDER BY at DESC LIMIT ?"
    )
    return await index.select_items(query, *values, *parts, scope.limit or NO_LIMIT)
