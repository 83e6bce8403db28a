"""When the user last saw each session. The marks are times, because an item's id changes when the index is rebuilt."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from dashboard.model.news import Marks
from dashboard.store import database

#: Before the first mark, what is older than this counts as seen.
_FIRST_DAY_SECONDS = 86_400
_EVERY_SESSION = ""
_MARK = "INSERT INTO seen VALUES (?, ?) ON CONFLICT (session_id) DO UPDATE SET at = max(at, excluded.at)"


def load(path: Path, now: float) -> Marks:
    by_session = dict(database.read(path, "SELECT session_id, at FROM seen"))
    return Marks(by_session.pop(_EVERY_SESSION, now - _FIRST_DAY_SECONDS), by_session)


def unmarked(now: float) -> Marks:
    return Marks(now - _FIRST_DAY_SECONDS, {})


def mark(path: Path, seen_at: Mapping[str, float], now: float) -> None:
    """A mark never moves back, so it does not matter in which order several dashboards write theirs."""
    with database.writing(path) as db:
        db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (_EVERY_SESSION, now - _FIRST_DAY_SECONDS))
        db.executemany(_MARK, seen_at.items())


def mark_all(path: Path, at: float) -> None:
    with database.writing(path) as db:
        db.execute(_MARK, (_EVERY_SESSION, at))
        db.execute("DELETE FROM seen WHERE session_id != ? AND at <= ?", (_EVERY_SESSION, at))
