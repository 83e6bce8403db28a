"""Turns a log's new bytes into batches of rows. It touches no database, so it can run in any process."""

from __future__ import annotations

import io
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.json import Decoder
from zlib_ng.zlib_ng import crc32

from dashboard.index import item_rows
from dashboard.index.jobs import UNKNOWN_CHECKSUM, Batch, Cursor, Job, Problems
from dashboard.model.items import Hook, Title
from dashboard.sources import lines
from dashboard.sources.reader import Log, Reader

READER_FAULT = "that codexdash failed on"
_HEAD_BYTES, _TAIL_BYTES, _CHUNK_BYTES = 4096, 512, 1 << 16
_RESPONSES_PER_ROW = 100
_REFUSALS = (ValueError, msgspec.DecodeError, RecursionError)
_encode = msgspec.json.Encoder().encode


def grouped(jobs: Iterable[Job]) -> Iterator[list[Batch]]:
    """Batches to store together, because a transaction for each small file would cost more than reading it."""
    group: list[Batch] = []
    for job in jobs:
        for batch in batches(job):
            group.append(batch)
            if not batch.finished:
                yield group
                group = []
    yield group


def batches(job: Job) -> Iterator[Batch]:
    """Everything new in a file. The last batch is marked as finished, even if the file could not be read."""
    file = job.file
    reader = error = fault = None
    if job.cursor and job.saved_reader and _was_only_appended_to(job, job.cursor):
        try:
            reader = file.root.format.reader(file, job.saved_reader)
        except msgspec.DecodeError:
            fault = f"The saved reader cannot be restored, so the file is read again.\n{traceback.format_exc()}"
    restart = reader is None
    job = job._replace(is_thorough=job.is_thorough or restart)
    offset, checksum = (job.cursor.offset, job.cursor.whole_checksum) if job.cursor and reader else (0, 0)
    reader = reader or file.root.format.reader(file, None)
    log, decoder = reader.log, file.root.format.decoder()
    log.set_file_times(file.signature.mtime_ns / 1e9, file.signature.ctime_ns / 1e9)
    batch_start = offset
    try:
        for start, offset, found in lines.read_stretches(file.path, batch_start):
            if found:
                checksum = crc32(found, checksum)
                first_fault = _read(reader, _decoded(decoder, start, found, log))
                fault = fault or first_fault
            else:
                checksum = _whole_checksum(file.path, start, offset, checksum)
                log.skip("over 256 MiB")
            del found  # A huge line must be freed before the next is read.
            if offset - batch_start >= job.batch_bytes:
                batch = _batch(job, reader, offset, checksum, restart=restart, finished=False)
                yield batch._replace(fault=fault)
                job = job._replace(cursor=batch.cursor)
                batch_start, restart, fault = offset, False, None
    except OSError as failure:
        error = failure.strerror or str(failure)
    yield _batch(job, reader, offset, checksum, restart=restart, finished=True)._replace(error=error, fault=fault)


def _decoded(decoder: Decoder[Any], offset: int, found: bytes, log: Log) -> Iterable[tuple[int, object]]:
    """A stretch's records with their offsets. Decoding all before reading any makes better use of the processor."""
    with suppress(*_REFUSALS):
        records, starts = decoder.decode_lines(found), lines.object_starts(found, offset)
        if len(records) == len(starts):
            return zip(starts, records, strict=True)
    one_by_one = []
    for line in io.BytesIO(found):
        try:
            record = decoder.decode(line)
        except _REFUSALS:
            record, is_damaged = lines.salvage(line)
            if is_damaged:
                log.skip("damaged")
        if record is not None:
            one_by_one.append((offset, record))
        offset += len(line)
    return one_by_one


def _read(reader: Reader, records: Iterable[tuple[int, object]]) -> str | None:
    """Returns the traceback of the reader's first failure."""
    log, read, fault = reader.log, reader.read, None
    for offset, record in records:
        log.offset = offset
        try:
            read(record)
        except Exception:  # A fault of ours on one record must not cost the user all the others.
            log.skip(READER_FAULT)
            fault = fault or f"The record is at byte {offset}.\n{traceback.format_exc()}"
    return fault


def _was_only_appended_to(job: Job, cursor: Cursor) -> bool:
    path, now = job.file.path, job.file.signature
    if cursor.checksum == UNKNOWN_CHECKSUM or now.inode != cursor.signature.inode:
        return False
    if path.endswith(".zst"):
        return now == cursor.signature
    if now != cursor.signature and (
        now.size <= cursor.signature.size or _checksum(path, cursor.offset) != cursor.checksum
    ):
        return False
    return not job.is_thorough or _whole_checksum(path, 0, cursor.offset, 0) == cursor.whole_checksum


def _whole_checksum(path: str, start: int, end: int, of_earlier: int) -> int:
    if path.endswith(".zst"):
        return 0
    checksum = of_earlier
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(start)
            for position in range(start, end, _CHUNK_BYTES):
                checksum = crc32(file.read(min(_CHUNK_BYTES, end - position)), checksum)
    except OSError:
        return UNKNOWN_CHECKSUM
    return checksum


def _checksum(path: str, offset: int) -> int:
    if path.endswith(".zst"):
        return 0  # A compressed file is never appended to.
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(min(offset, _HEAD_BYTES))
            start = file.seek(max(0, offset - _TAIL_BYTES))
            return crc32(head + file.read(offset - start))
    except OSError:
        return UNKNOWN_CHECKSUM


def _batch(job: Job, reader: Reader, offset: int, whole_checksum: int, *, restart: bool, finished: bool) -> Batch:
    log, file = reader.log, job.file
    items, usage = log.drain(), log.drain_usage()
    kinds = {type(item.detail) for item in items}
    stored_count = job.cursor.item_count if job.cursor and not restart else 0
    spans, moved_limits, landmarks = log.spans, log.moved_limits, log.landmarks
    log.spans, log.moved_limits, log.landmarks = [], [], []
    log.session.last_activity_at = log.latest_at or None
    summary = reader.summary()
    if summary and (summary.started_at or 0) > log.latest_believed:
        summary.started_at = summary.last_activity_at
    transcript = summary.transcript if summary else None
    if transcript:
        transcript.home = file.root.home
        transcript.archived |= file.root.archived
        transcript.kept = file.root.kept
    problems = Problems(log.skipped, log.unknown, log.session.harness, log.session.version, log.unknown_side)
    return Batch(
        file=file,
        previous=job.cursor,
        cursor=Cursor(file.signature, offset, _checksum(file.path, offset), log.item_count, whole_checksum),
        is_checked=job.is_thorough,
        restart=restart,
        finished=finished,
        items=item_rows.packed(items),
        updated=[item.id for item in items if item.id < stored_count] if stored_count else [],
        has_hooks=Hook in kinds,
        retitled={item.session_id for item in items if type(item.detail) is Title} if Title in kinds else set(),
        session_id=summary.id if summary else None,
        transcript_id=transcript.id if transcript else None,
        summary=_encode(summary) if summary else None,
        saved_reader=_encode(reader),
        problems=_encode(problems) if log.skipped or log.unknown or log.unknown_side else None,
        usage=[_encode(usage[at : at + _RESPONSES_PER_ROW]) for at in range(0, len(usage), _RESPONSES_PER_ROW)],
        spans=_encode(spans) if spans else None,
        moved_limits=moved_limits,
        landmarks=_encode(landmarks).decode() if landmarks else None,
    )
