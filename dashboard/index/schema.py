"""The index file: its tables, how values are stored in them, and what its failures mean."""

from __future__ import annotations

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from dashboard.errors import UserError
from dashboard.model.items import Detail
from dashboard.model.session import Session
from dashboard.model.tokens import Usage
from dashboard.model.work import Span

#: Raise this with any change to the tables, or to what a reader produces or saves. It is part of the file's name.
VERSION = 9
SQLITE_VERSION = sqlite3.sqlite_version
BUSY_SECONDS = 60
_READERS_PATIENCE_MS = 2000
#: An item's id is its file's id shifted by this, plus its number in the file. So a file's items are one range of ids.
FILE_SHIFT = 32

IS_AT_STOP = "json_extract(CAST(detail AS TEXT), '$.event') = 'Stop'"
#: A query must use these very words to use the index of news. It calls no function, because SQLite would then copy
#: every page that an insert changes, in case the function fails.
_MAY_BE_NEWS = (
    "NOT inherited AND (kind = 'escalation' OR kind = 'compaction'"
    " OR (kind = 'turn' AND (outcome = 'completed' OR outcome = 'error'))"
    " OR (kind = 'hook' AND (outcome = 'failed' OR outcome = 'killed' OR outcome = 'blocked')))"
)
#: The items that belong in the inbox, and when each became news.
IS_NEWS = f"{_MAY_BE_NEWS} AND (kind != 'hook' OR outcome != 'blocked' OR {IS_AT_STOP})"
NEWS_AT = "(CASE WHEN kind IN ('turn', 'hook') THEN at + coalesce(duration_ms, 0) / 1000.0 ELSE at END)"

_TABLES = (
    # `due_at` is null while a file has more to read, and otherwise says when to read it again even if it is unchanged.
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, path TEXT NOT NULL, format TEXT NOT NULL,
        content TEXT NOT NULL, inode INTEGER, size INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
        offset INTEGER NOT NULL DEFAULT 0, checksum INTEGER, item_count INTEGER NOT NULL DEFAULT 0,
        session_id TEXT, transcript_id TEXT, error TEXT, failures INTEGER, due_at REAL,
        whole_checksum INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX files_by_session ON files (session_id)",
    "CREATE INDEX files_by_transcript ON files (transcript_id)",
    # This is apart from `files`, so that a sweep over every file's signature reads little.
    "CREATE TABLE readers (file INTEGER PRIMARY KEY, summary BLOB, state BLOB, problems BLOB)",
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY, last_at REAL NOT NULL, parent_id TEXT, role TEXT, folder TEXT,
        harness TEXT NOT NULL, unsandboxed INTEGER NOT NULL, forked_from TEXT, started_at REAL NOT NULL,
        first_spent_at REAL, stamp INTEGER NOT NULL, summary BLOB NOT NULL
    )""",
    "CREATE INDEX sessions_by_time ON sessions (last_at)",
    "CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL",
    "CREATE INDEX sessions_by_origin ON sessions (forked_from) WHERE forked_from IS NOT NULL",
    "CREATE INDEX reviewers ON sessions (role) WHERE role = 'reviewer'",
    # The sessions whose totals have changed since they were last copied to the store.
    "CREATE TABLE unsaved (session_id TEXT PRIMARY KEY) WITHOUT ROWID",
    # When each session last logged each quota's rate limits. The limits themselves are in the session's summary.
    """CREATE TABLE quotas (
        session_id TEXT, limit_id TEXT, logged_at REAL NOT NULL, PRIMARY KEY (session_id, limit_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX quotas_by_time ON quotas (limit_id, logged_at)",
    # How the rate limits moved towards the end of each file, which is what a forecast is made from.
    """CREATE TABLE limit_history (
        file INTEGER NOT NULL, window_minutes INTEGER NOT NULL, used_percent REAL NOT NULL, resets_at REAL,
        logged_at REAL NOT NULL, limit_id TEXT NOT NULL, kept_until REAL NOT NULL
    )""",
    "CREATE INDEX limit_history_by_file ON limit_history (file)",
    "CREATE INDEX limit_history_by_time ON limit_history (logged_at)",
    # A row has some responses of a file, in order. Rows are only added, so a sum can go on from the last that it saw.
    "CREATE TABLE usage (id INTEGER PRIMARY KEY, file INTEGER NOT NULL, responses BLOB NOT NULL)",
    "CREATE INDEX usage_by_file ON usage (file)",
    "CREATE TABLE spans (file INTEGER NOT NULL, spans BLOB NOT NULL)",
    "CREATE INDEX spans_by_file ON spans (file)",
    # What the statistics last worked out for a session. It holds while the session's stamp and the prices are the same.
    "CREATE TABLE tallies (name TEXT PRIMARY KEY, stamp INTEGER NOT NULL, edition TEXT NOT NULL, tally BLOB NOT NULL)",
    # These two find the files that began as a copy of another. `shared` is the last landmark that both have.
    """CREATE TABLE landmarks (
        file INTEGER, key TEXT, at REAL NOT NULL, is_foreign INTEGER NOT NULL, PRIMARY KEY (file, key)
    ) WITHOUT ROWID""",
    "CREATE INDEX landmarks_by_key ON landmarks (key)",
    "CREATE TABLE copies (file INTEGER PRIMARY KEY, original INTEGER NOT NULL, shared TEXT NOT NULL)",
    # `hook` is the same number for all the runs of one hook.
    """CREATE TABLE items (
        id INTEGER PRIMARY KEY, session_id TEXT NOT NULL, kind TEXT NOT NULL, at REAL NOT NULL,
        offset INTEGER NOT NULL, name TEXT NOT NULL, outcome TEXT, exit_code INTEGER, duration_ms INTEGER,
        result_offset INTEGER, context INTEGER, inherited INTEGER NOT NULL, searchable INTEGER NOT NULL,
        hook INTEGER, detail BLOB NOT NULL, text TEXT NOT NULL
    )""",
    "CREATE INDEX items_by_time ON items (kind, at) WHERE NOT inherited",
    """CREATE INDEX items_of_turns ON items (session_id, kind, at, duration_ms, inherited)
        WHERE kind = 'turn' OR kind = 'title' OR kind = 'prompt' OR kind = 'commit' OR kind = 'pull_request'
        OR kind = 'hook' OR kind = 'escalation' OR kind = 'compaction'""",
    "CREATE INDEX items_asked ON items (id) WHERE kind = 'prompt' OR kind = 'message'",
    "CREATE INDEX items_made ON items (name) WHERE kind = 'commit' OR kind = 'pull_request'",
    "CREATE INDEX items_of_patches ON items (session_id, at) WHERE kind = 'patch'",
    "CREATE INDEX items_of_hooks ON items (session_id, hook, at) WHERE hook IS NOT NULL",
    f"CREATE INDEX items_of_news ON items ({NEWS_AT}) WHERE {_MAY_BE_NEWS}",
    # These two let an open transcript ask for only what has changed. A file gets a new, random `reading` each time
    # that it is read from its start. An update's `offset` is how far the file had been read when the item changed.
    "CREATE TABLE readings (file INTEGER PRIMARY KEY, reading INTEGER NOT NULL)",
    "CREATE TABLE updates (file INTEGER, offset INTEGER, item INTEGER, PRIMARY KEY (file, offset, item)) WITHOUT ROWID",
    # One random number, which changes whenever the hook runs may have.
    "CREATE TABLE hooks_stamp AS SELECT random() AS stamp",
    # How often rows have been deleted since the file was last rid of what they leave behind.
    "CREATE TABLE leftovers AS SELECT 0 AS deletions",
    """CREATE VIRTUAL TABLE search USING fts5 (
        text, content = items, content_rowid = id, columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
    )""",
    # A search of many segments is hardly slower than of a few, while merging them writes every term again.
    "INSERT INTO search (search, rank) VALUES ('automerge', 64), ('crisismerge', 128)",
)

logger = logging.getLogger(__name__)
_SESSIONS = msgspec.json.Decoder(Session)
_DETAILS: msgspec.json.Decoder[Detail] = msgspec.json.Decoder(Detail)
_SPANS = msgspec.json.Decoder(list[Span])
_USAGE = msgspec.json.Decoder(list[Usage])


def id_range(file_id: int) -> tuple[int, int]:
    """The first and the last id that a file's items can have."""
    return file_id << FILE_SHIFT, ((file_id + 1) << FILE_SHIFT) - 1


class DamagedIndexError(Exception):
    """The index file cannot be trusted, and has to be thrown away."""


def decode_session(stored: bytes) -> Session:
    try:
        return _SESSIONS.decode(stored)
    except msgspec.DecodeError as error:
        raise DamagedIndexError from error


def decode_detail(stored: bytes) -> Detail:
    try:
        return _DETAILS.decode(stored)
    except msgspec.DecodeError as error:
        raise DamagedIndexError from error


def decode_spans(stored: bytes) -> list[Span]:
    try:
        return _SPANS.decode(stored)
    except msgspec.DecodeError as error:
        raise DamagedIndexError from error


def decode_usage(stored: bytes) -> list[Usage]:
    try:
        return _USAGE.decode(stored)
    except msgspec.DecodeError as error:
        raise DamagedIndexError from error


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure of SQLite or the disk into a DamagedIndexError or a UserError. Our own mistakes pass through."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "no such table" in str(error):
            raise DamagedIndexError from error
        if name.startswith(("SQLITE_ERROR", "SQLITE_INTERRUPT")) or isinstance(error, sqlite3.ProgrammingError):
            raise
        cause = error.strerror if isinstance(error, OSError) else error
        advice = "Free some space, make the folder writable, or set XDG_CACHE_HOME to another."
        raise UserError(f"Cannot use the index at {path}: {cause}. {advice}") from error


@contextmanager
def transaction(db: sqlite3.Connection, mode: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    with db:
        yield


def connect(path: Path) -> sqlite3.Connection:
    """A connection for writing. The index is created if need be."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Never open an existing one here: closing any descriptor of it would drop this process's SQLite locks.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA page_size = 8192")
        _use_wal(db)
        db.execute("PRAGMA cache_size = -8000")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA wal_autocheckpoint = 2000")
        db.execute("PRAGMA journal_size_limit = 33554432")  # It is above the usual size, so the file is seldom cut.
        if _version(db) == 0:
            with transaction(db):
                if _version(db) == 0:  # Another running copy may have been quicker.
                    recreate(db)
        if _version(db) != VERSION:
            raise DamagedIndexError
        return db
    except BaseException:
        db.close()
        raise


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _use_wal(db: sqlite3.Connection) -> None:
    """SQLite does not wait its turn for this when several copies create the index at once."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def recreate(db: sqlite3.Connection) -> None:
    """Empty the index in place, so that other running copies keep their connections."""
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rootpage"
    for (table,) in db.execute(listing).fetchall():
        db.execute('DROP TABLE IF EXISTS "{}"'.format(table.replace('"', '""')))
    for statement in _TABLES:
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {VERSION}")


def rewrite(db: sqlite3.Connection) -> bool:
    """Leave nothing of deleted rows in the search's terms, the free pages or the journal. Returns whether it could."""
    try:
        db.execute("INSERT INTO search (search) VALUES ('optimize')")
        db.execute("VACUUM")
        db.execute(f"PRAGMA busy_timeout = {_READERS_PATIENCE_MS}")
        is_held_by_reader, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.OperationalError:  # The disk may have no room for the copy. The index is still good without it.
        logger.warning("The text of deleted logs cannot be purged from the index yet", exc_info=True)
        return False
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
    return not is_held_by_reader
