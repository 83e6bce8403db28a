"""Transcripts that have one file name: a project that was copied, or two sub-agents whose short ids collide."""

from __future__ import annotations

from functools import lru_cache

from dashboard.sources import copy_file, lines
from dashboard.sources.formats import LogFile

#: Records have random ids, so two files that agree on this much at one place agree on all before it.
_COMPARED_BYTES = 8192
#: Claude Code may write a title or the like to a log that it has deleted. No conversation is this short.
_STUB_BYTES = 512


def to_read(copies: list[LogFile]) -> list[LogFile]:
    """Those that hold something of their own, in an order that stays the same while they grow."""
    copies = _without_twins(copies)
    if len(copies) == 1:
        return copies
    kept: list[LogFile] = []
    for log in sorted(copies, key=lambda log: (-_length(log), log.root.kept, log.path)):
        if not any(_is_start_of(log, longer) for longer in kept):
            kept.append(log)
    paths = [log.path for log in sorted(kept, key=_original_path)]
    found = []
    for log in kept:
        follows = tuple(paths[: paths.index(log.path)])
        # The key changes with what it follows, because it then has to be read again.
        found.append(log._replace(key=" after ".join([log.path, *follows]), follows=follows) if follows else log)
    return found


def _original_path(log: LogFile) -> str:
    if not log.root.kept:
        return log.path
    return f"{log.root.home}/projects{log.path.removeprefix(log.root.path).removesuffix('.zst')}"


def _without_twins(copies: list[LogFile]) -> list[LogFile]:
    """The archive's copy of a log is read only once the log is gone or emptied."""
    chosen = {log.path: log for log in copies if not log.root.kept}
    for copy in (log for log in copies if log.root.kept):
        own = chosen.get(path := _original_path(copy))
        if own is None or (own.signature.size < _STUB_BYTES and _length(copy) > own.signature.size + _STUB_BYTES):
            chosen[path] = copy
    return list(chosen.values())


def _length(log: LogFile) -> int:
    try:
        trailer = copy_file.trailer_of(log.path) if log.root.kept else None
    except OSError:
        trailer = None
    return trailer.length if trailer else log.signature.size


def _is_start_of(log: LogFile, longer: LogFile) -> bool:
    length = _length(log)
    try:
        return _bytes_before(length, log) == _bytes_before(length, longer)
    except OSError:
        return False  # Reading it will report the cause.


@lru_cache(maxsize=256)
def _bytes_before(end: int, log: LogFile) -> bytes:
    """In a compressed file this takes long, and each sweep asks again."""
    start = max(0, end - _COMPARED_BYTES)
    with lines.open_log(log.path, start) as file:
        return file.read(end - start)


def shared_bytes(path: str, other_path: str) -> int:
    """The length of the whole lines with which both start."""
    shared = 0
    try:
        for own, other in zip(lines.read_lines(path), lines.read_lines(other_path), strict=False):
            if own != other:
                break
            shared = own[1]
    except OSError:
        return shared
    return shared
