"""Tells at once that a status file has come to say "waiting". The probe of each second sees every other change."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dashboard.harnesses.claude import status_files
from dashboard.system import folder_events


class StatusBell:
    def __init__(self, homes: Sequence[Path], ring: Callable[[], None]) -> None:
        self._folders = [str(home / "sessions") for home in homes]
        self._ring = ring
        self._events: folder_events.FolderEvents | None = None
        self._waiting: set[str] = set()

    def listen(self) -> None:
        """It may be called again, for a folder that did not exist."""
        if not folder_events.IS_AVAILABLE:
            return
        with suppress(OSError):  # The system has no watches left, and the probe remains.
            if self._events is None:
                self._events = folder_events.FolderEvents(whole_writes=True)
                asyncio.get_running_loop().add_reader(self._events, self._heard, self._events)
            self._events.watch(self._folders)

    def _heard(self, events: folder_events.FolderEvents) -> None:
        changed, _ = events.read()
        before, self._waiting = self._waiting, self._waiting - changed | set(filter(status_files.says_waiting, changed))
        if changed & (before | self._waiting):
            self._ring()

    def close(self) -> None:
        if self._events:
            asyncio.get_running_loop().remove_reader(self._events)
            self._events.close()
            self._events = None
