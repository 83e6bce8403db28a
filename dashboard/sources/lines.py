"""Reads JSON lines from plain or compressed logs that may be growing, damaged or enormous."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from dashboard.sources.values import Json, mapping, parse

LINE_LIMIT = 256 << 20
_CHUNK = 1 << 20


@contextmanager
def open_log(path: str, offset: int = 0) -> Iterator[BinaryIO]:
    """The decompressed bytes from an offset on. Every failure is an OSError."""
    with open(path, "rb", buffering=1 << 16) as file:
        if not path.endswith(".zst"):
            file.seek(offset)
            yield file
            return
        import zstandard

        try:
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            stream.seek(offset)
            yield io.BufferedReader(stream, 1 << 16)
        except zstandard.ZstdError as error:
            raise OSError(0, str(error)) from error


def read_lines(path: str, offset: int = 0) -> Iterator[tuple[int, int, bytes | None]]:
    """Each finished line's start, end and bytes. A line over the limit comes as None, and is never held."""
    with ExitStack() as files:
        file = files.enter_context(open_log(path, offset))
        follower, follower_at = None, 0
        while line := file.readline(_CHUNK):
            end = offset + len(line)
            if line[-1] == 10:
                yield offset, end, line
                offset = end
                continue
            # Measure a long line first. A compressed stream cannot go back, so a second one fetches it.
            while line[-1] != 10:
                if not (line := file.readline(_CHUNK)):
                    return
                end += len(line)
            if end - offset - 1 > LINE_LIMIT:
                yield offset, end, None
            else:
                if follower is None:
                    follower, follower_at = files.enter_context(open_log(path, offset)), offset
                _skip(follower, offset - follower_at)
                follower_at = end
                yield offset, end, follower.read(end - offset)
            offset = end


def _skip(file: BinaryIO, count: int) -> None:
    if file.seekable():
        file.seek(count, os.SEEK_CUR)
        return
    while count and (skipped := len(file.read(min(count, _CHUNK)))):
        count -= skipped


def salvage(line: bytes) -> tuple[Json | None, bool]:
    """The record in a line that did not parse, if it holds one, and whether anything was lost."""
    body = line.removeprefix(b"\xef\xbb\xbf").strip()
    if not body:
        return None, False
    if record := mapping(parse(body)):
        return record, False
    # A crash leaves NULs or half a record in front of the next one.
    start = max(body.rfind(b"\0") + 1, body.rfind(b'{"timestamp":'), body.rfind(b'{"uuid":'))
    return (mapping(parse(body[start:])) or None if start else None), True


def lines_at(path: str, offsets: Iterable[int], limit: int = LINE_LIMIT) -> Iterator[tuple[int, bytes]]:
    """The lines that start at these offsets, in order, less any that is over the limit or no longer there."""
    # The file may have moved since it was indexed. The callers say what is missing.
    with suppress(OSError), open_log(path) as file:
        position = 0
        for offset in sorted(set(offsets)):
            if offset >= position:
                _skip(file, offset - position)
                line = file.readline(limit)
                position = offset + len(line)
                if line.endswith(b"\n"):
                    yield offset, line


def record_in(line: bytes) -> Json:
    return mapping(parse(line)) or salvage(line)[0] or {}
