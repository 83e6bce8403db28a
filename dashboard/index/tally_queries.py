"""The queries behind the statistics and the bill, and the sums that the statistics keep in the index."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from dashboard.index.queries import BRIEF_ITEM, Index, scope_conditions
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.items import TOOL_CALLS, AnyItem, kind_of
from dashboard.model.scope import Scope
from dashboard.store.database import IN_LIST, json_list

_OWN_ITEMS = (
    f"files CROSS JOIN items ON items.id BETWEEN files.id << {FILE_SHIFT} AND ((files.id + 1) << {FILE_SHIFT}) - 1"
)
_IS_CALL = "+kind IN ({})".format(", ".join(f"'{kind_of(kind)}'" for kind in TOOL_CALLS))
_DETAIL = "json_extract(CAST(detail AS TEXT), '$.{}')"


class Stamped(NamedTuple):
    session_id: str
    stamp: int
    has_transcript: bool


async def stamps(index: Index, scope: Scope) -> list[Stamped]:
    where, values = scope_conditions(scope, "last_at")
    query = f"SELECT id, stamp, first_spent_at NOT NULL FROM sessions WHERE {where}"
    return [Stamped(*row) for row in await index.select(query, *values)]


async def saved(index: Index, edition: str, wanted: dict[str, int]) -> dict[str, bytes]:
    """By name, the tallies that have these stamps."""
    query = f"SELECT name, stamp, tally FROM tallies WHERE name {IN_LIST} AND edition = ?"
    rows = await index.select(query, json_list(wanted), edition)
    return {name: tally for name, stamp, tally in rows if stamp == wanted[name]}


async def save(index: Index, edition: str, tallies: list[tuple[str, int, bytes]]) -> None:
    values = ", ".join(f"json_extract(value, '$[{place}]')" for place in (0, 1))
    query = (
        f"INSERT OR REPLACE INTO tallies SELECT {values}, ?, CAST(json_extract(value, '$[2]') AS BLOB)"
        " FROM json_each(?)"
    )
    await index.select(query, edition, json_list((name, stamp, msgspec.Raw(tally)) for name, stamp, tally in tallies))


async def tool_counts(index: Index, ids: Iterable[str], scope: Scope) -> list[tuple[str, str, int, int]]:
    """By session and tool, the calls and those in scripts. Han's record of an edit is no call, nor is a diff."""
    query = (
        f"SELECT files.session_id, name, count(*), count({_DETAIL.format('in_script')}) FROM {_OWN_ITEMS}"
        f" WHERE files.session_id {IN_LIST} AND {_IS_CALL} AND NOT inherited AND +at >= ? AND +at < ?"
        f" AND (kind != 'patch' OR coalesce({_DETAIL.format('from_han')}, {_DETAIL.format('during_command')}) IS NULL)"
        " GROUP BY 1, 2"
    )
    return await index.select(query, json_list(ids), scope.since, scope.until)


async def of_bill(index: Index, session_id: str) -> list[AnyItem]:
    """A session's turns, prompts and instructions, and its calls that had large outputs, in order."""
    query = (
        f"SELECT {BRIEF_ITEM} FROM {_OWN_ITEMS} WHERE files.session_id = ? AND NOT inherited AND"
        """ (+kind IN ('turn', 'prompt', 'instruction') OR instr(detail, CAST('"output_size"' AS BLOB))) ORDER BY at"""
    )
    return await index.select_items(query, session_id)
