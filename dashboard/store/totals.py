"""What sessions spent, kept for when their logs have expired. It holds times, counts and paths, and no text."""

from __future__ import annotations

import hashlib
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from dashboard.errors import UserError
from dashboard.model.session import Counts, Lineage, Role, Session
from dashboard.model.work import Spent
from dashboard.store import database
from dashboard.store.database import IN_LIST, json_list


class About(Struct, omit_defaults=True):
    """As much of a session as the filters and the groups of the statistics need. It is stored, so fields only come."""

    harness: str
    role: Role = "main"
    parent_id: str | None = None
    cwd: str | None = None
    repository: str | None = None
    worktree: str | None = None
    model: str | None = None
    compactions: int = 0

    def session(self, session_id: str) -> Session:
        return Session(
            session_id,
            self.harness,
            cwd=self.cwd,
            repository=self.repository,
            worktree=self.worktree,
            model=self.model,
            lineage=Lineage(self.role, self.parent_id),
            counts=Counts(compactions=self.compactions),
        )


class Key(NamedTuple):
    """A log that is written again after it expired has the same id, and another first response."""

    session_id: str
    first_at: float


class Entry(NamedTuple):
    key: Key
    last_at: float
    home: str
    about: About
    #: `Spent` as JSON.
    spent: bytes
    #: What it has in common with any session that holds some of the same responses.
    marks: list[str]


class Expired(NamedTuple):
    key: Key
    session: Session
    family: int
    #: It changes whenever what it counts may have.
    stamp: int = 0


def save(path: Path, entries: Sequence[Entry]) -> None:
    packed = [zlib.compress(entry.spent, 1) for entry in entries]
    with database.writing(path) as db:
        for entry, spent in zip(entries, packed, strict=True):
            row = (*entry.key, entry.last_at, entry.home, _family(db, entry.marks), msgspec.json.encode(entry.about))
            db.execute("INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, spent))


def _family(db: sqlite3.Connection, marks: list[str]) -> int:
    """Families that turn out to share a mark become one."""
    numbers = [int.from_bytes(hashlib.blake2b(mark.encode(), digest_size=7).digest()) for mark in marks]
    query = f"SELECT DISTINCT family FROM families WHERE mark {IN_LIST}"
    family, *others = [found for (found,) in db.execute(query, (json_list(numbers),))] or numbers[:1]
    for other in others:
        for table in ("families", "totals"):
            db.execute(f"UPDATE {table} SET family = ? WHERE family = ?", (family, other))
    db.execute("INSERT OR IGNORE INTO families SELECT value, ? FROM json_each(?)", (family, json_list(numbers)))
    return int(family)


def keys(path: Path, homes: Iterable[str], since: float, until: float) -> list[Key]:
    query = f"SELECT session_id, first_at FROM totals WHERE last_at >= ? AND first_at < ? AND home {IN_LIST}"
    # A turn begins before its first response.
    return [Key(*row) for row in database.read(path, query, (since, until + 86_400, json_list(homes)))]


def described(path: Path, wanted: Collection[Key]) -> list[Expired]:
    query = f"SELECT session_id, first_at, about, family FROM totals WHERE session_id {IN_LIST}"
    rows = database.read(path, query, [json_list({key.session_id for key in wanted})]) if wanted else []
    return [
        Expired(Key(session_id, at), msgspec.json.decode(about, type=About).session(session_id), family)
        for session_id, at, about, family in rows
        if (session_id, at) in wanted
    ]


def members(path: Path, families: Iterable[int], homes: Iterable[str]) -> list[tuple[int, Key, float]]:
    """Each with its family and its last activity."""
    query = f"SELECT family, session_id, first_at, last_at FROM totals WHERE family {IN_LIST} AND home {IN_LIST}"
    rows = database.read(path, query, (json_list(families), json_list(homes)))
    return [(family, Key(session_id, at), last_at) for family, session_id, at, last_at in rows]


def of_families(path: Path, families: Iterable[int], homes: Iterable[str]) -> dict[int, dict[Key, Spent]]:
    """Each family's members, oldest first."""
    query = (
        f"SELECT family, session_id, first_at, spent FROM totals WHERE family {IN_LIST} AND home {IN_LIST}"
        " ORDER BY first_at, last_at, session_id"
    )
    found: dict[int, dict[Key, Spent]] = {}
    for family, session_id, at, spent in database.read(path, query, (json_list(families), json_list(homes))):
        try:
            found.setdefault(family, {})[Key(session_id, at)] = msgspec.json.decode(zlib.decompress(spent), type=Spent)
        except (zlib.error, msgspec.DecodeError) as error:
            raise UserError(f"The totals of {session_id} in {path} are damaged. `forget` erases them.") from error
    return found


def named(path: Path, part_of_id: str) -> list[Session]:
    query = "SELECT session_id, about FROM totals WHERE instr(session_id, lower(?)) GROUP BY session_id LIMIT 5"
    rows = database.read(path, query, [part_of_id])
    return [msgspec.json.decode(about, type=About).session(session_id) for session_id, about in rows]


def descendants(path: Path, session_id: str) -> list[str]:
    query = (
        "WITH RECURSIVE below (id) AS (SELECT ? UNION SELECT session_id FROM totals JOIN below"
        " ON json_extract(CAST(about AS TEXT), '$.parent_id') = below.id) SELECT id FROM below"
    )
    return [each for (each,) in database.read(path, query, [session_id]) if each != session_id]
