"""Reads the index, off the event loop, and gives back the types of the vocabulary."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiosqlite
import msgspec

from dashboard.harnesses import registry
from dashboard.harnesses.base import IndexedLog
from dashboard.index import fulltext, schema
from dashboard.index.jobs import Problems
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.indexing import FileProgress
from dashboard.model.items import AnyItem, BaseDetail, D, Detail, Hook, Item, Turn, kind_of
from dashboard.model.scope import Scope, comparable_folder
from dashboard.model.session import Session
from dashboard.sources.formats import LogFormat
from dashboard.store.database import IN_LIST, json_list

#: The columns of an item, in the order of its fields. The brief form has only the start of the text.
_COLUMNS = (
    "items.id, items.session_id, at, items.offset, detail, {text}, name, outcome, exit_code, duration_ms,"
    " result_offset, context, inherited"
)
ITEM = _COLUMNS.format(text="items.text")
BRIEF_ITEM = _COLUMNS.format(text="substr(items.text, 1, 400)")
#: CROSS JOIN makes SQLite take the tables in the order given.
ITEMS_WITH_SESSIONS = "items CROSS JOIN sessions ON sessions.id = session_id"
NO_LIMIT = -1


class IndexClosedError(Exception):
    """The index was closed, to be replaced, while it was being read."""


class IndexedFile(NamedTuple):
    id: int
    path: str
    format: LogFormat
    #: What this file alone says about its session.
    summary: Session | None


class TroubledFile(NamedTuple):
    path: str
    error: str | None
    problems: Problems


def scope_conditions(scope: Scope, time_column: str) -> tuple[str, list[object]]:
    """A scope as SQL over `sessions`, with its values."""
    parts: dict[str, object] = {f"{time_column} >= ?": scope.since}
    if scope.until != math.inf:
        parts["sessions.started_at < ?" if time_column == "last_at" else f"{time_column} < ?"] = scope.until
    if scope.harness:
        parts["sessions.harness = ?"] = scope.harness
    if scope.session_id:
        parts["sessions.id = ?"] = scope.session_id
    elif scope.only_main:
        parts["sessions.role = ?"] = "main"
    if scope.among is not None:
        parts[f"+sessions.id {IN_LIST}"] = json_list(scope.among)  # The + keeps SQLite from starting with these.
    if scope.project:
        parts["instr(sessions.folder, ?)"] = comparable_folder(scope.project)
    return " AND ".join(parts), list(parts.values())


def item_of(row: Sequence[Any]) -> Item[Any]:
    item: Item[Any] = Item(*row)
    item.detail = schema.decode_detail(item.detail)
    item.text = fulltext.original(item.text)
    item.inherited = bool(item.inherited)
    return item


def _kind_list(kinds: Sequence[type[BaseDetail]]) -> str:
    return json_list(kind_of(kind) for kind in kinds)


def file_of(item: AnyItem) -> int:
    return item.id >> FILE_SHIFT


class Index:
    def __init__(self, path: Path, db: aiosqlite.Connection) -> None:
        self.path = path
        self._db = db
        self._is_closed = False

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Index]:
        with schema.explained(path):
            db = await aiosqlite.connect(
                f"{path.as_uri()}?mode=rw", uri=True, timeout=schema.BUSY_SECONDS, isolation_level=None
            )
        index = cls(path, db)
        try:
            yield index
        finally:
            index._is_closed = True
            await db.interrupt()
            await db.close()

    def check_open(self) -> None:
        if self._is_closed:
            raise IndexClosedError

    async def select(self, sql: str, *values: object) -> list[Any]:
        self.check_open()
        try:
            with schema.explained(self.path):
                return list(await self._db.execute_fetchall(sql, values))
        except (sqlite3.Error, ValueError):
            self.check_open()
            raise

    async def select_items(self, sql: str, *values: object) -> list[Item[Any]]:
        return [item_of(row) for row in await self.select(sql, *values)]

    # Sessions

    async def _sessions(self, condition: str, *values: object) -> list[Session]:
        rows = await self.select(f"SELECT summary FROM sessions WHERE {condition}", *values)
        return [schema.decode_session(summary) for (summary,) in rows]

    async def sessions(self, scope: Scope) -> list[Session]:
        """Newest first. One that only lay idle through the whole period is left out."""
        where, values = scope_conditions(scope, "last_at")
        if scope.until != math.inf:
            turns = "SELECT 1 FROM items WHERE session_id = sessions.id AND kind = 'turn' AND NOT inherited"
            in_period = "at < ? AND at + coalesce(duration_ms, 0) / 1000.0 >= ?"
            where += f" AND (last_at < ? OR started_at >= ? OR EXISTS ({turns} AND {in_period}))"
            values += [scope.until, scope.since] * 2
        return await self._sessions(f"{where} ORDER BY last_at DESC, id LIMIT ?", *values, scope.limit or NO_LIMIT)

    async def sessions_by_id(self, ids: Iterable[str | None]) -> dict[str, Session]:
        wanted = list(ids)
        found = await self._sessions(f"id {IN_LIST}", json_list(wanted)) if wanted else []
        return {session.id: session for session in found}

    async def children(self, session_id: str) -> list[Session]:
        return await self._sessions("parent_id = ? ORDER BY id", session_id)

    async def descendants(self, session_id: str) -> list[str]:
        """The ids of a session's sub-agents, and of theirs."""
        query = (
            "WITH RECURSIVE below (id) AS (SELECT id FROM sessions WHERE parent_id = ?"
            " UNION SELECT sessions.id FROM sessions JOIN below ON parent_id = below.id) SELECT id FROM below"
        )
        return [each for (each,) in await self.select(query, session_id)]

    async def offshoots(self, session_ids: Iterable[str]) -> list[Session]:
        """The sub-agents and the forks of some sessions."""
        ids = json_list(session_ids)
        return await self._sessions(f"parent_id {IN_LIST} OR forked_from {IN_LIST}", ids, ids)

    async def count_without_reviewers(self) -> int:
        query = "SELECT (SELECT count(*) FROM sessions) - (SELECT count(*) FROM sessions WHERE role = 'reviewer')"
        ((count,),) = await self.select(query)
        return int(count)

    async def unfinished_children(self, session_ids: Iterable[str]) -> list[Session]:
        is_in_turn = "json_extract(CAST(summary AS TEXT), '$.turn.outcome') = 'unfinished'"
        return await self._sessions(f"parent_id {IN_LIST} AND {is_in_turn}", json_list(session_ids))

    async def unsandboxed_sessions(self, scope: Scope) -> list[Session]:
        where, values = scope_conditions(scope, "last_at")
        return await self._sessions(f"unsandboxed AND {where} ORDER BY last_at DESC", *values)

    async def folders(self, scope: Scope) -> list[tuple[str, str]]:
        """Each harness with each folder in which it has had a session."""
        where, values = scope_conditions(scope, "last_at")
        folder = "json_extract(CAST(summary AS TEXT), '$.cwd')"
        rows = await self.select(f"SELECT DISTINCT harness, {folder} FROM sessions WHERE {where}", *values)
        return [(harness, found) for harness, found in rows if found]

    async def sessions_with_id_part(self, part: str) -> list[Session]:
        """A few of those whose id contains this, and first any whose id it is."""
        return await self._sessions("instr(lower(id), lower(?1)) ORDER BY id = ?1 DESC, last_at DESC LIMIT 5", part)

    async def sessions_told_name(self, name: str) -> list[Session]:
        """Those whose log says that hcom gave them this name, with or without a tag."""
        told = "json_extract(CAST(summary AS TEXT), '$.hcom_name')"
        return await self._sessions(f"{told} = ?1 OR substr({told}, -length(?1) - 1) = '-' || ?1", name)

    # Items. Those that a session inherited are left out, except from `item`, `last_exchanges` and `file_items`.

    async def item(self, item_id: int) -> AnyItem | None:
        found = await self.select_items(f"SELECT {ITEM} FROM items WHERE id = ?", item_id)
        return found[0] if found else None

    async def first_item(self, session_id: str) -> AnyItem | None:
        in_file = f"items.id BETWEEN files.id << {FILE_SHIFT} AND ((files.id + 1) << {FILE_SHIFT}) - 1"
        query = (
            f"SELECT {BRIEF_ITEM} FROM files CROSS JOIN items ON {in_file} WHERE files.session_id = ? AND +kind IN"
            " ('prompt', 'turn', 'hook') AND NOT inherited LIMIT 1"
        )
        return next(iter(await self.select_items(query, session_id)), None)

    async def hooks_stamp(self) -> int:
        """While this stays the same, so do the hook runs."""
        ((stamp,),) = await self.select("SELECT stamp FROM hooks_stamp")
        return int(stamp)

    async def latest(self, kind: type[D], scope: Scope, *, brief: bool = False) -> list[Item[D]]:
        """The items of one kind across sessions, newest first. `brief` cuts their text short."""
        where, values = scope_conditions(scope, "at")
        query = (
            f"SELECT {BRIEF_ITEM if brief else ITEM} FROM {ITEMS_WITH_SESSIONS}"
            f" WHERE kind = ? AND NOT inherited AND {where} ORDER BY at DESC, items.id DESC LIMIT ?"
        )
        return await self.select_items(query, kind_of(kind), *values, scope.limit or NO_LIMIT)

    async def count(self, kind: type[Detail], scope: Scope) -> int:
        where, values = scope_conditions(scope, "at")
        query = f"SELECT count(*) FROM {ITEMS_WITH_SESSIONS} WHERE kind = ? AND NOT inherited AND {where}"
        ((count,),) = await self.select(query, kind_of(kind), *values)
        return int(count)

    async def latest_of_kinds(self, kinds: Sequence[type[Detail]], scope: Scope) -> list[AnyItem]:
        """The newest items of several kinds across sessions, with their text cut short."""
        where, values = scope_conditions(scope, "at")
        limit = scope.limit or NO_LIMIT
        # Each kind is asked for alone, because the index on time starts with the kind.
        of_one = (
            f"SELECT * FROM (SELECT at, items.id FROM {ITEMS_WITH_SESSIONS}"
            f" WHERE kind = ? AND NOT inherited AND {where} ORDER BY at DESC LIMIT ?)"
        )
        newest = f"SELECT id FROM ({' UNION ALL '.join([of_one] * len(kinds))}) ORDER BY at DESC LIMIT ?"
        query = f"SELECT {BRIEF_ITEM} FROM items WHERE id IN ({newest}) ORDER BY at DESC, id DESC"
        return await self.select_items(
            query, *(value for kind in kinds for value in (kind_of(kind), *values, limit)), limit
        )

    async def of_sessions(
        self, kinds: Sequence[type[D]], session_ids: Sequence[str], limit: int | None = None
    ) -> list[Item[D]]:
        """Some sessions' items, newest first, with their text cut short."""
        in_file = f"items.id BETWEEN files.id << {FILE_SHIFT} AND ((files.id + 1) << {FILE_SHIFT}) - 1"
        query = (
            f"SELECT {BRIEF_ITEM} FROM files CROSS JOIN items ON {in_file} WHERE files.session_id {IN_LIST}"
            f" AND kind {IN_LIST} AND NOT inherited ORDER BY at DESC, items.id DESC LIMIT ?"
        )
        return await self.select_items(query, json_list(session_ids), _kind_list(kinds), limit or NO_LIMIT)

    async def last_exchanges(self, session_id: str, limit: int) -> list[AnyItem]:
        """Its latest prompts and replies, whole and newest first. A new fork has only those that it inherited."""
        in_file = f"id BETWEEN files.id << {FILE_SHIFT} AND ((files.id + 1) << {FILE_SHIFT}) - 1"
        latest = f"SELECT id FROM items WHERE {in_file} AND +kind IN ('prompt', 'reply')"
        query = (
            f"SELECT {ITEM} FROM files CROSS JOIN items ON items.id IN ({latest} ORDER BY id DESC LIMIT ?2)"
            " WHERE files.session_id = ?1 AND content = 'transcript' ORDER BY at DESC, items.id DESC LIMIT ?2"
        )
        return await self.select_items(query, session_id, limit)

    async def runs_since_last_pass(self, session_ids: Iterable[str], most: int) -> list[Item[Hook]]:
        """For each hook of each session, its last pass and the runs after it, or the latest `most` of them."""
        of_session = "FROM items AS run INDEXED BY items_of_hooks WHERE run.session_id = hooks.session"
        of_hook = f"{of_session} AND run.hook = hooks.number"
        # Each step of the recursion jumps to a session's next hook, so that the runs in between are never read.
        query = (
            "WITH RECURSIVE hooks (session, number) AS (SELECT value, -1 FROM json_each(?1) UNION ALL"
            f" SELECT session, (SELECT min(run.hook) {of_session} AND run.hook > hooks.number) FROM hooks"
            " WHERE number IS NOT NULL)"
            f" SELECT {BRIEF_ITEM} FROM hooks CROSS JOIN items ON items.id IN (SELECT run.id {of_hook} AND run.at >="
            f" coalesce((SELECT run.at {of_hook} AND run.outcome = 'passed' ORDER BY run.at DESC LIMIT 1), 0)"
            " ORDER BY run.at DESC, run.id DESC LIMIT ?2)"
        )
        return await self.select_items(query, json_list(session_ids), most)

    async def turns(self, session_ids: Iterable[str], since: float) -> list[Item[Turn]]:
        """The turns of these sessions that were open at a time or began later, oldest first."""
        own_turns = "items INDEXED BY items_of_turns WHERE session_id = ids.value AND kind = 'turn'"
        first_start = f"coalesce((SELECT max(at) FROM {own_turns} AND at <= ?1), 0)"
        query = (
            f"SELECT {ITEM} FROM json_each(?2) AS ids CROSS JOIN {own_turns}"
            f" AND at >= {first_start} AND NOT inherited ORDER BY at"
        )
        return await self.select_items(query, since, json_list(session_ids))

    async def file_items(self, file_id: int, kinds: Sequence[type[Detail]] = ()) -> list[AnyItem]:
        """A file's items in order."""
        query = f"SELECT {ITEM} FROM items WHERE id BETWEEN ? AND ?"
        values: list[object] = [*schema.id_range(file_id)]
        if kinds:
            query += f" AND +kind {IN_LIST}"
            values.append(_kind_list(kinds))
        return await self.select_items(f"{query} ORDER BY id", *values)

    async def items_since(self, known: FileProgress) -> list[AnyItem]:
        """The items of a file that were added or have changed since it had been read this far, in order."""
        _, last = schema.id_range(known.file_id)
        updated = "SELECT item FROM updates WHERE file = ?1 AND updates.offset > ?2 AND item < ?3"
        query = (
            f"SELECT {ITEM} FROM items WHERE id IN ({updated})"
            f" UNION ALL SELECT {ITEM} FROM items WHERE id BETWEEN ?3 AND ?4 ORDER BY 1"
        )
        return await self.select_items(query, known.file_id, known.offset, known.next_item_id, last)

    # Files

    async def _files(self, condition: str, *values: object) -> list[IndexedFile]:
        query = f"SELECT id, path, format, summary FROM files JOIN readers ON file = id WHERE {condition}"
        return [
            IndexedFile(file_id, path, registry.FORMATS[name], schema.decode_session(summary) if summary else None)
            for file_id, path, name, summary in await self.select(query, *values)
        ]

    async def files_of(self, session_id: str) -> list[IndexedFile]:
        return await self._files("session_id = ? ORDER BY key", session_id)

    async def files_by_id(self, file_ids: Iterable[int]) -> dict[int, IndexedFile]:
        return {file.id: file for file in await self._files(f"id {IN_LIST}", json_list(file_ids))}

    async def progress_of(self, file_ids: Iterable[int]) -> dict[int, FileProgress]:
        query = (
            f"SELECT id, reading, offset, item_count, (id << {FILE_SHIFT}) + item_count"
            f" FROM files JOIN readings ON file = id WHERE id {IN_LIST}"
        )
        return {row[0]: FileProgress(*row) for row in await self.select(query, json_list(file_ids))}

    async def transcript(self, transcript_id: str) -> IndexedFile | None:
        found = await self._files("transcript_id = ?", transcript_id)
        return found[0] if found else None

    async def transcript_files(self, scope: Scope) -> list[int]:
        """The id of every transcript's file in a scope, newest first."""
        where, values = scope_conditions(scope, "last_at")
        source = "files JOIN sessions ON sessions.id = session_id WHERE content = 'transcript'"
        rows = await self.select(f"SELECT files.id FROM {source} AND {where} ORDER BY last_at DESC", *values)
        return [file_id for (file_id,) in rows]

    async def find_logs(self, keys: Iterable[str]) -> dict[str, IndexedLog]:
        query = f"SELECT key, session_id, inode FROM files WHERE session_id IS NOT NULL AND key {IN_LIST}"
        return {
            key: IndexedLog(session_id, inode) for key, session_id, inode in await self.select(query, json_list(keys))
        }

    async def paths_of(self, session_ids: Iterable[str]) -> list[str]:
        rows = await self.select(f"SELECT path FROM files WHERE session_id {IN_LIST}", json_list(session_ids))
        return [path for (path,) in rows]

    async def keys_of(self, session_ids: Iterable[str]) -> list[str]:
        rows = await self.select(f"SELECT key FROM files WHERE session_id {IN_LIST}", json_list(session_ids))
        return [key for (key,) in rows]

    async def title_files(self, session_ids: Iterable[str]) -> list[str]:
        """The paths of the files that hold their titles."""
        titles = f"SELECT id >> {FILE_SHIFT} FROM items WHERE session_id {IN_LIST} AND kind = 'title'"
        rows = await self.select(f"SELECT path FROM files WHERE id IN ({titles})", json_list(session_ids))
        return [path for (path,) in rows]

    async def totals(self) -> tuple[int, int]:
        """The number of sessions and of files."""
        ((sessions, files),) = await self.select("SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM files)")
        return sessions, files

    async def troubled_files(self) -> list[TroubledFile]:
        """The files that could not be read whole."""
        query = (
            "SELECT path, error, problems FROM files LEFT JOIN readers ON file = id"
            " WHERE error IS NOT NULL OR problems IS NOT NULL ORDER BY path"
        )
        found = []
        for path, error, stored in await self.select(query):
            problems = msgspec.json.decode(stored, type=Problems) if stored else Problems({}, {})
            found.append(TroubledFile(path, error, problems))
        return found
