"""The queries about rate limits."""

from __future__ import annotations

from typing import NamedTuple

from dashboard.index import schema
from dashboard.index.queries import Index, scope_conditions
from dashboard.model.scope import Scope
from dashboard.model.tokens import RateLimit


class Reading(NamedTuple):
    session_id: str
    limit: RateLimit


async def latest(index: Index, scope: Scope, seconds: float) -> list[Reading]:
    """For each quota, the last readings of the sessions that logged it within some seconds of the last one to do so."""
    where, values = scope_conditions(scope, "logged_at")
    of_quota = f"FROM quotas CROSS JOIN sessions ON sessions.id = session_id WHERE limit_id = ? AND {where}"
    query = (
        f"SELECT summary {of_quota} AND logged_at >= (SELECT logged_at {of_quota} ORDER BY logged_at DESC LIMIT 1) - ?"
    )
    found = []
    for limit_id in await _limit_ids(index):
        for (summary,) in await index.select(query, limit_id, *values, limit_id, *values, seconds):
            session = schema.decode_session(summary)
            found += [Reading(session.id, limit) for limit in session.limits if limit.limit_id == limit_id]
    return found


async def _limit_ids(index: Index) -> list[str]:
    # Each step of the recursion jumps to the next quota, so that the rows in between are never read.
    query = (
        "WITH RECURSIVE ids (id) AS (SELECT min(limit_id) FROM quotas UNION ALL"
        " SELECT (SELECT min(limit_id) FROM quotas WHERE limit_id > id) FROM ids WHERE id NOT NULL)"
        " SELECT id FROM ids WHERE id NOT NULL"
    )
    return [limit_id for (limit_id,) in await index.select(query)]


async def history(index: Index, scope: Scope, limit: RateLimit, slack: float) -> list[Reading]:
    """How a window moved on its way to a reading. A window that resets within `slack` of it is the same one."""
    where, values = scope_conditions(scope, "last_at")
    query = (
        "SELECT session_id, used_percent, logged_at FROM limit_history INDEXED BY limit_history_by_time"
        " CROSS JOIN files ON files.id = file CROSS JOIN sessions ON sessions.id = session_id"
        " WHERE logged_at BETWEEN ? AND ? AND limit_id = ? AND window_minutes = ? AND abs(resets_at - ?) <= ?"
        f" AND {where}"
    )
    period = (limit.logged_at - limit.remembered_seconds, limit.logged_at)
    rows = await index.select(query, *period, limit.limit_id, limit.window_minutes, limit.resets_at, slack, *values)
    return [Reading(each, RateLimit(limit.window_minutes, used, limit.resets_at, at)) for each, used, at in rows]
