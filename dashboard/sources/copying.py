"""Keeps the archive's copy of one file current. The caller holds the copy's lock.

The copy of a log only gains lines. If the log is rewritten, the copy gains those that it lacks, and from then on a
second copy holds the log byte for byte. A file that is only cut short keeps its longer copy.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from dashboard.sources import copy_file
from dashboard.sources.copy_file import CHUNK, CutShortError, DamagedError, Source, Trailer

SUFFIX, EXACT, SET_ASIDE = ".zst", ".exact", ".damaged"
_END_BYTES = 4096
#: Up to this size, all of a log that has grown is compared with its copy. Above it, its two ends are.
_COMPARED_WHOLE_BYTES = 1 << 20
#: A copy is compressed anew once its small frames add a quarter to it, so each appended byte bears a fixed share.
_SLACK_BYTES = 16 << 10
#: A file can change twice within one step of the clock that dates it.
_CLOCK_STEP_NS = 50_000_000


class _Original:
    """An open file, up to the size that it had when it was opened."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.stat = os.fstat(file.fileno())
        self.size = self.stat.st_size
        self._ends = self.ends(self.size)
        self._length = self._crc = 0

    def ends(self, length: int) -> int:
        head, tail = (
            os.pread(self._file.fileno(), min(length, _END_BYTES), start) for start in (0, max(0, length - _END_BYTES))
        )
        return zlib.crc32(head + tail)

    def chunks(self, start: int = 0, crc: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else end
        self._length, self._crc = start, crc
        while chunk := os.pread(self._file.fileno(), min(CHUNK, end - self._length), self._length):
            self._length, self._crc = self._length + len(chunk), zlib.crc32(chunk, self._crc)
            yield chunk

    def as_read(self) -> Source:
        return Source(self._length, self._crc, self._ends, self.stat.st_ctime_ns, self.stat.st_ino)

    def is_as(self, known: Source) -> bool:
        return (self.size, self.stat.st_ctime_ns, self.stat.st_ino) == (known.length, known.ctime_ns, known.inode)

    def goes_on_from(self, known: Source, *, thorough: bool) -> bool:
        if self.size < known.length:
            return False
        has_grown = self.size > known.length > _COMPARED_WHOLE_BYTES and self.stat.st_ino == known.inode
        if has_grown and not thorough and self.ends(known.length) == known.ends:
            return True
        _drain(self.chunks(end=known.length))
        return (self._length, self._crc) == (known.length, known.crc)


def _drain(chunks: Iterable[bytes]) -> None:
    for _ in chunks:
        pass


def is_current(original: os.stat_result, copy: str) -> bool:
    """A current copy is dated with the time at which its original last changed."""
    try:
        return os.stat(copy).st_mtime_ns == original.st_ctime_ns
    except OSError:
        return False


def update(path: str, copy: str) -> None:
    with open(path, "rb", buffering=0) as file:
        original = _Original(file)
        has_settled = time.time_ns() - original.stat.st_ctime_ns > _CLOCK_STEP_NS
        _update(original, copy, keeps_lines=path.endswith(".jsonl"))
        if (trailer := copy_file.trailer_of(copy)) and not trailer.is_exact:
            _update(original, copy + EXACT, keeps_lines=False)
        if has_settled:
            os.utime(copy, ns=(original.stat.st_ctime_ns, original.stat.st_ctime_ns))


def _update(original: _Original, copy: str, *, keeps_lines: bool) -> None:
    if os.path.exists(copy):
        try:
            _add_to(copy, original, keeps_lines=keeps_lines)
            return
        except DamagedError:
            set_aside(copy)
    copy_file.create(copy, original.chunks(), original.as_read)


def set_aside(copy: str) -> str:
    """What can still be read of a damaged copy may be in no other place. Returns its new path."""
    names = (f"{copy}{SET_ASIDE}-{number}" for number in itertools.count(1))
    unused = next(name for name in names if not os.path.exists(name))
    os.rename(copy, unused)
    return unused


def _add_to(copy: str, original: _Original, *, keeps_lines: bool) -> None:
    last = copy_file.trailer_of(copy) or _mended(copy)
    if original.is_as(last.source):
        return
    is_loose = os.path.getsize(copy) > last.packed * 5 // 4 + _SLACK_BYTES
    if is_loose:
        last = _repacked(copy, last)
    if original.goes_on_from(last.source, thorough=is_loose):
        if original.size > last.source.length:
            copy_file.append(copy, last, original.chunks(last.source.length, last.source.crc), original.as_read)
    elif original.size < last.length and _starts_with(copy, original):
        return
    elif keeps_lines:
        _add_new_lines(copy, last, original)
    else:
        copy_file.create(copy, original.chunks(), original.as_read)


def _repacked(copy: str, last: Trailer) -> Trailer:
    copy_file.create(copy, copy_file.content(copy), lambda: last.source)
    return last._replace(packed=os.path.getsize(copy))


def _mended(copy: str) -> Trailer:
    """A write was stopped, so the copy is made again from all that can be read of it."""
    length = crc = 0

    def readable() -> Iterator[bytes]:
        nonlocal length, crc
        with suppress(CutShortError):
            for chunk in copy_file.content(copy):
                length, crc = length + len(chunk), zlib.crc32(chunk, crc)
                yield chunk

    copy_file.create(copy, readable(), lambda: Source(length, crc, 0, 0, 0))
    return Trailer(length, crc, os.path.getsize(copy), Source(length, crc, 0, 0, 0))


def _starts_with(copy: str, original: _Original) -> bool:
    _drain(original.chunks())
    wanted, crc = original.as_read(), 0
    left = wanted.length
    for chunk in copy_file.content(copy):
        if not left:
            break
        crc, left = zlib.crc32(chunk[:left], crc), max(0, left - len(chunk))
    return crc == wanted.crc


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only the last may lack its newline."""
    begun: list[bytes] = []
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            yield b"".join([*begun, part, b"\n"])
            begun = []
        begun.append(rest)
    if last := b"".join(begun):
        yield last


def _digest(line: bytes) -> bytes:
    return hashlib.blake2b(line, digest_size=16).digest()


def _add_new_lines(copy: str, last: Trailer, original: _Original) -> None:
    held, line = set(), b"\n"
    for line in _lines(copy_file.content(copy)):
        held.add(_digest(line))
    # An unfinished last line always goes last, where the next append continues it.
    new = (each for each in _lines(original.chunks()) if _digest(each) not in held or not each.endswith(b"\n"))
    copy_file.append(copy, last, itertools.chain([] if line.endswith(b"\n") else [b"\n"], new), original.as_read)


def damage_of(copy: str) -> str | None:
    try:
        _drain(copy_file.content(copy))
    except DamagedError as damage:
        return str(damage)
    return None


def exact_copy(copy: str) -> str:
    """The file that holds the original as it last was."""
    trailer = copy_file.trailer_of(copy)
    return copy + EXACT if not (trailer and trailer.is_exact) and os.path.exists(copy + EXACT) else copy
