"""What sessions spent whose logs are gone. A response that any other session counts is left out."""

from __future__ import annotations

import asyncio
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from dashboard.index.queries import Index
from dashboard.model.scope import Scope
from dashboard.model.work import Spent
from dashboard.settings import Settings
from dashboard.store import totals
from dashboard.store.database import IN_LIST, json_list
from dashboard.store.totals import Expired, Key


def _homes(settings: Settings) -> list[str]:
    return list(map(str, settings.claude_homes))


async def _indexed(index: Index, keys: Iterable[Key]) -> set[Key]:
    query = f"SELECT id, first_spent_at FROM sessions WHERE id {IN_LIST}"
    return {Key(*row) for row in await index.select(query, json_list({key.session_id for key in keys}))}


async def within(index: Index, settings: Settings, scope: Scope) -> list[Expired]:
    stored = await asyncio.to_thread(totals.keys, settings.store_path, _homes(settings), scope.since, scope.until)
    gone = set(stored) - await _indexed(index, stored)
    found = await asyncio.to_thread(totals.described, settings.store_path, gone)
    return [each for each in found if scope.holds(each.session)]


async def stamped(index: Index, settings: Settings, wanted: Sequence[Expired]) -> list[Expired]:
    if not wanted:
        return []
    members = await asyncio.to_thread(
        totals.members, settings.store_path, {each.family for each in wanted}, _homes(settings)
    )
    indexed, stamps = await _indexed(index, (key for _, key, _ in members)), Counter[int]()
    for family, key, last_at in members:
        stamps[family] += zlib.crc32(f"{key} {last_at} {key in indexed}".encode())
    return [each._replace(stamp=stamps[each.family]) for each in wanted]


async def spending(index: Index, settings: Settings, wanted: Sequence[Expired]) -> list[Spent]:
    if not wanted:
        return []
    numbers = {each.family for each in wanted}
    families = await asyncio.to_thread(totals.of_families, settings.store_path, numbers, _homes(settings))
    indexed = await _indexed(index, (key for members in families.values() for key in members))
    found = []
    for each in wanted:
        members = families.get(each.family, {})
        own, is_earlier = members.get(each.key, Spent()), True
        for key, other in members.items():
            is_earlier &= key != each.key
            if key != each.key and (is_earlier or key in indexed):
                own = own.without(other)
        found.append(own)
    return found
