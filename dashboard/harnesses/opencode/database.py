"""Reads OpenCode's database, of either generation. It holds secrets, so only the tables of sessions can be read."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dashboard.harnesses.opencode.places import SESSION_ID
from dashboard.sources.values import Json, integer, mapping, parse, string

_READABLE = frozenset(
    {"sqlite_master", "json_each", "session", "message", "part", "session_v2", "session_message", "event_sequence"}
)
_LOCK_SECONDS = 0.2
#: An open read keeps OpenCode from resetting its journal, so no query asks for more messages than this.
_MESSAGES_AT_ONCE = 100
_RECENT_ROWS = 200
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_OPTIONAL = ("parent_id", "title", "version", "time_archived", "revert", "permission", "fork_session_id")
_NO_FURTHER = (1 << 62, "")


class DatabaseError(Exception):
    """Its message completes the sentence "The database …"."""


class SessionRow(NamedTuple):
    id: str
    is_second: bool
    folder: str
    created_ms: int
    updated_ms: int
    #: The number of its latest write, where the version counts them.
    sequence: int | None
    parent_id: str
    title: str
    version: str
    is_archived: bool
    #: The first message that was undone.
    undone_from: str
    #: Whether `opencode run` started it, which refuses every prompt by itself.
    is_headless: bool
    forked_from: str


#: A message's place in its session.
Position = tuple[int, str]
START: Position = (-1, "")


class Part(NamedTuple):
    id: str
    created_ms: int
    data: Json


class MessageRow(NamedTuple):
    position: Position
    kind: str
    created_ms: int
    data: Json
    parts: list[Part]


def _authorize(action: int, table: str | None, *_: object) -> int:
    is_closed = action == sqlite3.SQLITE_READ and table not in _READABLE
    return sqlite3.SQLITE_DENY if is_closed else sqlite3.SQLITE_OK


@contextmanager
def opened(path: str) -> Iterator[Database]:
    """Any failure is a DatabaseError."""
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=_LOCK_SECONDS)) as db:
            db.text_factory = lambda stored: stored.decode(errors="replace")
            db.set_authorizer(_authorize)
            yield Database(db)
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise DatabaseError("is locked by another program") from error
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise DatabaseError("is damaged") from error
        raise DatabaseError(f"cannot be read ({error})") from error


def _json(values: Collection[str]) -> str:
    return msgspec.json.encode(list(values)).decode()


class Database:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        tables = {name for (name,) in self._all("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self._counts_writes = "event_sequence" in tables
        #: The table of messages, by that of sessions. The second generation is last, so that its rows win.
        pairs = (("session", "message"), ("session_v2", "session_message"))
        self._tables = {sessions: messages for sessions, messages in pairs if {sessions, messages} <= tables}
        if tables and not self._tables:
            raise DatabaseError("has tables that this version of codexdash does not know")

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def recent_ids(self) -> set[str]:
        """The sessions that were added or spoken in last. The cost does not depend on the size of the database."""
        latest = f"ORDER BY rowid DESC LIMIT {_RECENT_ROWS}"
        queries = (
            query
            for sessions, messages in self._tables.items()
            for query in (f"SELECT id FROM {sessions} {latest}", f"SELECT session_id FROM {messages} {latest}")
        )
        return {found for query in queries for (found,) in self._all(query) if type(found) is str}

    def sessions(self, ids: Collection[str] | None = None) -> dict[str, SessionRow]:
        """The second generation copies the first's sessions under the same ids."""
        found: dict[str, SessionRow] = {}
        for table in self._tables:
            present = {row[1] for row in self._all(f"PRAGMA table_info({table})")}
            optional = ", ".join(name if name in present else "NULL" for name in _OPTIONAL)
            sequence = "(SELECT seq FROM event_sequence WHERE aggregate_id = id)" if self._counts_writes else "NULL"
            query = f"SELECT id, directory, time_created, time_updated, {sequence}, {optional} FROM {table}"
            rows = self._all(query) if ids is None else self._all(f"{query} WHERE id {_IN_LIST}", _json(ids))
            for row in rows:
                if SESSION_ID.fullmatch(string(row[0])):
                    session = _session(row, is_second=table == "session_v2")
                    # The first generation can go on with a session after it was copied.
                    if session.id not in found or session.updated_ms >= found[session.id].updated_ms:
                        found[session.id] = session
        return found

    def messages(self, session: SessionRow, after: Position) -> Iterator[MessageRow]:
        """In order, and without what was undone."""
        table, order = ("session_message", "seq") if session.is_second else ("message", "time_created")
        undone = self._all(f"SELECT {order}, id FROM {table} WHERE id = ?", session.undone_from)
        query = (
            f"SELECT {order}, id, {'type' if session.is_second else 'NULL'}, time_created, data FROM {table}"
            f" WHERE session_id = ? AND ({order}, id) > (?, ?) AND ({order}, id) < (?, ?)"
            f" ORDER BY {order}, id LIMIT {_MESSAGES_AT_ONCE}"
        )
        while rows := self._all(query, session.id, *after, *(undone[0] if undone else _NO_FURTHER)):
            parts = {} if session.is_second else self._parts([row[1] for row in rows])
            for place, message_id, kind, created_ms, stored in rows:
                data, after = _data(stored), (place, message_id)
                position = (integer(place) or 0, string(message_id))
                own = parts.get(message_id, [])
                yield MessageRow(position, string(kind or data.get("role")), integer(created_ms) or 0, data, own)

    def _parts(self, message_ids: list[str]) -> dict[str, list[Part]]:
        found = defaultdict(list)
        query = f"SELECT message_id, id, time_created, data FROM part WHERE message_id {_IN_LIST}"
        for message_id, part_id, created_ms, stored in self._all(query, _json(message_ids)):
            found[message_id].append(Part(string(part_id), integer(created_ms) or 0, _data(stored)))
        return {
            message_id: sorted(own, key=lambda part: (part.created_ms, part.id)) for message_id, own in found.items()
        }

    def count(self, session: SessionRow, until: Position) -> int:
        table, order = ("session_message", "seq") if session.is_second else ("message", "time_created")
        query = f"SELECT count(*) FROM {table} WHERE session_id = ? AND ({order}, id) <= (?, ?)"
        return int(self._all(query, session.id, *until)[0][0])

    def fingerprint(self, session: SessionRow, after: Position, until: Position) -> int:
        """It changes if what some messages say does. The fingerprints of two stretches add up to that of both."""
        source, order = "session_message AS message", "seq"
        if not session.is_second:  # Its prompts are written again for no change in what they say.
            source, order = "message JOIN part ON message_id = message.id", "message.time_created"
        query = (
            f"SELECT coalesce(sum({'message' if session.is_second else 'part'}.time_updated % 1000000007 + 1), 0)"
            f" FROM {source} WHERE message.session_id = ? AND ({order}, message.id) > (?, ?)"
            f" AND ({order}, message.id) <= (?, ?)"
        )
        return int(self._all(query, session.id, *after, *until)[0][0])

    def origin_of(self, session: SessionRow) -> str:
        """A fork's copies keep their times, so its original is the session that made the last of them."""
        sessions, messages = ("session_v2", "session_message") if session.is_second else ("session", "message")
        query = f"SELECT max(time_created) FROM {messages} WHERE session_id = ? AND time_created < ?"
        ((copied_ms,),) = self._all(query, session.id, session.created_ms)
        if session.forked_from or copied_ms is None:
            return session.forked_from
        has_it = f"SELECT 1 FROM {messages} AS said WHERE session_id = {sessions}.id AND said.time_created = ?1"
        found = self._all(f"SELECT id FROM {sessions} WHERE time_created <= ?1 AND EXISTS ({has_it})", copied_ms)
        return string(found[0][0]) if found else ""

    def is_in_turn(self, session: SessionRow) -> bool:
        """For the second generation, in which a refusal ends a turn with no `idle` row."""
        query = (
            "SELECT type, data FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant', 'idle')"
            " ORDER BY seq DESC LIMIT 1"
        )
        return any(kind != "idle" and not _data(stored).get("error") for kind, stored in self._all(query, session.id))


def _data(stored: object) -> Json:
    return mapping(parse(stored)) if isinstance(stored, str | bytes) else {}


def _session(row: Any, *, is_second: bool) -> SessionRow:
    session_id, folder, created, updated, sequence, parent, title, version, archived, revert, rules, origin = row
    undone = _data(revert)
    return SessionRow(
        session_id,
        is_second,
        string(folder),
        integer(created) or 0,
        integer(updated) or 0,
        integer(sequence),
        string(parent),
        string(title),
        string(version),
        bool(archived),
        "" if undone.get("partID") else string(undone.get("messageID")),
        not parent and '"question"' in string(rules),
        string(origin),
    )
