"""Transcripts that have one file name: a project that was copied, or two sub-agents whose short ids collide."""

from __future__ import annotations

from dashboard.sources.formats import LogFile

#: Records have random ids, so two files that agree on this much at one place agree on all before it.
_COMPARED_BYTES = 8192


def to_read(copies: list[LogFile]) -> list[LogFile]:
    """Those that hold something of their own, in an order that stays the same while they grow."""
    kept: list[LogFile] = []
    for log in sorted(copies, key=lambda log: (-log.signature.size, log.path)):
        if not any(_is_start_of(log, longer) for longer in kept):
            kept.append(log)
    paths = sorted(log.path for log in kept)
    found = []
    for log in kept:
        follows = tuple(paths[: paths.index(log.path)])
        # The key changes with what it follows, because it then has to be read again.
        found.append(log._replace(key=" after ".join([log.path, *follows]), follows=follows) if follows else log)
    return found


def _is_start_of(log: LogFile, longer: LogFile) -> bool:
    start = max(0, log.signature.size - _COMPARED_BYTES)
    try:
        with open(log.path, "rb") as own, open(longer.path, "rb") as other:
            own.seek(start)
            other.seek(start)
            return own.read(log.signature.size - start) == other.read(log.signature.size - start)
    except OSError:
        return False  # Reading it will report the cause.


def shared_bytes(path: str, other_path: str) -> int:
    """The length of the whole lines with which both start."""
    from dashboard.sources import lines

    shared = 0
    try:
        for own, other in zip(lines.read_lines(path), lines.read_lines(other_path), strict=False):
            if own != other:
                break
            shared = own[1]
    except OSError:
        return shared
    return shared
