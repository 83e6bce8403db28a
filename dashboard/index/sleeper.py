"""A thread's wait between two looks, which a change in some folders can end early."""

from __future__ import annotations

import selectors
import socket
from collections.abc import Collection

from dashboard.system import folder_events


class Sleeper:
    """Only `stop` may be called from another thread."""

    def __init__(self) -> None:
        self._bell, self._ear = socket.socketpair()
        self._events: folder_events.FolderEvents | None = None
        self._heeds_events = False

    def wake_on(self, folders: Collection[str]) -> bool:
        """It holds for the next sleep. Returns whether every change since the last sleep is sure to end that."""
        if not folder_events.IS_AVAILABLE:
            return False
        try:
            self._events = self._events or folder_events.FolderEvents()
            self._heeds_events = not self._events.watch(folders) and self._events.watched.issuperset(folders)
        except OSError:  # The system has no watches left.
            return False
        return self._heeds_events

    def sleep(self, seconds: float) -> bool:
        """Returns whether to go on."""
        events, self._heeds_events = self._events if self._heeds_events else None, False
        with selectors.DefaultSelector() as selector:
            for source in (self._ear, events) if events else (self._ear,):
                selector.register(source, selectors.EVENT_READ)
            ready = [key.fileobj for key, _ in selector.select(seconds)]
        if events and events in ready:
            events.read()
        return self._ear not in ready

    def stop(self) -> None:
        self._bell.close()

    def close(self) -> None:
        self._ear.close()
        if self._events:
            self._events.close()
