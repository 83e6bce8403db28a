"""hcom's database, read-only: who its agents are, what it thinks they are doing, and what they say."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import aiosqlite

from dashboard.events import Session
from dashboard.sources.values import mapping, number, parse, string, strings, timestamp

_RECENT_EVENTS = 20_000
_MESSAGES = 200
_OWNERS = """
    SELECT instance, coalesce(json_extract(data, '$.snapshot.session_id'), json_extract(data, '$.session')) AS thread,
           max(json_extract(data, '$.snapshot.tag'))
    FROM events WHERE id > ? AND type IN ('life', 'status') AND json_valid(data)
    GROUP BY instance, thread ORDER BY max(id)
"""


class Identity(NamedTuple):
    name: str
    tag: str | None

    @property
    def display(self) -> str:
        return f"{self.tag}-{self.name}" if self.tag else self.name


def identify(session: Session, known: dict[str, Identity]) -> Identity | None:
    """By the database or, failing that, by what hcom told the agent in its rollout."""
    if session.id in known or not session.hcom_name:
        return known.get(session.id)
    tag, _, name = session.hcom_name.rpartition("-")
    return Identity(name, tag or None)


class Instance(NamedTuple):
    """A row of `instances`. It outlives a killed agent, so only the heartbeat says whether to believe it."""

    status: str
    context: str
    detail: str
    status_at: float
    heartbeat_at: float


class Message(NamedTuple):
    id: int
    at: float
    sender: str
    recipients: list[str]
    text: str
    intent: str | None


@dataclass
class Hcom:
    """Both mappings are by thread id."""

    identities: dict[str, Identity] = field(default_factory=dict)
    instances: dict[str, Instance] = field(default_factory=dict)
    #: Newest first.
    messages: list[Message] = field(default_factory=list)
    last_event: int = 0
    error: str | None = None


async def read(database: Path, earlier: Hcom) -> Hcom:
    """The state now. Only the events since `earlier` are searched for stopped agents."""
    try:
        async with aiosqlite.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=0.5) as db:
            db.row_factory = sqlite3.Row
            newest = next(iter(await db.execute_fetchall("SELECT coalesce(max(id), 0) FROM events")))[0]
            start = earlier.last_event if earlier.last_event <= newest else 0  # A reset starts the ids again.
            owners = await db.execute_fetchall(_OWNERS, (max(start, newest - _RECENT_EVENTS),))
            rows = [dict(row) for row in await db.execute_fetchall("SELECT * FROM instances")]
            query = "SELECT id, timestamp, data FROM events WHERE type = 'message' ORDER BY id DESC LIMIT ?"
            messages = await db.execute_fetchall(query, (_MESSAGES,))
    except sqlite3.Error as error:
        return Hcom(earlier.identities, {}, earlier.messages, earlier.last_event, str(error))
    state = Hcom(dict(earlier.identities), last_event=newest)
    tags = {identity.name: identity.tag for identity in earlier.identities.values()}
    tags |= {name: string(tag) for name, _, tag in owners if tag} | {
        string(row.get("name")): string(row.get("tag")) for row in rows
    }
    for name, thread, tag in owners:
        if string(thread):
            state.identities[thread] = Identity(string(name), string(tag) or tags.get(name) or None)
    for row in rows:
        if (thread := string(row.get("session_id"))) and not row.get("origin_device_id"):
            state.identities[thread] = Identity(string(row.get("name")), string(row.get("tag")) or None)
            status, context, detail = (string(row.get(key)) for key in ("status", "status_context", "status_detail"))
            times = (number(row.get(key)) or 0 for key in ("status_time", "last_stop"))
            state.instances[thread] = Instance(status, context, detail, *times)
    for event_id, written, data in messages:
        fields = mapping(parse(string(data)))
        sender, words, intent = (string(fields.get(key)) for key in ("from", "text", "intent"))
        recipients = strings(fields.get("delivered_to"))
        state.messages.append(Message(event_id, timestamp(written) or 0, sender, recipients, words, intent or None))
    return state
