"""What passes between the planner, the parsers and the writer."""

from __future__ import annotations

from typing import Any, NamedTuple

from dashboard.sources.discovery import LogFile, Signature


class Cursor(NamedTuple):
    """How far a file has been read."""

    signature: Signature
    offset: int
    mark: int
    item_count: int


class Job(NamedTuple):
    file: LogFile
    cursor: Cursor | None
    state: bytes | None


class Batch(NamedTuple):
    file: LogFile
    #: The cursor that it follows on from. If the index has another, the batch is void.
    previous: Cursor | None
    cursor: Cursor
    #: Whether the file's earlier rows are void.
    restart: bool
    finished: bool
    rows: list[tuple[Any, ...]]
    session_id: str | None
    summary: bytes | None
    state: bytes
    problems: bytes | None
    error: str | None = None
