"""The logs that the user had forgotten. One counts again once its size changes, as when its session is resumed."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from dashboard.errors import UserError
from dashboard.store import database
from dashboard.store.database import IN_LIST, json_list

logger = logging.getLogger(__name__)


def _name(path: str) -> str:
    """Its folder is left out, because a log may be moved, and because that would name the project."""
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def among(store: Path, sizes: Mapping[str, int]) -> set[str]:
    """Those of some files, given by path with their sizes, that are to be left out."""
    query = f"SELECT name, size FROM forgotten WHERE name {IN_LIST}"
    try:
        found = set(database.read(store, query, [json_list(map(_name, sizes))])) if sizes else set()
    except UserError:
        logger.warning("It is not known which sessions were forgotten", exc_info=True)
        return set()
    return {path for path, size in sizes.items() if (_name(path), size) in found}


def add(store: Path, sizes: Mapping[str, int]) -> None:
    with database.writing(store) as db:
        db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", [(_name(path), sizes[path]) for path in sizes])


def erase(store: Path, session_ids: Collection[str]) -> None:
    """All that the store has about some sessions."""
    with database.writing(store) as db:
        for table in ("totals", "actions", "seen", "seen_ahead"):
            db.execute(f"DELETE FROM {table} WHERE session_id {IN_LIST}", (json_list(session_ids),))
        db.execute("DELETE FROM families WHERE family NOT IN (SELECT family FROM totals)")
