"""The format of a file in the archive: zstd frames, each followed by a trailer. `zstd -d` reads it.

A file is made under another name and renamed, and from then on it is only added to. So whatever stops a write,
all that the last trailer covers is still there.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from dashboard.sources.lines import zstd

#: While a file is being made, its name ends with this.
UNFINISHED = ".part"
CHUNK = 1 << 20
_FIELDS = struct.Struct("<QIQQIIqQ")
#: A frame that zstd skips: its mark, its length, and the version of the fields that follow.
_HEAD = struct.pack("<II4s", 0x184D2A5D, 4 + _FIELDS.size + 4, b"cxd1")
_TRAILER_BYTES = len(_HEAD) + _FIELDS.size + 4
#: Logs repeat whole files and prompts, megabytes apart.
_WINDOW_LOG = 23


class Source(NamedTuple):
    """The original, as it was when it was last copied."""

    length: int
    crc: int
    #: A checksum of its first and its last bytes.
    ends: int
    ctime_ns: int
    inode: int


class Trailer(NamedTuple):
    #: Of all the content before it.
    length: int
    crc: int
    #: The size of the first frame. Later ones are small, and so badly compressed.
    packed: int
    source: Source

    @property
    def is_exact(self) -> bool:
        return (self.length, self.crc) == (self.source.length, self.source.crc)

    def encoded(self) -> bytes:
        fields = _FIELDS.pack(self.length, self.crc, self.packed, *self.source)
        return _HEAD + fields + zlib.crc32(fields).to_bytes(4, "little")


class DamagedError(Exception):
    """Its message completes the sentence "The file …"."""


class CutShortError(DamagedError):
    """It is whole up to a trailer, as after a write that was stopped."""


def _decoded(written: bytes) -> Trailer | None:
    fields = written[len(_HEAD) : -4]
    if len(written) != _TRAILER_BYTES or not written.startswith(_HEAD):
        return None
    if zlib.crc32(fields) != int.from_bytes(written[-4:], "little"):
        return None
    length, crc, packed, *source = _FIELDS.unpack(fields)
    return Trailer(length, crc, packed, Source(*source))


def trailer_of(path: str) -> Trailer | None:
    """None if the file does not end with one."""
    with open(path, "rb", buffering=0) as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TRAILER_BYTES))
        return _decoded(file.read(_TRAILER_BYTES))


def content(path: str) -> Iterator[bytes]:
    """All that can be read. Then it raises DamagedError, unless every trailer agreed."""
    length = crc = 0
    has_trailer = False
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        while not has_trailer or file.tell() < size:
            try:
                for chunk in _frame(file):
                    length, crc = length + len(chunk), zlib.crc32(chunk, crc)
                    yield chunk
                if len(written := file.read(_TRAILER_BYTES)) < _TRAILER_BYTES:
                    raise EOFError
            except EOFError:
                raise (CutShortError if has_trailer else DamagedError)("is cut short") from None
            except zstd().ZstdError as error:
                raise DamagedError("is damaged") from error
            trailer = _decoded(written)
            if trailer is None or (trailer.length, trailer.crc) != (length, crc):
                raise DamagedError("is damaged")
            has_trailer = True


def _frame(file: BinaryIO) -> Iterator[bytes]:
    """It leaves the file at the end of the frame."""
    decompressor = zstd().ZstdDecompressor()
    while not decompressor.eof:
        packed = b""
        if decompressor.needs_input and not (packed := file.read(1 << 16)):
            raise EOFError
        if chunk := decompressor.decompress(packed, CHUNK):
            yield chunk
    file.seek(-len(decompressor.unused_data), os.SEEK_CUR)


class Written(NamedTuple):
    length: int = 0
    crc: int = 0


def _write_frame(file: BinaryIO, chunks: Iterable[bytes], before: Written) -> Written:
    parameters = zstd().CompressionParameter
    compressor = zstd().ZstdCompressor(options={parameters.window_log: _WINDOW_LOG, parameters.checksum_flag: 1})
    length, crc = before
    for chunk in chunks:
        length, crc = length + len(chunk), zlib.crc32(chunk, crc)
        file.write(compressor.compress(chunk))
    file.write(compressor.flush())
    return Written(length, crc)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(path: str) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def make_private(folder: str) -> None:
    """`makedirs` gives its mode to the last folder alone."""
    if not os.path.isdir(folder):
        make_private(os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        sync_folder(os.path.dirname(folder))


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def create(path: str, chunks: Iterable[bytes], source: Callable[[], Source]) -> None:
    """Any file of that name is replaced once the new one is whole. `source` is called after the chunks are read."""
    unfinished = path + UNFINISHED
    try:
        with open(unfinished, "wb", opener=private) as file:
            written = _write_frame(file, chunks, Written())
            file.write(Trailer(*written, file.tell(), source()).encoded())
            _sync(file)
        os.replace(unfinished, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(unfinished)
        raise
    sync_folder(os.path.dirname(path))


def append(path: str, last: Trailer, chunks: Iterable[bytes], source: Callable[[], Source]) -> None:
    size = os.path.getsize(path)
    try:
        with open(path, "ab") as file:
            written = _write_frame(file, chunks, Written(last.length, last.crc))
            _sync(file)  # After a power cut, no trailer may follow a frame that never reached the disk.
            file.write(Trailer(*written, last.packed, source()).encoded())
            _sync(file)
    except BaseException:
        with suppress(OSError):
            os.truncate(path, size)
        raise
