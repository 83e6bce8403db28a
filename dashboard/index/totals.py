"""Copies the totals of sessions whose logs will expire from the index to the store."""

from __future__ import annotations

import logging
import sqlite3
from pathlib import Path

import msgspec

from dashboard.errors import UserError
from dashboard.index import schema, work
from dashboard.model.session import Session
from dashboard.model.work import Spent
from dashboard.store import totals
from dashboard.store.database import IN_LIST, json_list
from dashboard.store.totals import About, Entry, Key

_MANY_SESSIONS, _SESSIONS_AT_ONCE = 40, 200
#: Half a log would replace the totals of all of it.
_READY = (
    "SELECT session_id FROM unsaved WHERE NOT EXISTS (SELECT 1 FROM files WHERE files.session_id = unsaved.session_id"
    f" AND content = 'transcript' AND (due_at IS NULL OR error NOT NULL)) LIMIT {_SESSIONS_AT_ONCE}"
)
_OWN_FILES = "SELECT id FROM files WHERE session_id = ? AND +transcript_id NOT NULL"

logger = logging.getLogger(__name__)


def are_many(db: sqlite3.Connection) -> bool:
    """Whether enough wait to be worth a transaction."""
    return len(db.execute(_READY).fetchall()) >= _MANY_SESSIONS


def save_some(db: sqlite3.Connection, store: Path) -> bool:
    """Returns whether there may be more. A store that cannot be written must not stop the index."""
    if db.execute(_READY).fetchone() is None:
        return False
    try:
        with schema.transaction(db):
            ids = json_list(session_id for (session_id,) in db.execute(_READY))
            summaries = db.execute(f"SELECT summary FROM sessions WHERE id {IN_LIST}", (ids,)).fetchall()
            found = (schema.decode_session(summary) for (summary,) in summaries)
            sessions = {session.id: session for session in found}
            spent = work.of_sessions(sessions, db.execute(work.ITEMS, (ids,)), db.execute(work.SPANS, (ids,)))
            entries = (_entry(db, session, spent[session.id]) for session in sessions.values())
            totals.save(store, [entry for entry in entries if entry])
            db.execute(f"DELETE FROM unsaved WHERE session_id {IN_LIST}", (ids,))
    except UserError:
        logger.warning("The totals of some sessions cannot be stored", exc_info=True)
        return False
    return True


def _entry(db: sqlite3.Connection, session: Session, spent: Spent) -> Entry | None:
    if session.transcript is None or session.first_spent_at is None:
        return None
    lineage, own = session.lineage, (session.id,)
    about = About(
        session.harness,
        lineage.role,
        lineage.parent_id,
        session.cwd,
        session.repository,
        session.worktree,
        session.model,
        session.counts.compactions,
    )
    # A sub-agent's id gets an ending when another has the same, and loses it when that other one is gone.
    marks = [f"{lineage.parent_id}/{session.id[:7]}" if lineage.parent_id else session.id]
    marks += [key for (key,) in db.execute(f"SELECT key FROM landmarks WHERE file IN ({_OWN_FILES})", own)]
    key = Key(session.id, session.first_spent_at)
    stored = _with_responses(db, session.id, spent)
    return Entry(key, session.last_activity_at or 0, session.transcript.home, about, stored, marks)


def _with_responses(db: sqlite3.Connection, session_id: str, spent: Spent) -> bytes:
    """The responses are JSON already, and there are many, so they are joined as they are."""
    rows = db.execute(f"SELECT responses FROM usage WHERE file IN ({_OWN_FILES})", (session_id,))
    responses = msgspec.Raw(b"[%b]" % b",".join(stored[1:-1] for (stored,) in rows))
    return msgspec.json.encode(msgspec.structs.asdict(spent) | {"responses": responses})
