"""Reads hcom's database: who its agents are, what it thinks they are doing, and what they say. It never writes."""

from __future__ import annotations

import sqlite3
from pathlib import Path

import aiosqlite
from msgspec import Struct, field

from dashboard.model.hcom import HcomMessage, HcomStatus, Identity
from dashboard.sources.values import Json, mapping, number, parse, string, strings, timestamp

_RECENT_EVENTS = 20_000
_NEWEST_EVENT = "SELECT coalesce(max(id), 0) FROM events"
_MESSAGES = "SELECT id, timestamp, data FROM events WHERE type = 'message' ORDER BY id DESC LIMIT 200"
#: An agent that has stopped leaves the `instances` table, and is then named only in events.
_NAMES_IN_EVENTS = """
    SELECT instance AS name,
           coalesce(json_extract(data, '$.snapshot.session_id'), json_extract(data, '$.session')) AS session_id,
           max(json_extract(data, '$.snapshot.tag')) AS tag
    FROM events WHERE id > ? AND type IN ('life', 'status') AND json_valid(data)
    GROUP BY instance, session_id ORDER BY max(id)
"""


class Hcom(Struct):
    #: These two are by session id.
    identities: dict[str, Identity] = field(default_factory=dict)
    statuses: dict[str, HcomStatus] = field(default_factory=dict)
    #: Newest first.
    messages: list[HcomMessage] = field(default_factory=list)
    last_event: int = 0
    error: str | None = None


async def read(database: Path, earlier: Hcom) -> Hcom:
    """The state now. Only the events since `earlier` are searched for names."""
    try:
        async with aiosqlite.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=0.5) as db:
            db.row_factory = sqlite3.Row
            ((newest,),) = await db.execute_fetchall(_NEWEST_EVENT)
            # After a reset of hcom, the ids start again.
            start = earlier.last_event if earlier.last_event <= newest else 0
            named = await _rows(db, _NAMES_IN_EVENTS, max(start, newest - _RECENT_EVENTS))
            instances = await _rows(db, "SELECT * FROM instances")
            messages = await _rows(db, _MESSAGES)
    except sqlite3.Error as error:
        return Hcom(earlier.identities, {}, earlier.messages, earlier.last_event, str(error))
    local = [row for row in instances if string(row.get("session_id")) and not row.get("origin_device_id")]
    return Hcom(
        identities=_identities(earlier.identities, named, instances, local),
        statuses={row["session_id"]: _status(row) for row in local},
        messages=[_message(row) for row in messages],
        last_event=newest,
    )


async def _rows(db: aiosqlite.Connection, query: str, *values: object) -> list[Json]:
    return [dict(row) for row in await db.execute_fetchall(query, values)]


def _identities(
    earlier: dict[str, Identity], named: list[Json], instances: list[Json], local: list[Json]
) -> dict[str, Identity]:
    # Not every event carries its agent's tag, so the tags are collected by name first.
    tags = {identity.name: identity.tag for identity in earlier.values()}
    tags |= {row["name"]: string(row["tag"]) for row in named if row["tag"]}
    tags |= {string(row.get("name")): string(row.get("tag")) for row in instances}
    identities = dict(earlier)
    for row in named:
        if session_id := string(row["session_id"]):
            identities[session_id] = Identity(string(row["name"]), string(row["tag"]) or tags.get(row["name"]) or None)
    for row in local:
        identities[row["session_id"]] = Identity(string(row.get("name")), string(row.get("tag")) or None)
    return identities


def _status(instance: Json) -> HcomStatus:
    return HcomStatus(
        status=string(instance.get("status")),
        context=string(instance.get("status_context")),
        detail=string(instance.get("status_detail")),
        status_at=number(instance.get("status_time")) or 0,
        heartbeat_at=number(instance.get("last_stop")) or 0,
    )


def _message(event: Json) -> HcomMessage:
    data = mapping(parse(string(event["data"])))
    return HcomMessage(
        id=event["id"],
        at=timestamp(event["timestamp"]) or 0,
        sender=string(data.get("from")),
        recipients=strings(data.get("delivered_to")),
        text=string(data.get("text")),
    )
