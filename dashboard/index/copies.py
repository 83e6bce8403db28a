"""Finds the logs that began as a copy of another, so that what they share counts once, whichever was read first."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from dashboard.store.database import IN_LIST, json_list


def add_landmarks(db: sqlite3.Connection, file_id: int, landmarks: str) -> None:
    """They are kept when a file is read again, or two long files could take turns to look like each other's start."""
    fields = ", ".join(f"json_extract(value, '$[{place}]')" for place in range(3))
    db.execute(f"INSERT OR IGNORE INTO landmarks SELECT ?, {fields} FROM json_each(?)", (file_id, landmarks))


def has_kin(db: sqlite3.Connection, file_id: int) -> bool:
    query = (
        "SELECT 1 FROM landmarks AS own CROSS JOIN landmarks USING (key) WHERE own.file = ?1 AND landmarks.file != ?1"
    )
    return db.execute(query, (file_id,)).fetchone() is not None


def forget(db: sqlite3.Connection, file_id: int) -> list[int]:
    """Returns the files that were copied from it."""
    db.execute("DELETE FROM landmarks WHERE file = ?", (file_id,))
    db.execute("DELETE FROM copies WHERE file = ?", (file_id,))
    return [copy for (copy,) in db.execute("SELECT file FROM copies WHERE original = ?", (file_id,))]


def original_of(db: sqlite3.Connection, file_id: int) -> str:
    found = db.execute("SELECT path FROM copies JOIN files ON id = original WHERE file = ?", (file_id,)).fetchone()
    return found[0] if found else ""


def settle(db: sqlite3.Connection, file_ids: Iterable[int]) -> bool:
    """Work out which of these files and their kin was copied from which. Returns whether any must be read again."""
    landmarks = _of_kin(db, set(file_ids))
    listed = json_list(landmarks)
    keys = dict(db.execute(f"SELECT id, key FROM files WHERE id {IN_LIST}", (listed,)).fetchall())
    known = {row[0]: row[1:] for row in db.execute(f"SELECT * FROM copies WHERE file {IN_LIST}", (listed,))}
    first_holders: dict[str, int] = {}
    has_changed = False
    # The original is the one that was never continued, or else the one that went on first.
    for file_id in sorted(keys, key=lambda each: (landmarks[each], keys[each])):
        shared = [key for _, _, key in landmarks[file_id] if first_holders.setdefault(key, file_id) != file_id]
        found = (first_holders[shared[-1]], shared[-1]) if shared else None
        if found == known.get(file_id):
            continue
        has_changed = True
        db.execute("DELETE FROM copies WHERE file = ?", (file_id,))
        if found:
            db.execute("INSERT INTO copies VALUES (?, ?, ?)", (file_id, *found))
        _read_again(db, file_id)
    return has_changed


def note_move(db: sqlite3.Connection, file_id: int) -> bool:
    """Its copies may have looked for it at its old path. Returns whether it has any."""
    found = db.execute("SELECT file FROM copies WHERE original = ?", (file_id,)).fetchall()
    for (copy,) in found:
        _read_again(db, copy)
    return bool(found)


def _read_again(db: sqlite3.Connection, file_id: int) -> None:
    """With another cursor, a batch that is on its way is dropped. With no saved reader, the file is read anew."""
    db.execute("UPDATE files SET due_at = NULL, whole_checksum = whole_checksum + 1 WHERE id = ?", (file_id,))
    db.execute("UPDATE readers SET state = NULL WHERE file = ?", (file_id,))


def _of_kin(db: sqlite3.Connection, file_ids: set[int]) -> dict[int, list[tuple[float, int, str]]]:
    """The landmarks of some files, and of all that share one with them at any remove, oldest first."""
    found: dict[int, list[tuple[float, int, str]]] = defaultdict(list, {file_id: [] for file_id in file_ids})
    while file_ids:
        listed = json_list(file_ids)
        query = f"SELECT file, at, is_foreign, key FROM landmarks WHERE file {IN_LIST} ORDER BY at"
        for file_id, at, is_foreign, key in db.execute(query, (listed,)):
            found[file_id].append((at, is_foreign, key))
        query = f"SELECT DISTINCT file FROM landmarks WHERE key IN (SELECT key FROM landmarks WHERE file {IN_LIST})"
        file_ids = {file_id for (file_id,) in db.execute(query, (listed,))} - found.keys()
    return found
