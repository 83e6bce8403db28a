"""Finds the log files under a set of folders."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from dashboard.sources.formats import LogFile, Root, Signature

#: SQLite's integers are signed, and some file systems use all 64 bits of an inode number.
_INODE_MASK = (1 << 63) - 1

#: Folders that were walked, each with the root that it lies under. A folder may lie under several.
Folders = set[tuple[str, Root]]


def key_of(root: Root, real_path: str, name: str) -> str | None:
    """The path has its links resolved, so that a log that two paths lead to has one key."""
    # A name that is not valid text cannot be stored, and no harness writes one.
    if not name.isascii() and not name.isprintable():
        return None
    return root.format.key(real_path, name)


def identify(roots: list[Root], path: str) -> tuple[str, Root] | None:
    """The key and the root of the log at a path. None if a scan would not find a log there."""
    for root in roots:
        is_within_depth = path.startswith(f"{root.path}/") and path.count("/", len(root.path) + 1) <= root.depth
        if is_within_depth and (key := key_of(root, os.path.realpath(path), path.rpartition("/")[2])):
            return key, root
    return None


def signature(path: str) -> Signature | None:
    """None unless the path leads to a regular file."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    return Signature(found.st_ino & _INODE_MASK, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def scan(roots: list[Root], walked: Folders | None = None) -> dict[str, LogFile]:
    """Every log, by its key."""
    logs: dict[str, LogFile] = {}
    namesakes: dict[str, list[LogFile]] = {}
    for root in roots:
        for log in walk(root, root.path, root.depth, walked):
            if (first := logs.setdefault(log.key, log)) is not log:
                namesakes.setdefault(log.key, [first]).append(log)
    for copies in namesakes.values():
        logs |= {log.key: log for log in copies[0].root.format.to_read(copies)}
    return logs


def walk(root: Root, folder: str, depth: int, walked: Folders | None = None) -> Iterator[LogFile]:
    """The logs in a folder, and in those below it to a depth. The folders are added to `walked`."""
    return _walk(root, folder, os.path.realpath(folder), depth, set() if walked is None else walked)


def _walk(root: Root, folder: str, real_folder: str, depth: int, walked: Folders) -> Iterator[LogFile]:
    walked.add((folder, root))
    for entry in entries(folder):
        real_path = os.path.realpath(entry.path) if entry.is_symlink() else f"{real_folder}/{entry.name}"
        if key := key_of(root, real_path, entry.name):
            if found := signature(entry.path):
                yield LogFile(key, entry.path, root, found)
        elif depth and os.path.isdir(entry.path) and entry.name.isprintable():
            yield from _walk(root, entry.path, real_path, depth - 1, walked)


def entries(folder: str) -> list[os.DirEntry[str]]:
    """A folder that is missing or unreadable has none. `doctor` reports both."""
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def unreadable_folders(walked: Folders) -> dict[str, str]:
    """Why each of the folders that a walk could not look into was closed to it."""
    found = {}
    for folder in sorted({folder for folder, _ in walked}):
        try:
            os.scandir(f"{folder}/.").close()  # The dot needs the right to enter it, as its files do.
        except (FileNotFoundError, NotADirectoryError):
            continue  # Every root is optional.
        except OSError as error:
            found[folder] = error.strerror or str(error)
    return found
