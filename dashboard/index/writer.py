"""Every write to the index. A file's offset, its reader's state and its rows commit together."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson

from dashboard.events import Session
from dashboard.index import schema
from dashboard.index.fulltext import GAP
from dashboard.index.jobs import Batch, Cursor, Job
from dashboard.index.merging import merge
from dashboard.index.schema import id_range
from dashboard.sources.discovery import LogFile, Signature, signature

_CURSOR = "inode, size, mtime_ns, ctime_ns, offset, mark, item_count"
_TEXTS = "SELECT id, text FROM items WHERE searchable AND id BETWEEN ? AND ?"


def _cursor(row: tuple[int, ...] | None) -> Cursor | None:
    return Cursor(Signature(*row[:4]), *row[4:7]) if row else None


class Writer:
    """Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with schema.explained(path):
            self._db, self.was_outdated = schema.connect(path)
            self.inode = path.stat().st_ino
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock, schema.explained(self.path):
            yield self._db

    def clear(self) -> None:
        with self._using() as db, schema.transaction(db):
            schema.recreate(db)

    def compare(self, found: dict[str, LogFile]) -> tuple[list[LogFile], dict[str, str]]:
        """The logs that have something to read, and the last path of each indexed one that was not found."""
        unread, gone = dict(found), {}
        with self._using() as db:
            for row in db.execute("SELECT key, path, finished, inode, size, mtime_ns, ctime_ns FROM files"):
                if not (log := found.get(row[0])):
                    gone[row[0]] = row[1]
                elif row[2] and log.path == row[1] and log.signature == row[3:]:
                    del unread[row[0]]
        return list(unread.values()), gone

    def job(self, file: LogFile) -> Job | None:
        """Where to go on reading a file. None if it is gone, or the index is up to date with it."""
        if not (now := signature(file.path)):
            return None
        file = file._replace(signature=now)
        query = f"SELECT {_CURSOR}, finished, path, state FROM files LEFT JOIN readers ON file = id WHERE key = ?"
        with self._using() as db:
            row = db.execute(query, (file.key,)).fetchone()
        if row and row[7] and row[8] == file.path and row[:4] == file.signature:
            return None
        return Job(file, _cursor(row), row[9] if row else None)

    def apply(self, batches: Sequence[Batch]) -> set[str]:
        """Store a batch of each of some files together. Returns the keys of those that another reader overtook."""
        overtaken, touched, spans = set(), set[str | None](), list[tuple[int, int]]()
        with self._using() as db, schema.transaction(db):
            for batch in batches:
                row = db.execute(
                    f"SELECT {_CURSOR}, id, session_id FROM files WHERE key = ?", (batch.file.key,)
                ).fetchone()
                if _cursor(row) != batch.previous:
                    overtaken.add(batch.file.key)
                    continue
                touched |= {batch.session_id, row[8] if row else None}
                if row and batch.restart:
                    touched |= self._delete_items(row[7])
                if batch.file.root.format == "titles":
                    touched |= {item[1] for item in batch.rows}
                spans += self._store(batch, row[7] if row else None)
            # One statement, because FTS5 writes a segment for each.
            ranges = "json_each(?) AS span CROSS JOIN items ON items.id BETWEEN 0 + span.key AND span.value"
            query = f"INSERT INTO search (rowid, text) SELECT items.id, text FROM {ranges} WHERE searchable"
            db.execute(query, (orjson.dumps({str(first): last for first, last in sorted(spans)}).decode(),))
            self._merge(touched)
        return overtaken

    def mark_failed(self, job: Job, error: str) -> None:
        """Keep what a file has given so far, and note why there is no more."""
        with self._using() as db:
            db.execute(
                "INSERT INTO files VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, 1, 0, 0, 0, NULL, ?8)"
                " ON CONFLICT DO UPDATE SET path = ?2, inode = ?4, size = ?5, mtime_ns = ?6, ctime_ns = ?7,"
                " finished = 1, mark = -1, error = ?8",
                (job.file.key, job.file.path, job.file.root.format, *job.file.signature, error),
            )

    def forget(self, keys: Iterable[str]) -> None:
        with self._using() as db, schema.transaction(db):
            touched: set[str | None] = set()
            for key in keys:
                for file_id, session_id in db.execute(
                    "SELECT id, session_id FROM files WHERE key = ?", (key,)
                ).fetchall():
                    touched |= {session_id, *self._delete_items(file_id)}
                    db.execute("DELETE FROM files WHERE id = ?", (file_id,))
                    db.execute("DELETE FROM readers WHERE file = ?", (file_id,))
            self._merge(touched)

    def _store(self, batch: Batch, file_id: int | None) -> list[tuple[int, int]]:
        """Returns the ranges of ids whose text is new."""
        db, file, cursor = self._db, batch.file, batch.cursor
        place = (file.key, file.path, file.root.format, *cursor.signature)
        values = (file_id, *place, batch.finished, *cursor[1:], batch.session_id, batch.error)
        file_id = db.execute(f"INSERT OR REPLACE INTO files VALUES (?{', ?' * 13})", values).lastrowid or 0
        saved = (file_id, batch.summary, batch.state, batch.problems)
        db.execute("INSERT OR REPLACE INTO readers VALUES (?, ?, ?, ?)", saved)
        first, last = id_range(file_id)
        known = batch.previous.item_count if batch.previous and not batch.restart else 0
        changed = [(first + row[0],) * 2 for row in batch.rows if row[0] < known]
        for span in changed:
            self._unsearch(*span)
        db.executemany(f"INSERT OR REPLACE INTO items VALUES ({first} + ?{', ?' * 14})", batch.rows)
        return [*changed, (first + known, last)]

    def _unsearch(self, first: int, last: int) -> None:
        self._db.execute(f"INSERT INTO search (search, rowid, text) SELECT 'delete', * FROM ({_TEXTS})", (first, last))

    def _delete_items(self, file_id: int) -> set[str]:
        """Returns the sessions that the items were about."""
        span = id_range(file_id)
        about = {
            row[0] for row in self._db.execute("SELECT DISTINCT session_id FROM items WHERE id BETWEEN ? AND ?", span)
        }
        self._unsearch(*span)
        self._db.execute("DELETE FROM items WHERE id BETWEEN ? AND ?", span)
        return about

    def _merge(self, session_ids: Iterable[str | None]) -> None:
        db = self._db
        for session_id in filter(None, session_ids):
            query = "SELECT summary FROM files JOIN readers ON file = id WHERE session_id = ? ORDER BY key"
            parts = [Session(**orjson.loads(row[0])) for row in db.execute(query, (session_id,))]
            if not parts:
                db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
                continue
            query = "SELECT text FROM items WHERE session_id = ? AND kind = 'title' ORDER BY id DESC LIMIT 1"
            title = db.execute(query, (session_id,)).fetchone()
            whole = merge(parts, title[0].replace(GAP, "") if title else None)
            values = (whole.last_activity_at or 0, whole.limits_at, whole.parent_id, whole.role, whole.cwd)
            db.execute(
                "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", (whole.id, *values, orjson.dumps(whole))
            )
