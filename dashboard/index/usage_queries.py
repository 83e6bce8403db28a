"""The queries about what sessions spent. Responses come a few thousand at a time, however many there are."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

import msgspec

from dashboard.index import schema, work
from dashboard.index.queries import Index, scope_conditions
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import Usage
from dashboard.model.work import Spent
from dashboard.store.database import IN_LIST, json_list

_SESSIONS_AT_ONCE = _ROWS_AT_ONCE = 200


class UsageFile(NamedTuple):
    id: int
    session_id: str
    #: It changes when the file is read again from its start, which replaces its rows.
    reading: int
    #: The id of its last row of `usage`.
    last_row: int


class Stretch(NamedTuple):
    """Some responses of one file, up to and with those of a row."""

    file_id: int
    last_row: int
    responses: list[Usage]


async def session_ids(index: Index, scope: Scope) -> list[str]:
    where, values = scope_conditions(scope, "last_at")
    return [each for (each,) in await index.select(f"SELECT id FROM sessions WHERE {where}", *values)]


async def spent_by(index: Index, sessions: Mapping[str, Session]) -> dict[str, Spent]:
    ids = json_list(sessions)
    found = work.of_sessions(sessions, await index.select(work.ITEMS, ids), await index.select(work.SPANS, ids))
    async for session_id, responses in of_sessions(index, sessions):
        found[session_id].responses += responses
    return found


async def files_of(index: Index, ids: Iterable[str]) -> list[UsageFile]:
    """The files that have usage. As in a session's own total, hook records count only if it has no transcript."""
    transcripts = "SELECT 1 FROM files AS other WHERE other.session_id = files.session_id AND +transcript_id NOT NULL"
    query = (
        "SELECT id, session_id, reading, (SELECT max(usage.id) FROM usage WHERE usage.file = files.id) AS last_row"
        f" FROM files CROSS JOIN readings ON readings.file = id WHERE session_id {IN_LIST} AND last_row NOT NULL"
        f" AND (transcript_id NOT NULL OR NOT EXISTS ({transcripts}))"
    )
    return [UsageFile(*row) for row in await index.select(query, json_list(ids))]


async def after(index: Index, last_rows: dict[int, int]) -> AsyncIterator[Stretch]:
    """The responses that follow a row in each of some files, which are given by their ids."""
    last_rows = dict(last_rows)
    query = (
        "SELECT file, usage.id, responses FROM json_each(?) AS known"
        " CROSS JOIN usage ON file = CAST(known.key AS INTEGER) AND usage.id > known.value LIMIT ?"
    )
    while last_rows:
        # Each file's rows come from its index, and so in the order of their ids.
        rows = await index.select(query, msgspec.json.encode(last_rows).decode(), _ROWS_AT_ONCE)
        for file_id, own_rows in groupby(rows, key=lambda row: row[0]):
            responses = []
            for _, row_id, stored in own_rows:
                responses += schema.decode_usage(stored)
                last_rows[file_id] = row_id
            yield Stretch(file_id, last_rows[file_id], responses)
        if len(rows) < _ROWS_AT_ONCE:
            return


async def of_sessions(index: Index, ids: Iterable[str]) -> AsyncIterator[tuple[str, list[Usage]]]:
    """Each session's id with some of its responses. A session may come several times."""
    listed = list(dict.fromkeys(ids))
    for start in range(0, len(listed), _SESSIONS_AT_ONCE):
        owners = {file.id: file.session_id for file in await files_of(index, listed[start : start + _SESSIONS_AT_ONCE])}
        async for stretch in after(index, dict.fromkeys(owners, 0)):
            yield owners[stretch.file_id], stretch.responses
