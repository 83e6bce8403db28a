"""Gives each session its repository. Worktrees get removed, so what git's files said is kept in the store."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from dashboard import repositories
from dashboard.errors import UserError
from dashboard.model.session import Session
from dashboard.repositories import Checkout
from dashboard.store import checkouts
from dashboard.store.checkouts import Sighting

logger = logging.getLogger(__name__)


class Checkouts:
    def __init__(self, store: Path) -> None:
        self._store = store
        #: By folder, oldest first. A path can be used again for another repository.
        self._known: dict[str, list[Sighting]] = {}

    def place(self, sessions: Sequence[Session]) -> None:
        """Replace what their logs hint at with the best that is known."""
        self._recall({session.cwd for session in sessions if session.cwd} - self._known.keys())
        news: list[Sighting] = []
        on_disk = cache(repositories.on_disk)  # Most sessions share their folder with others.
        for session in sorted(sessions, key=lambda session: -(session.started_at or 0)):
            if session.cwd:
                seen = self._seen(session.cwd, session.started_at or 0, news)
                session.repository, session.worktree = seen or _guessed(session, session.cwd, on_disk)
        try:
            checkouts.remember(self._store, news)
        except UserError:
            logger.warning("The repositories of some folders cannot be remembered", exc_info=True)

    def _recall(self, folders: set[str]) -> None:
        self._known |= {folder: [] for folder in folders}
        try:
            for sighting in checkouts.of_folders(self._store, folders):
                self._known[sighting.folder].append(sighting)
        except UserError:
            logger.warning("The repositories of removed folders cannot be recalled", exc_info=True)

    def _seen(self, folder: str, started_at: float, news: list[Sighting]) -> Checkout | None:
        known = self._known[folder]
        if then := next((each for each in known if started_at <= each.latest_start), None):
            return then.checkout
        checkout = repositories.on_disk(folder) if os.path.isdir(folder) else None
        if checkout := checkout or (known[-1].checkout if known else None):
            news.append(Sighting(folder, checkout, started_at))
            self._known[folder] = [*(each for each in known if each.checkout != checkout), news[-1]]
        return checkout


def _guessed(session: Session, folder: str, on_disk: Callable[[str], Checkout | None]) -> Checkout:
    if (usual := repositories.by_its_path(folder)).worktree:
        return usual
    if session.repository:
        above = on_disk(session.repository) if session.worktree else None
        is_in_worktree = session.worktree in folder.split("/")
        return Checkout(above.repository if above else session.repository, session.worktree if is_in_worktree else None)
    return on_disk(folder) or Checkout()
