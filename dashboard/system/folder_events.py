"""Linux's events about the files in some folders. Waiting for them costs nothing, and ends at once."""

from __future__ import annotations

import errno
import sys
from collections.abc import Collection
from contextlib import suppress

IS_AVAILABLE = sys.platform == "linux"


class FolderEvents:
    """With `whole_writes`, a file is named only once it is closed. It raises OSError at the system's limits."""

    def __init__(self, *, whole_writes: bool = False) -> None:
        from inotify_simple import INotify, flags

        self._events = INotify(nonblocking=True)
        written = flags.CLOSE_WRITE if whole_writes else flags.MODIFY | flags.CREATE | flags.ATTRIB
        self._mask = written | flags.MOVED_TO | flags.MOVED_FROM | flags.DELETE | flags.ONLYDIR
        self._is_dropped, self._is_folder = flags.IGNORED, flags.ISDIR
        #: By the number of a watch. Links can give one folder several paths.
        self._paths: dict[int, set[str]] = {}
        self.watched: set[str] = set()

    def fileno(self) -> int:
        return int(self._events.fileno())

    def watch(self, folders: Collection[str]) -> bool:
        """Those that cannot be opened are passed over. Returns whether any is new."""
        before = len(self.watched)
        for folder in set(folders) - self.watched:
            try:
                self._paths.setdefault(self._events.add_watch(folder, self._mask), set()).add(folder)
                self.watched.add(folder)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    raise OSError(error.errno, "OS file watch limit reached") from error
        return len(self.watched) > before

    def forget(self, folders: Collection[str]) -> None:
        """For folders that have gone, or whose paths may lead to other folders now."""
        for number, paths in list(self._paths.items()):
            if not paths.isdisjoint(folders):
                self.watched -= self._paths.pop(number)
                with suppress(OSError):
                    self._events.rm_watch(number)

    def read(self) -> tuple[set[str], bool]:
        """The files that changed, and whether folders may have come or gone."""
        files, has_other_folders = set(), False
        for event in self._events.read(0):
            if event.mask & self._is_dropped:
                self.watched -= self._paths.pop(event.wd, set())
            if event.name and not event.mask & self._is_folder:
                files |= {f"{folder}/{event.name}" for folder in self._paths.get(event.wd, ())}
            else:
                has_other_folders = True
        return files, has_other_folders

    def close(self) -> None:
        self._events.close()
