"""Turns a log's new bytes into batches of rows. It touches no database, so it can run in any process."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

import orjson

from dashboard.events import Item
from dashboard.harnesses.codex.rollout.reader import RolloutReader
from dashboard.harnesses.codex.titles import TitleReader
from dashboard.index import fulltext
from dashboard.index.jobs import Batch, Cursor, Job
from dashboard.sources import lines
from dashboard.sources.han import HanReader
from dashboard.sources.reader import Reader, restore

#: A batch ends after this much log, which bounds memory and how long one write holds up another.
BATCH_BYTES = 4 << 20
READER_FAULT = "that codexdash failed on"
_HEAD_BYTES, _TAIL_BYTES = 4096, 512
_READERS: dict[str, type[RolloutReader | TitleReader | HanReader]] = {
    "rollout": RolloutReader,
    "titles": TitleReader,
    "han": HanReader,
    "capture": HanReader,
}


def grouped(jobs: Iterable[Job]) -> Iterator[list[Batch]]:
    """Batches to store together, since a transaction for each small file would cost more than reading it."""
    group: list[Batch] = []
    for job in jobs:
        for batch in batches(job):
            group.append(batch)
            if not batch.finished:
                yield group
                group = []
    yield group


def batches(job: Job) -> Iterator[Batch]:
    """Everything new in a file. The last batch is marked finished, even if the file could not be read."""
    file, kind = job.file, _READERS[job.file.root.format]
    reader: Reader | None = _resume(job, kind)
    restart = reader is None
    offset = flushed = job.cursor.offset if job.cursor and not restart else 0
    reader = reader or kind.start(file)
    log, read, error = reader.log, reader.read, None
    try:
        for log.offset, offset, line in lines.read_lines(file.path, flushed):
            if line is None:
                log.skip("over 256 MiB")
                continue
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                record = None
            if type(record) is not dict:
                record, lost = lines.salvage(line)
                if lost:
                    log.skip("damaged")
            try:
                if record:
                    read(record)
            except Exception:  # A fault of ours on one record must not cost the user every other.
                log.skip(READER_FAULT)
            line = record = None  # A huge one must be gone before the next is read.
            if offset - flushed >= BATCH_BYTES:
                yield (batch := _batch(job, reader, offset, restart=restart, finished=False))
                job, flushed, restart = job._replace(cursor=batch.cursor), offset, False
    except OSError as failure:
        error = failure.strerror or str(failure)
    yield _batch(job, reader, offset, restart=restart, finished=True)._replace(error=error)


def _resume(job: Job, kind: type[Reader]) -> Reader | None:
    """The saved reader, unless the bytes that it read may have changed."""
    cursor, now = job.cursor, job.file.signature
    if cursor is None or not job.state or cursor.signature.inode != now.inode:
        return None
    grew, untouched = now.size > cursor.signature.size, now == cursor.signature
    if not untouched and (
        not grew or job.file.path.endswith(".zst") or _mark(job.file.path, cursor.offset) != cursor.mark
    ):
        return None
    try:
        return restore(kind, orjson.loads(job.state))
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _mark(path: str, offset: int) -> int:
    """A checksum of both ends of what has been read. It tells an append from a rewrite."""
    if path.endswith(".zst"):
        return 0
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(min(offset, _HEAD_BYTES))
            start = file.seek(max(0, offset - _TAIL_BYTES))
            return zlib.crc32(head + file.read(offset - start))
    except OSError:
        return -1


def _batch(job: Job, reader: Reader, offset: int, *, restart: bool, finished: bool) -> Batch:
    log, file = reader.log, job.file
    rows = [_row(item) for item in log.drain()]
    if summary := reader.summary():
        summary.home, summary.archived = file.root.home, file.root.archived
    problems = {"skipped": log.skipped, "unknown": log.unknown, "version": log.session.version}
    return Batch(
        file,
        job.cursor,
        Cursor(file.signature, offset, _mark(file.path, offset), log.count),
        restart,
        finished,
        rows,
        summary.id if summary else None,
        orjson.dumps(summary) if summary else None,
        orjson.dumps(reader),
        orjson.dumps(problems) if log.skipped or log.unknown else None,
    )


def _row(item: Item) -> tuple[object, ...]:
    searchable = item.kind in fulltext.SEARCHABLE and not item.inherited and item.text != ""
    return (
        item.id, item.session_id, item.kind, item.at, item.offset, item.name, item.outcome, item.exit_code,
        item.duration_ms, item.result_offset, item.context, int(item.inherited), int(searchable),
        orjson.dumps(item.data) if item.data else None, fulltext.stored(item.text),
    )  # fmt: skip
