"""The queries about what sessions made, and about how old their logs are."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import structs

from dashboard.index.queries import ITEM, ITEMS_WITH_SESSIONS, NO_LIMIT, Index, scope_conditions
from dashboard.model.items import AnyItem
from dashboard.model.scope import Scope
from dashboard.store.database import IN_LIST, json_list

_HASH = re.compile(r"[0-9a-f]{6,64}")
_NUMBER = re.compile(r"(?:(?:pr|pull|pull request) ?)?(?:([\w.-]+(?:/[\w.-]+)?)?[#!])?(\d{1,9})")
_URL = re.compile(r"(?:https?://)?(\S+/(?:pull|merge_requests))/(\d{1,9})(?:[/?#]\S*)?")


async def made_by(index: Index, session_ids: Iterable[str]) -> list[AnyItem]:
    """Their commits and pull requests, oldest first."""
    of_kind = f"SELECT {ITEM} FROM items WHERE session_id IN (SELECT value FROM json_each(?1)) AND NOT inherited"
    query = f"{of_kind} AND kind = 'commit' UNION ALL {of_kind} AND kind = 'pull_request' ORDER BY 3, 1"
    return await index.select_items(query, json_list(session_ids))


async def named(index: Index, typed: str, scope: Scope) -> list[AnyItem]:
    """The commits that have this hash, and the pull requests that have this number or URL. A sub-agent's count too."""
    where, values = scope_conditions(structs.replace(scope, only_main=False), "at")
    typed, found = typed.strip().strip('"').lower(), []

    async def select(kind: str, condition: str, *wanted: str) -> list[AnyItem]:
        query = (
            f"SELECT {ITEM} FROM {ITEMS_WITH_SESSIONS.replace('items', 'items INDEXED BY items_made', 1)}"
            f" WHERE kind = '{kind}' AND NOT inherited AND {condition} AND {where} ORDER BY at DESC LIMIT ?"
        )
        return await index.select_items(query, *wanted, *values, scope.limit or NO_LIMIT)

    if _HASH.fullmatch(typed):
        alike = await select("commit", "name >= ? AND name < ?", typed[:6], f"{typed[:6]}g")
        found += [item for item in alike if item.name.startswith(typed) or typed.startswith(item.name)]
    if request := _URL.fullmatch(typed) or _NUMBER.fullmatch(typed):
        place = f"/{request[1]}/" if request[1] else ""
        found += await select("pull_request", "name = ? AND instr(lower(text), ?)", request[2], place)
    return found


async def modified_at(index: Index, session_ids: Iterable[str]) -> dict[str, float]:
    query = f"SELECT session_id, max(mtime_ns) / 1e9 FROM files WHERE session_id {IN_LIST} AND +transcript_id NOT NULL"
    return dict(await index.select(f"{query} GROUP BY session_id", json_list(session_ids)))


async def count_unchanged_since(index: Index, home: str, at: float) -> int:
    """The main sessions whose logs in a home are older than this."""
    query = (
        "SELECT count(DISTINCT session_id) FROM files CROSS JOIN sessions ON sessions.id = session_id"
        " WHERE mtime_ns < ?2 * 1e9 AND +transcript_id NOT NULL AND substr(path, 1, length(?1)) = ?1 AND +role = 'main'"
    )
    ((count,),) = await index.select(query, f"{home}/projects/", at)
    return int(count)
