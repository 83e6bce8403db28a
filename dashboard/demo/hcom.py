"""The part of hcom's database that the demo's agents would fill."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

import orjson

from dashboard import units
from dashboard.demo.logs import Clock, Thread

_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE instances (
        name TEXT PRIMARY KEY, tag TEXT, session_id TEXT, status TEXT, status_context TEXT, status_detail TEXT,
        status_time INTEGER, last_stop INTEGER
    );
    CREATE TABLE events (id INTEGER PRIMARY KEY, timestamp TEXT, type TEXT, instance TEXT, data TEXT);
"""


class Hcom:
    def __init__(self, home: Path, clock: Clock) -> None:
        self._path, self._clock = home / ".hcom/hcom.db", clock
        self._path.parent.mkdir(parents=True)
        with closing(sqlite3.connect(self._path)) as db:
            db.executescript(_TABLES)

    def _run(self, sql: str, *values: object) -> None:
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute(sql, values)

    def status(self, thread: Thread, name: str, status: str, context: str = "") -> None:
        (tag, _, name), now = name.partition("-"), int(self._clock.now)
        self._run(
            "INSERT OR REPLACE INTO instances VALUES (?, ?, ?, ?, ?, '', ?, ?)",
            name,
            tag,
            thread.id,
            status,
            context,
            now,
            now,
        )

    def beat(self) -> None:
        self._run("UPDATE instances SET last_stop = ?", int(self._clock.now))

    def send(self, sender: str, recipient: str, words: str) -> None:
        data = orjson.dumps({"from": sender, "delivered_to": [recipient], "text": words}).decode()
        self._run("INSERT INTO events VALUES (NULL, ?, 'message', ?, ?)", units.iso(self._clock.now), sender, data)
