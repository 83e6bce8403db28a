"""Reads JSON lines from plain or compressed logs that may be growing, damaged or enormous."""

from __future__ import annotations

import importlib
import io
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from dashboard.sources.values import Json, mapping, parse

LINE_LIMIT = 256 << 20
_CHUNK = 1 << 20
_STRETCH_BYTES = 1 << 17
_MOST_STREAMS = 3
#: What the records of the logs start with.
_FIRST_KEYS = (b'{"timestamp":', b'{"uuid":', b'{"parentUuid":', b'{"type":')


@contextmanager
def open_log(path: str, offset: int = 0) -> Iterator[io.BufferedIOBase]:
    """The decompressed bytes from an offset on. Every failure is an OSError."""
    with open(path, "rb") as file:
        if not path.endswith(".zst"):
            file.seek(offset)
            yield file
            return
        with _zstd_errors(), zstd().open(file) as stream:
            stream.seek(offset)
            yield stream


def zstd() -> Any:
    return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


@contextmanager
def _zstd_errors() -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise OSError(0, "the compressed file is cut short") from error
    except zstd().ZstdError as error:
        raise OSError(0, str(error)) from error


def read_stretches(path: str, offset: int = 0) -> Iterator[tuple[int, int, bytes]]:
    """Some finished lines at a time, with their start and end. A line over the limit is an empty stretch."""
    with ExitStack() as files:
        file = files.enter_context(open_log(path, offset))
        follower = None
        # `read` copies less, but would lose what comes just before the damage in a compressed log.
        read = file.read1 if path.endswith(".zst") else file.read
        while chunk := read(_STRETCH_BYTES):
            if chunk[-1] != 10:
                chunk += file.readline(_CHUNK)
            end = offset + len(chunk)
            if finished := chunk[: chunk.rfind(b"\n") + 1]:
                yield offset, offset + len(finished), finished
                offset += len(finished)
            if offset == end:
                continue
            # A long line is measured before it is held.
            while chunk[-1] != 10:
                if not (chunk := file.readline(_CHUNK)):
                    return
                end += len(chunk)
            if end - offset - 1 > LINE_LIMIT:
                yield offset, end, b""
            else:
                # A compressed stream cannot go back, so a second one fetches the line.
                follower = follower or files.enter_context(open_log(path))
                follower.seek(offset)
                yield offset, end, follower.read(end - offset)
            offset = end


def object_starts(stretch: bytes, offset: int) -> list[int]:
    """The offsets of the lines that begin with `{`, in a stretch that starts at this offset."""
    starts, at, size = [], 0, len(stretch)
    while at < size:
        if stretch[at] == 123:
            starts.append(offset + at)
        at = stretch.index(10, at) + 1
    return starts


def read_lines(path: str, offset: int = 0) -> Iterator[tuple[int, int, bytes | None]]:
    """Each finished line's start, end and bytes. A line over the limit comes as None."""
    for start, end, found in read_stretches(path, offset):
        if not found:
            yield start, end, None
        for line in io.BytesIO(found):
            yield start, start + len(line), line
            start += len(line)


def salvage(line: bytes) -> tuple[Json | None, bool]:
    """The record in a line that a decoder refused, if it holds one, and whether anything was lost."""
    body = line.removeprefix(b"\xef\xbb\xbf")  # It is not stripped, because that would copy a huge line.
    if not body or body.isspace():
        return None, False
    if type(record := parse(body)) is dict:
        return record, False
    # A crash leaves NULs or half a record in front of the next one.
    starts = {body.rfind(b"\0") + 1, *(body.rfind(first_key) for first_key in _FIRST_KEYS)}
    records = (mapping(parse(body[start:])) for start in sorted(starts) if start > 0)
    return next(filter(None, records), None), True


def lines_at(path: str, offsets: Iterable[int], limit: int = LINE_LIMIT) -> Iterator[tuple[int, bytes]]:
    """The lines that start at these offsets, in order, less any that is over the limit or no longer there."""
    # The file may have moved since it was indexed. The callers say what is missing.
    with suppress(OSError), open_log(path) as file:
        for offset in sorted(set(offsets)):
            file.seek(offset)
            if (line := file.readline(limit)).endswith(b"\n"):
                yield offset, line


class LineFinder:
    """`lines_at` for a log that is read a part at a time.

    A compressed stream can go back only by starting again. So the last compressed log stays open, in a few streams,
    and each line is read by the stream that is nearest before it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path = ""
        self._files = ExitStack()
        self._streams: list[io.BufferedIOBase] = []

    def lines_at(self, path: str, offsets: Iterable[int], limit: int) -> Iterator[tuple[int, bytes]]:
        if not path.endswith(".zst"):
            yield from lines_at(path, offsets, limit)
            return
        with self._lock, suppress(OSError), _zstd_errors():
            if path != self._path:
                self.close()
                self._path = path
            for offset in sorted(set(offsets)):
                stream = self._stream_for(offset)
                stream.seek(offset)
                if (line := stream.readline(limit)).endswith(b"\n"):
                    yield offset, line

    def _stream_for(self, offset: int) -> io.BufferedIOBase:
        if before := [stream for stream in self._streams if stream.tell() <= offset]:
            return max(before, key=lambda stream: stream.tell())
        if len(self._streams) < _MOST_STREAMS:
            self._streams.append(self._files.enter_context(open_log(self._path)))
        return min(self._streams, key=lambda stream: stream.tell())

    def close(self) -> None:
        self._streams = []
        self._files.close()


def record_in(line: bytes) -> Json:
    return mapping(parse(line)) or salvage(line)[0] or {}
