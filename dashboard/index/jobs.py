"""What passes between the code that plans the reading, the parsers and the writer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dashboard.model.tokens import RateLimit
from dashboard.sources.formats import LogFile, Signature

#: The checksum of a file that could not be read. A file with this one is read again from its start.
UNKNOWN_CHECKSUM = -1


class Cursor(NamedTuple):
    """How far a file has been read."""

    signature: Signature
    offset: int
    #: Of both ends of what has been read. It is quick to check, and tells an append from nearly any rewrite.
    checksum: int
    item_count: int
    #: Of all that has been read. It also shows a secret that was overwritten in place.
    whole_checksum: int = 0


class Job(NamedTuple):
    file: LogFile
    cursor: Cursor | None
    saved_reader: bytes | None
    #: Whether to check all that was read before, and not only its ends.
    is_thorough: bool = True
    #: A batch ends after this much log. That bounds memory, and how long one write can hold up another.
    batch_bytes: int = 4 << 20


class Problems(NamedTuple):
    """The lines of a file that gave nothing."""

    #: By cause, and by the unknown type of record.
    skipped: dict[str, int]
    unknown: dict[str, int]
    #: What wrote the file.
    harness: str = ""
    version: str | None = None
    #: By type, the unknown records that are no part of the conversation.
    unknown_side: dict[str, int] = {}


class Batch(NamedTuple):
    """What a stretch of a file gave. The fields that are bytes hold JSON."""

    file: LogFile
    #: The cursor that it follows on from. If the index holds another by now, the batch is dropped.
    previous: Cursor | None
    cursor: Cursor
    #: Whether it starts at the beginning of the file, and so replaces the file's earlier rows.
    restart: bool
    finished: bool
    #: The rows of its items, as `item_rows` packs them.
    items: list[bytes]
    #: The numbers of those items that an earlier batch has stored.
    updated: list[int]
    has_hooks: bool
    #: The sessions whose title it changes.
    retitled: set[str]
    session_id: str | None
    transcript_id: str | None
    summary: bytes | None
    saved_reader: bytes
    problems: bytes | None
    #: Each is a list of responses, for one row of `usage`.
    usage: Sequence[bytes] = ()
    #: A list of `Span`.
    spans: bytes | None = None
    moved_limits: Sequence[RateLimit] = ()
    #: A list of `Landmark`, as JSON.
    landmarks: str | None = None
    #: Why the rest of the file could not be read.
    error: str | None = None
    #: The traceback of the reader's first failure. A worker has no log of its own, so the writer logs it.
    fault: str | None = None
    #: Whether all of the file before it is known to be as it was read.
    is_checked: bool = True
