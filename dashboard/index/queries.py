"""Reads the index, off the event loop, and gives back the vocabulary's types."""

from __future__ import annotations

import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiosqlite
import orjson

from dashboard.errors import UserError
from dashboard.events import Item, Json, Kind, Session
from dashboard.index import schema
from dashboard.index.fulltext import GAP, HIT_END, HIT_START
from dashboard.index.schema import FILE_SHIFT, DamagedIndexError

_FIELDS = "name, outcome, exit_code, duration_ms, result_offset, context, inherited, data"
_ITEM = f"items.id, items.session_id, kind, at, items.offset, text, {_FIELDS}"
_BRIEF_ITEM = _ITEM.replace(" text,", " substr(text, 1, 400),")
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_OF_FILE = f"items.id BETWEEN files.id << {FILE_SHIFT} AND ((files.id + 1) << {FILE_SHIFT}) - 1"


class IndexedFile(NamedTuple):
    id: int
    path: str
    format: str
    session_id: str | None
    summary: Session | None


class Scope(NamedTuple):
    """Which rows a list shows."""

    session_id: str | None = None
    #: Part of the session's folder.
    project: str | None = None
    since: float = 0
    only_main: bool = False
    limit: int | None = None
    #: Only these sessions.
    among: Sequence[str] | None = None

    def holds(self, session: Session) -> bool:
        chosen = session.id == self.session_id if self.session_id else session.role == "main" or not self.only_main
        return chosen and (self.project or "").lower() in (session.cwd or "").lower()

    def conditions(self, time_column: str) -> tuple[str, list[object]]:
        """SQL over `sessions`, with its values."""
        parts: list[tuple[str, object]] = [(f"{time_column} >= ?", self.since)]
        if self.session_id:
            parts.append(("sessions.id = ?", self.session_id))
        elif self.only_main:
            parts.append(("sessions.role = ?", "main"))
        if self.among is not None:
            parts.append((f"+sessions.id {_IN_LIST}", _listed(self.among)))
        if self.project:
            parts.append(("instr(lower(sessions.cwd), lower(?))", self.project))
        return " AND ".join(sql for sql, _ in parts), [value for _, value in parts]


def _decoded(stored: bytes) -> Any:
    try:
        return orjson.loads(stored)
    except orjson.JSONDecodeError as error:
        raise DamagedIndexError from error


def _item(row: Sequence[Any]) -> Item:
    item = Item(*row)
    item.data = _decoded(row[13]) if row[13] else {}
    if not item.text.isascii():
        item.text = item.text.replace(GAP, "")
    return item


def _listed(values: Iterable[object]) -> str:
    return orjson.dumps(list(values)).decode()


def file_of(item: Item) -> int:
    return item.id >> FILE_SHIFT


class Index:
    def __init__(self, path: Path, db: aiosqlite.Connection) -> None:
        self.path, self._db = path, db

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Index]:
        with schema.explained(path):
            db = await aiosqlite.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=schema.BUSY_SECONDS)
        try:
            yield cls(path, db)
        finally:
            await db.interrupt()
            await db.close()

    async def _rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with schema.explained(self.path):
            return list(await self._db.execute_fetchall(sql, values))

    async def _items(self, sql: str, *values: object) -> list[Item]:
        return [_item(row) for row in await self._rows(sql, *values)]

    async def _sessions(self, condition: str, *values: object) -> list[Session]:
        rows = await self._rows(f"SELECT summary FROM sessions WHERE {condition}", *values)
        return [Session(**_decoded(row[0])) for row in rows]

    async def sessions(self, scope: Scope) -> list[Session]:
        """Newest first."""
        where, values = scope.conditions("last_at")
        return await self._sessions(f"{where} ORDER BY last_at DESC, id LIMIT ?", *values, scope.limit or -1)

    async def sessions_by_id(self, ids: Iterable[str | None]) -> dict[str, Session]:
        return {session.id: session for session in await self._sessions(f"id {_IN_LIST}", _listed(ids))}

    async def children(self, session_id: str) -> list[Session]:
        return await self._sessions("parent_id = ? ORDER BY id", session_id)

    async def unsandboxed_sessions(self) -> list[Session]:
        return await self._sessions("json_extract(CAST(summary AS TEXT), '$.unsandboxed') ORDER BY last_at DESC")

    async def find_session(self, part: str) -> Session:
        """The one session whose id contains this."""
        part = part.strip()
        found = await self._sessions(
            "instr(lower(id), lower(?)) ORDER BY id = ? DESC, last_at DESC LIMIT 6", part, part
        )
        if not found:
            raise UserError(f"No session has {part!r} in its id. `codexdash sessions` lists them.")
        if len(found) > 1 and found[0].id != part:
            raise UserError(f"Several sessions have {part!r} in their id: {', '.join(s.id for s in found[:5])}")
        return found[0]

    async def latest_limits(self) -> Session | None:
        return next(iter(await self._sessions("limits_at > 0 ORDER BY limits_at DESC LIMIT 1")), None)

    async def latest(self, kind: Kind, scope: Scope, *, brief: bool = False) -> list[Item]:
        """A kind's own items across sessions, newest first. `brief` cuts their text short."""
        where, values = scope.conditions("at")
        return await self._items(
            f"SELECT {_BRIEF_ITEM if brief else _ITEM} FROM items CROSS JOIN sessions ON sessions.id = session_id"
            f" WHERE kind = ? AND NOT inherited AND {where} ORDER BY at DESC, items.id DESC LIMIT ?",
            kind, *values, scope.limit or -1,
        )  # fmt: skip

    async def count(self, kind: Kind, scope: Scope) -> int:
        where, values = scope.conditions("at")
        source = "items CROSS JOIN sessions ON sessions.id = session_id WHERE kind = ? AND NOT inherited"
        return int((await self._rows(f"SELECT count(*) FROM {source} AND {where}", kind, *values))[0][0])

    async def latest_of_kinds(self, kinds: Sequence[Kind], limit: int, sessions: Sequence[str] = ()) -> list[Item]:
        """The newest items of several kinds, with their text cut short."""
        if sessions:
            source = f"files CROSS JOIN items ON {_OF_FILE} WHERE files.session_id {_IN_LIST} AND kind {_IN_LIST}"
            query = f"SELECT {_BRIEF_ITEM} FROM {source} AND NOT inherited ORDER BY at DESC, items.id DESC LIMIT ?"
            return await self._items(query, _listed(sessions), _listed(kinds), limit)
        each = "SELECT * FROM (SELECT at, id FROM items WHERE kind = ? AND NOT inherited ORDER BY at DESC LIMIT ?)"
        newest = f"SELECT id FROM ({' UNION ALL '.join([each] * len(kinds))}) ORDER BY at DESC LIMIT ?"
        query = f"SELECT {_BRIEF_ITEM} FROM items WHERE id IN ({newest}) ORDER BY at DESC, id DESC"
        return await self._items(query, *(value for kind in kinds for value in (kind, limit)), limit)

    async def item(self, item_id: int) -> Item | None:
        return next(iter(await self._items(f"SELECT {_ITEM} FROM items WHERE id = ?", item_id)), None)

    async def turns(self, session_ids: Iterable[str], since: float) -> list[Item]:
        """The turns of these sessions that were open at a time, or began later. Oldest first."""
        own = "FROM items INDEXED BY items_of_turns WHERE session_id = ids.value AND kind = 'turn'"
        first = f"coalesce((SELECT max(at) {own} AND at <= ?1), 0)"
        return await self._items(
            f"SELECT {_ITEM} FROM json_each(?2) AS ids CROSS JOIN items INDEXED BY items_of_turns"
            f" WHERE session_id = ids.value AND kind = 'turn' AND at >= {first} AND NOT inherited ORDER BY at",
            since, _listed(session_ids),
        )  # fmt: skip

    async def file_items(self, file_id: int, kinds: Sequence[Kind] = ()) -> list[Item]:
        """A file's items in order."""
        span = schema.id_range(file_id)
        wanted = f"AND +kind {_IN_LIST}" if kinds else ""
        query = f"SELECT {_ITEM} FROM items WHERE id BETWEEN ? AND ? {wanted} ORDER BY id"
        return await self._items(query, *span, *([_listed(kinds)] if kinds else []))

    async def _files(self, condition: str, *values: object) -> list[IndexedFile]:
        query = f"SELECT id, path, format, session_id, summary FROM files JOIN readers ON file = id WHERE {condition}"
        rows = await self._rows(query, *values)
        return [IndexedFile(r[0], r[1], r[2], r[3], Session(**_decoded(r[4])) if r[4] else None) for r in rows]

    async def files_of(self, session_id: str) -> list[IndexedFile]:
        return await self._files("session_id = ? ORDER BY key", session_id)

    async def rollout(self, rollout_id: str) -> IndexedFile | None:
        """A rollout by the id that ends its name."""
        ending = f"{rollout_id}.jsonl"
        return next(iter(await self._files("substr(key, -?) = ?", len(ending), ending)), None)

    async def paths(self, file_ids: Iterable[int]) -> dict[int, str]:
        rows = await self._rows(f"SELECT id, path FROM files WHERE id {_IN_LIST}", _listed(file_ids))
        return {row[0]: row[1] for row in rows}

    async def rollouts_by_name(self, names: Iterable[str]) -> dict[str, tuple[str, int]]:
        """The session and inode of each."""
        rows = await self._rows(f"SELECT key, session_id, inode FROM files WHERE key {_IN_LIST}", _listed(names))
        return {row[0]: (row[1], row[2]) for row in rows if row[1]}

    async def paths_of(self, session_ids: Iterable[str]) -> list[str]:
        return [
            row[0]
            for row in await self._rows(f"SELECT path FROM files WHERE session_id {_IN_LIST}", _listed(session_ids))
        ]

    async def rollouts(self, scope: Scope) -> list[tuple[int, str]]:
        """The id and path of every rollout in a scope, newest first."""
        where, values = scope.conditions("last_at")
        source = "files JOIN sessions ON sessions.id = session_id WHERE format = 'rollout'"
        rows = await self._rows(f"SELECT files.id, path FROM {source} AND {where} ORDER BY last_at DESC", *values)
        return [(row[0], row[1]) for row in rows]

    async def matches(self, expression: str, scope: Scope, *, one_per_session: bool) -> list[tuple[Item, str, int]]:
        """Full-text matches, newest first: the item, a snippet, and how many matches it stands for."""
        where, values = scope.conditions("at")
        superseded = (
            "kind = 'title' AND EXISTS (SELECT 1 FROM items AS later WHERE later.session_id = items.session_id"
            " AND later.kind = 'title' AND later.id > items.id)"
        )
        source = (
            "search CROSS JOIN items ON items.id = search.rowid CROSS JOIN sessions ON sessions.id = session_id"
            f" WHERE search MATCH ? AND {where} AND NOT ({superseded})"
        )
        # Of a session's matches, the latest that is not just its title stands for it.
        chosen = "max(at - (kind = 'title') * 1e12), count(*)" if one_per_session else "at, 1"
        order = "GROUP BY session_id ORDER BY last_at DESC" if one_per_session else "ORDER BY at DESC"
        query = f"SELECT items.id, {chosen} FROM {source} {order} LIMIT ?"
        counts = {row[0]: row[2] for row in await self._rows(query, expression, *values, scope.limit or -1)}
        rows = await self._rows(
            f"SELECT {_BRIEF_ITEM.replace('(text,', '(items.text,')}, snippet(search, 0, ?, ?, '…', 20)"
            " FROM search CROSS JOIN items ON items.id = search.rowid"
            f" WHERE search MATCH ? AND +search.rowid {_IN_LIST}",
            HIT_START, HIT_END, expression, _listed(counts),
        )  # fmt: skip
        found = {row[0]: (_item(row[:14]), row[14].replace(GAP, ""), counts[row[0]]) for row in rows}
        return [found[item_id] for item_id in counts if item_id in found]

    async def containing(self, characters: Sequence[str], scope: Scope) -> list[Item]:
        """Searchable items that hold each of these strings, newest first. For terms that FTS5 has no word for."""
        where, values = scope.conditions("at")
        return await self._items(
            f"SELECT {_ITEM} FROM items CROSS JOIN sessions ON sessions.id = session_id WHERE searchable AND {where}"
            f"{' AND instr(text, ?)' * len(characters)} ORDER BY at DESC LIMIT ?",
            *values, *characters, scope.limit or -1,
        )  # fmt: skip

    async def tool_tally(self, kinds: Sequence[Kind], scope: Scope) -> list[tuple[str, int, int]]:
        """Each tool's calls, and how many of them were inside scripts."""
        where, values = scope.conditions("at")
        rows = await self._rows(
            "SELECT name, count(*), count(json_extract(CAST(data AS TEXT), '$.nested')) FROM items NOT INDEXED"
            f" CROSS JOIN sessions ON sessions.id = session_id WHERE kind {_IN_LIST} AND NOT inherited AND {where}"
            " AND json_extract(CAST(data AS TEXT), '$.source') IS NULL GROUP BY name ORDER BY 2 DESC, 1",
            _listed(kinds), *values,
        )  # fmt: skip
        return [(row[0], row[1], row[2]) for row in rows]

    async def totals(self) -> tuple[int, int]:
        """How many sessions and files."""
        row = (await self._rows("SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM files)"))[0]
        return row[0], row[1]

    async def problems(self) -> list[tuple[str, str | None, Json]]:
        """Each file that could not be read whole: its path, the error, and what was skipped."""
        source = "files LEFT JOIN readers ON file = id WHERE error IS NOT NULL OR skipped IS NOT NULL"
        rows = await self._rows(f"SELECT path, error, skipped FROM {source} ORDER BY path")
        return [(row[0], row[1], _decoded(row[2]) if row[2] else {}) for row in rows]
