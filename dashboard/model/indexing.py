"""How far the index has got."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct


class Progress(Struct, frozen=True):
    done_bytes: int
    total_bytes: int
    files_left: int
    is_archiving: bool = False

    @property
    def task(self) -> str:
        return "archiving" if self.is_archiving else "indexing"

    @property
    def percent(self) -> int:
        """It stops at 99, because there is a progress to show only while files are left."""
        return min(99, 100 * self.done_bytes // max(1, self.total_bytes))


class IndexTotals(NamedTuple):
    sessions: int
    files: int
    skipped_lines: int
    unreadable_files: int
    unreadable_folders: int


class FileProgress(Struct, frozen=True):
    """How far the index has read one file."""

    file_id: int
    #: It changes whenever the file is read from its start, after which the ids of its items may mean other items.
    reading: int
    offset: int
    item_count: int
    next_item_id: int
