"""Writes the rows of `sessions`, each from all that the index has of one session."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable

import msgspec

from dashboard.harnesses import registry
from dashboard.index import fulltext, schema
from dashboard.index.checkouts import Checkouts
from dashboard.index.merging import merge
from dashboard.model.scope import comparable_folder
from dashboard.model.session import Session


def update(db: sqlite3.Connection, session_ids: Iterable[str | None], checkouts: Checkouts) -> None:
    merged = []
    for session_id in filter(None, session_ids):
        db.execute("DELETE FROM quotas WHERE session_id = ?", (session_id,))
        if session := _merged(db, session_id):
            merged.append(session)
        else:
            db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
            db.execute("DELETE FROM tallies WHERE name = ?", (session_id,))
    checkouts.place(merged)
    for session in merged:
        _store(db, session)


def _merged(db: sqlite3.Connection, session_id: str) -> Session | None:
    query = "SELECT summary, content FROM files JOIN readers ON file = id WHERE session_id = ? ORDER BY key"
    stored = db.execute(query, (session_id,)).fetchall()
    parts = [schema.decode_session(summary) for summary, content in stored if content != "gauges"]
    gauges = [schema.decode_session(summary) for summary, content in stored if content == "gauges"]
    if not parts:
        return None
    query = "SELECT text FROM items WHERE session_id = ? AND kind = 'title' ORDER BY id DESC LIMIT 1"
    title = db.execute(query, (session_id,)).fetchone()
    session = merge(parts, fulltext.original(title[0]) if title else None, gauges)
    query = "SELECT total(duration_ms) FROM items WHERE session_id = ? AND kind = 'turn' AND NOT inherited"
    turn = session.turn
    open_seconds = (turn.worked_at or 0) - turn.started_at if turn.is_open and turn.started_at else 0
    session.worked_ms = int(db.execute(query, (session_id,)).fetchone()[0] + 1000 * max(0, open_seconds))
    return session


def _store(db: sqlite3.Connection, session: Session) -> None:
    row = (
        session.id,
        session.last_activity_at or 0,
        session.lineage.parent_id,
        session.lineage.role,
        comparable_folder(session.folders),
        session.harness,
        session.unsandboxed,
        session.lineage.forked_from,
        session.started_at or 0,
        session.first_spent_at,
        msgspec.json.encode(session),
    )
    db.execute(f"INSERT OR REPLACE INTO sessions VALUES ({'?, ' * 10}random(), ?)", row)
    quotas = {(session.id, limit.limit_id, limit.logged_at) for limit in session.limits}
    db.executemany("INSERT INTO quotas VALUES (?, ?, ?)", quotas)
    if session.first_spent_at is not None and session.harness in registry.EXPIRING:
        db.execute("INSERT OR IGNORE INTO unsaved VALUES (?)", (session.id,))
