"""The store's one SQLite file, which any number of running copies share. Every function here blocks."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from dashboard.errors import UserError

#: Each entry takes the file from one version to the next. A released entry must never change.
_MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # The row with an empty id is the mark for every session.
        "CREATE TABLE seen (session_id TEXT PRIMARY KEY, at REAL NOT NULL)",
        """CREATE TABLE actions (
            id INTEGER PRIMARY KEY, at REAL NOT NULL, session_id TEXT NOT NULL, verb TEXT NOT NULL,
            request_id TEXT, logged_id TEXT, text TEXT NOT NULL, result TEXT NOT NULL
        )""",
        "CREATE INDEX actions_by_session ON actions (session_id)",
    ),
    ("CREATE TABLE seen_ahead (session_id TEXT NOT NULL, at_ms INTEGER NOT NULL, PRIMARY KEY (session_id, at_ms))",),
    ("CREATE TABLE dismissed (name TEXT PRIMARY KEY, at REAL NOT NULL)",),
    (
        """CREATE TABLE checkouts (
            folder TEXT NOT NULL, repository TEXT NOT NULL, worktree TEXT NOT NULL, latest_start REAL NOT NULL,
            PRIMARY KEY (folder, repository, worktree)
        ) WITHOUT ROWID""",
        # The rows of one `family` may hold the same responses, because one session began as a copy of another.
        """CREATE TABLE totals (
            session_id TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL, home TEXT NOT NULL,
            family INTEGER NOT NULL, about BLOB NOT NULL, spent BLOB NOT NULL, PRIMARY KEY (session_id, first_at)
        )""",
        "CREATE INDEX totals_by_time ON totals (last_at, home, session_id, first_at)",
        "CREATE INDEX totals_by_family ON totals (family)",
        "CREATE TABLE families (mark INTEGER PRIMARY KEY, family INTEGER NOT NULL)",
        "CREATE TABLE forgotten (name TEXT, size INTEGER, PRIMARY KEY (name, size)) WITHOUT ROWID",
    ),
)
#: A list is passed as one JSON parameter, so that its length does not matter.
IN_LIST = "IN (SELECT value FROM json_each(?))"
_BUSY_SECONDS = 10


def json_list(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


def read(path: Path, query: str, values: Sequence[object] = ()) -> list[Any]:
    """A store that does not exist has no rows, and reading does not create it."""
    if not os.path.exists(path):
        return []
    with _connected(path) as db:
        return db.execute(query, values).fetchall()


def check(path: Path) -> None:
    """Raises UserError if any part of it is damaged."""
    for (found,) in read(path, "PRAGMA quick_check(1)"):
        if found != "ok":
            raise _unusable(path, "it is damaged")


def _unusable(path: Path, cause: object) -> UserError:
    return UserError(
        f"Cannot use {path}: {cause}. It holds your seen marks, actions and past totals, so it is left as it is."
    )


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    with _connected(path) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        yield db


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
            _migrate(db, path)
            yield db
    except (OSError, sqlite3.DatabaseError) as error:
        raise _unusable(path, error.strerror if isinstance(error, OSError) else error) from error


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    if _version(db) < len(_MIGRATIONS):
        with db:
            db.execute("BEGIN IMMEDIATE")
            # The version is read again, because another running copy may have been quicker.
            for version in range(_version(db), len(_MIGRATIONS)):
                for statement in _MIGRATIONS[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
    if _version(db) > len(_MIGRATIONS):
        raise UserError(f"{path} was written by a newer codexdash. Upgrade this one.")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
