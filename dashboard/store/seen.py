"""When the user last saw each session. The marks are times, because an item's id changes when the index is rebuilt."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dashboard.model.news import Marks, News
from dashboard.store import database

#: Before the first mark, what is older than this counts as seen.
_FIRST_DAY_SECONDS = 86_400
_CLOCK_SLACK_SECONDS = 60
_EVERY_SESSION = ""
_MARK = "INSERT INTO seen VALUES (?, ?) ON CONFLICT (session_id) DO UPDATE SET at = max(at, excluded.at)"


def load(path: Path, now: float) -> Marks:
    by_session = dict(database.read(path, "SELECT session_id, at FROM seen"))
    if max(by_session.values(), default=0) > now + _CLOCK_SLACK_SECONDS:
        # Such a mark hides all news. It has to go, or it would hold again once the clock had reached it.
        with _marking(path, now) as db:
            by_session = dict(db.execute("SELECT session_id, at FROM seen"))
    ahead = database.read(path, "SELECT session_id || ' ' || at_ms FROM seen_ahead")
    dismissed = dict(database.read(path, "SELECT name, at FROM dismissed WHERE at <= ?", [now + _CLOCK_SLACK_SECONDS]))
    start = by_session.pop(_EVERY_SESSION, now - _FIRST_DAY_SECONDS)
    return Marks(start, by_session, tuple(row[0] for row in ahead), dismissed)


def dismiss(path: Path, names: Collection[str], now: float) -> None:
    """A hook's failures until now, or a warning about the configuration, count no more."""
    with database.writing(path) as db:
        db.executemany("INSERT OR REPLACE INTO dismissed VALUES (?, ?)", [(name, now) for name in names])


def unmarked(now: float) -> Marks:
    return Marks(now - _FIRST_DAY_SECONDS, {})


def mark(path: Path, session_ids: Collection[str] | None, until: float, news: Sequence[News], now: float) -> None:
    """With no ids, it marks every session. A mark never moves back, so several dashboards may write in any order.

    Nor does one pass the clock. Those of `news` that a log dates later than that are noted one by one.
    """
    at = min(until, now)
    ahead = [(each.session.id, int(each.at * 1000)) for each in news if each.at > at]
    with _marking(path, now) as db:
        db.executemany(_MARK, [(name, at) for name in ([_EVERY_SESSION] if session_ids is None else session_ids)])
        db.executemany("INSERT OR IGNORE INTO seen_ahead VALUES (?, ?)", ahead)
        if session_ids is None:
            db.execute("DELETE FROM seen WHERE session_id != ? AND at <= ?", (_EVERY_SESSION, at))
            db.execute("DELETE FROM seen_ahead WHERE at_ms < ?", (int(at * 1000),))


@contextmanager
def _marking(path: Path, now: float) -> Iterator[sqlite3.Connection]:
    with database.writing(path) as db:
        db.execute("DELETE FROM seen WHERE at > ?", (now + _CLOCK_SLACK_SECONDS,))
        db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (_EVERY_SESSION, now - _FIRST_DAY_SECONDS))
        yield db
