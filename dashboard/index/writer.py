"""Every write to the index. A file's cursor, its saved reader and its rows are committed together."""

from __future__ import annotations

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from dashboard.index import copies, item_rows, schema, sessions, totals
from dashboard.index.checkouts import Checkouts
from dashboard.index.jobs import UNKNOWN_CHECKSUM, Batch, Cursor, Job
from dashboard.model.tokens import RateLimit
from dashboard.sources.discovery import signature
from dashboard.sources.formats import LogFile, Signature

#: How long a file that could not be read is left alone, after its first failure in a row, its second, and so on.
_RETRY_SECONDS = (0, 10, 60, 600, 3600, 6 * 3600)
#: When a file grows, all of it is checked for changes: at once up to this size, and otherwise within this time.
_CHECKED_AT_ONCE_BYTES, _CHECK_SECONDS = 1 << 20, 60
_NOTE_DELETION = "UPDATE leftovers SET deletions = deletions + 1"
_STAMP_HOOKS = "UPDATE hooks_stamp SET stamp = random()"
logger = logging.getLogger(__name__)


class _StoredFile(NamedTuple):
    """A row of `files`."""

    id: int
    path: str
    cursor: Cursor
    session_id: str | None
    failures: int
    #: None while there is more to read. Otherwise it says when to read the file again even if it has not changed.
    due_at: float | None


class _IdRange(NamedTuple):
    first: int
    last: int


def _is_up_to_date(log: LogFile, path: str, stored_signature: Sequence[int], due_at: float | None) -> bool:
    return log.path == path and log.signature == stored_signature and due_at is not None and time.time() < due_at


def _may_change_hooks(batch: Batch, stored: _StoredFile | None) -> bool:
    """A file that is new, or is read anew, can also change which sessions the runs of other files belong to."""
    return batch.has_hooks or stored is None or batch.restart or stored.session_id != batch.session_id


def _retry_at(failures: int) -> float:
    return time.time() + _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1]


class Writer:
    """It is safe to share between threads."""

    def __init__(self, path: Path, store: Path) -> None:
        """What must outlive the logs goes to the store."""
        self.path, self.store = path, store
        self._checkouts = Checkouts(store)
        with schema.explained(path):
            self._db = schema.connect(path)
            self.inode = path.stat().st_ino
        self._lock = threading.Lock()
        #: Set when a write has shown that some other file must be read again. A sweep finds it, and clears this.
        self.needs_sweep = False

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        with self._lock, schema.explained(self.path):
            yield self._db

    def save_totals(self) -> None:
        """A few sessions at a time, so that news from live logs need not wait for all of them."""
        has_more = True
        while has_more:
            with self._locked() as db:
                has_more = totals.save_some(db, self.store)

    def save_totals_if_many(self) -> None:
        with self._locked() as db:
            if totals.are_many(db):
                totals.save_some(db, self.store)

    def clear(self) -> None:
        self.save_totals()
        with self._locked() as db, schema.transaction(db):
            schema.recreate(db)
            db.execute(_NOTE_DELETION)

    def purge(self) -> bool:
        """Rid the file and its journal of the text of deleted rows. Returns whether there was any to purge."""
        with self._locked() as db:
            (deletions,) = db.execute("SELECT deletions FROM leftovers").fetchone()
            if deletions and schema.rewrite(db):
                db.execute("UPDATE leftovers SET deletions = max(0, deletions - ?)", (deletions,))
        return bool(deletions)

    def has_leftovers(self) -> bool:
        with self._locked() as db:
            return bool(db.execute("SELECT deletions FROM leftovers").fetchone()[0])

    def compare(self, found: dict[str, LogFile]) -> tuple[list[LogFile], dict[str, str]]:
        """The logs that have something to read, and by key the last path of each indexed log that was not found."""
        unread, missing = dict(found), {}
        with self._locked() as db:
            self.needs_sweep = False
            query = "SELECT key, path, due_at, inode, size, mtime_ns, ctime_ns FROM files"
            for key, path, due_at, *stored_signature in db.execute(query):
                if key not in found:
                    missing[key] = path
                elif _is_up_to_date(found[key], path, tuple(stored_signature), due_at):
                    del unread[key]
        return list(unread.values()), missing

    def has(self, key: str) -> bool:
        with self._locked():
            return self._stored_file(key) is not None

    def job(self, file: LogFile) -> Job | None:
        """Where to go on reading a file. None if it is gone, or if the index is up to date with it."""
        current = signature(file.path)
        if current is None:
            return None
        file = file._replace(signature=current)
        # One transaction, so that the cursor and the reader are from the same write.
        with self._locked() as db, schema.transaction(db, "DEFERRED"):
            stored = self._stored_file(file.key)
            if stored is None:
                return Job(file, None, None)
            if _is_up_to_date(file, stored.path, stored.cursor.signature, stored.due_at):
                return None
            saved = db.execute("SELECT state FROM readers WHERE file = ?", (stored.id,)).fetchone()
            file = file._replace(original=copies.original_of(db, stored.id))
        is_thorough = stored.cursor.offset <= _CHECKED_AT_ONCE_BYTES or (stored.due_at or 0) <= time.time()
        return Job(file, stored.cursor, saved[0] if saved else None, is_thorough)

    def _stored_file(self, key: str) -> _StoredFile | None:
        columns = (
            "id, path, session_id, failures, due_at, inode, size, mtime_ns, ctime_ns,"
            " offset, checksum, item_count, whole_checksum"
        )
        row = self._db.execute(f"SELECT {columns} FROM files WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        file_id, path, session_id, failures, due_at = row[:5]
        cursor = Cursor(Signature(*row[5:9]), *row[9:])
        return _StoredFile(file_id, path, cursor, session_id, failures, due_at)

    def apply(self, batches: Sequence[Batch]) -> set[str]:
        """Store one batch of each of some files. Returns the keys of those that another reader got to first."""
        overtaken: set[str] = set()
        touched: set[str | None] = set()
        new_texts: list[_IdRange] = []
        changes_hooks = False
        sharing: list[int] = []
        with self._locked() as db, schema.transaction(db):
            for batch in batches:
                stored = self._stored_file(batch.file.key)
                if batch.previous != (stored.cursor if stored else None):
                    overtaken.add(batch.file.key)
                    continue
                touched |= {batch.session_id, *batch.retitled}
                if stored:
                    touched.add(stored.session_id)
                    if stored.path != batch.file.path:
                        self.needs_sweep |= copies.note_move(db, stored.id)
                    if batch.restart:
                        touched |= self._delete_items(stored.id)
                changes_hooks = changes_hooks or _may_change_hooks(batch, stored)
                file_id = self._store_file(batch, stored)
                new_texts += self._store_items(batch, file_id)
                db.executemany("INSERT INTO usage VALUES (NULL, ?, ?)", [(file_id, row) for row in batch.usage])
                if batch.spans:
                    db.execute("INSERT INTO spans VALUES (?, ?)", (file_id, batch.spans))
                self._store_limits(batch.moved_limits, file_id)
                if batch.landmarks:
                    copies.add_landmarks(db, file_id, batch.landmarks)
                has_new_landmarks = batch.landmarks or (stored and stored.due_at is None)
                if batch.finished and has_new_landmarks and copies.has_kin(db, file_id):
                    sharing.append(file_id)
            if sharing:
                self.needs_sweep |= copies.settle(db, sharing)
            self._add_to_search(new_texts)
            sessions.update(db, touched, self._checkouts)
            if changes_hooks:
                db.execute(_STAMP_HOOKS)
        return overtaken

    def mark_failed(self, job: Job, error: str) -> None:
        """Keep what a file has given so far, and note why there is no more."""
        file = job.file
        with self._locked() as db, schema.transaction(db):
            stored = self._stored_file(file.key)
            failures = stored.failures + 1 if stored else 1
            if stored is None:
                query = "INSERT INTO files (key, path, format, content) VALUES (?, ?, ?, ?)"
                db.execute(query, (file.key, file.path, file.root.format.name, file.root.format.content))
            db.execute(
                "UPDATE files SET path = ?, inode = ?, size = ?, mtime_ns = ?, ctime_ns = ?, checksum = ?, error = ?,"
                " failures = ?, due_at = ? WHERE key = ?",
                (file.path, *file.signature, UNKNOWN_CHECKSUM, error, failures, _retry_at(failures), file.key),
            )

    def forget(self, keys: Iterable[str]) -> None:
        self.save_totals()
        with self._locked() as db, schema.transaction(db):
            touched: set[str | None] = set()
            orphans: list[int] = []
            for stored in filter(None, map(self._stored_file, keys)):
                orphans += copies.forget(db, stored.id)
                touched |= {stored.session_id, *self._delete_items(stored.id)}
                db.execute("DELETE FROM files WHERE id = ?", (stored.id,))
                db.execute("DELETE FROM readers WHERE file = ?", (stored.id,))
            self.needs_sweep |= copies.settle(db, orphans)
            sessions.update(db, touched, self._checkouts)
            db.execute(_STAMP_HOOKS)

    def forget_titles(self, session_ids: Iterable[str]) -> None:
        """A harness may keep the titles of all its sessions in one file."""
        query = "SELECT id FROM items WHERE session_id = ? AND kind = 'title'"
        with self._locked() as db, schema.transaction(db):
            for session_id in session_ids:
                for (item_id,) in db.execute(query, (session_id,)).fetchall():
                    self._remove_from_search(_IdRange(item_id, item_id))
                    db.execute("DELETE FROM items WHERE id = ?", (item_id,))
            db.execute("DELETE FROM tallies")
            db.execute(_NOTE_DELETION)

    def _store_file(self, batch: Batch, stored: _StoredFile | None) -> int:
        """Returns the file's id."""
        file, cursor = batch.file, batch.cursor
        if batch.fault:
            logger.error("The reader of %s failed. %s", file.path, batch.fault)
        failures = stored.failures if stored else 0
        due_at = None
        if batch.error:
            failures += 1
            due_at = _retry_at(failures)
        elif batch.finished:
            failures = 0
            due_at = float("inf")
            if stored and not batch.is_checked:
                due_at = min(stored.due_at or due_at, time.time() + _CHECK_SECONDS)
        row = (
            stored.id if stored else None,
            file.key,
            file.path,
            file.root.format.name,
            file.root.format.content,
            *cursor.signature,
            cursor.offset,
            cursor.checksum,
            cursor.item_count,
            batch.session_id,
            batch.transcript_id,
            batch.error,
            failures,
            due_at,
            cursor.whole_checksum,
        )
        file_id = self._db.execute(f"INSERT OR REPLACE INTO files VALUES (?{', ?' * 17})", row).lastrowid or 0
        saved = (file_id, batch.summary, batch.saved_reader, batch.problems)
        self._db.execute("INSERT OR REPLACE INTO readers VALUES (?, ?, ?, ?)", saved)
        return file_id

    def _store_items(self, batch: Batch, file_id: int) -> list[_IdRange]:
        """Returns the ids of the items whose text has to be added to the search."""
        first, last = schema.id_range(file_id)
        already_stored = batch.previous.item_count if batch.previous and not batch.restart else 0
        updated = [_IdRange(first + number, first + number) for number in batch.updated]
        for ids in updated:
            self._remove_from_search(ids)
            self._db.execute("DELETE FROM items WHERE id = ?", (ids.first,))
        item_rows.insert(self._db, batch.items, first)
        if not already_stored:
            self._db.execute("INSERT OR REPLACE INTO readings VALUES (?, random())", (file_id,))
        updates = [(file_id, batch.cursor.offset, ids.first) for ids in updated]
        self._db.executemany("INSERT OR IGNORE INTO updates VALUES (?, ?, ?)", updates)
        return [*updated, _IdRange(first + already_stored, last)]

    def _store_limits(self, moved: Sequence[RateLimit], file_id: int) -> None:
        if not moved:
            return
        rows = [
            (file_id, limit.window_minutes, limit.used_percent, limit.resets_at, limit.logged_at, limit.limit_id,
             limit.logged_at + limit.remembered_seconds)
            for limit in moved
        ]  # fmt: skip
        self._db.executemany("INSERT INTO limit_history VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        latest = "SELECT max(logged_at) FROM limit_history WHERE file = ?1"
        self._db.execute(f"DELETE FROM limit_history WHERE file = ?1 AND kept_until < ({latest})", (file_id,))

    def _add_to_search(self, ranges: list[_IdRange]) -> None:
        # This is one statement, because FTS5 writes a segment for each.
        self._db.execute(
            "INSERT INTO search (rowid, text) SELECT items.id, text FROM json_each(?) AS ids"
            " CROSS JOIN items ON items.id BETWEEN CAST(ids.key AS INTEGER) AND ids.value WHERE searchable",
            (msgspec.json.encode(dict(sorted(ranges))).decode(),),
        )

    def _remove_from_search(self, ids: _IdRange) -> None:
        """FTS5 needs the old text to remove it, so this must come before an item is changed."""
        self._db.execute(
            "INSERT INTO search (search, rowid, text)"
            " SELECT 'delete', id, text FROM items WHERE searchable AND id BETWEEN ? AND ?",
            ids,
        )

    def _delete_items(self, file_id: int) -> set[str]:
        """Returns the ids of the sessions that the items were about."""
        ids = _IdRange(*schema.id_range(file_id))
        about = self._db.execute("SELECT DISTINCT session_id FROM items WHERE id BETWEEN ? AND ?", ids).fetchall()
        self._remove_from_search(ids)
        self._db.execute("DELETE FROM items WHERE id BETWEEN ? AND ?", ids)
        for table in ("updates", "readings", "usage", "spans", "limit_history"):
            self._db.execute(f"DELETE FROM {table} WHERE file = ?", (file_id,))
        self._db.execute(_NOTE_DELETION)
        return {session_id for (session_id,) in about}
