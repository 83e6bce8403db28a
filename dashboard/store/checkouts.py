"""Which repository each folder was seen to belong to."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard.repositories import Checkout
from dashboard.store import database


class Sighting(NamedTuple):
    folder: str
    checkout: Checkout
    #: The start of the latest session for which it held.
    latest_start: float


def of_folders(path: Path, folders: Collection[str]) -> list[Sighting]:
    """Oldest first."""
    query = f"SELECT * FROM checkouts WHERE folder {database.IN_LIST} ORDER BY latest_start"
    rows = database.read(path, query, [database.json_list(folders)]) if folders else []
    return [Sighting(folder, Checkout(repository, worktree or None), at) for folder, repository, worktree, at in rows]


def remember(path: Path, sightings: Sequence[Sighting]) -> None:
    if not sightings:
        return
    rows = [(folder, checkout.repository, checkout.worktree or "", at) for folder, checkout, at in sightings]
    with database.writing(path) as db:
        db.executemany(
            "INSERT INTO checkouts VALUES (?, ?, ?, ?) ON CONFLICT (folder, repository, worktree)"
            " DO UPDATE SET latest_start = max(latest_start, excluded.latest_start)",
            rows,
        )
