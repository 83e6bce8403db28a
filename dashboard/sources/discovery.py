"""Finds the log files, and names each so that a moved or compressed one is still the same log."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dashboard.settings import Settings

Format = Literal["rollout", "titles", "han", "capture"]
HOOK_SUFFIX = "-han.jsonl"
_ROLLOUT_DEPTH = 5


class Root(NamedTuple):
    path: str
    format: Format
    #: How many folders deep its logs may lie.
    depth: int
    home: str | None = None
    archived: bool = False


class Signature(NamedTuple):
    """Changes whenever the content may have. The ctime shows a rewrite that put the mtime back."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


class LogFile(NamedTuple):
    key: str
    path: str
    root: Root
    signature: Signature


def roots(settings: Settings) -> list[Root]:
    """Every folder that holds logs, or would."""
    found = []
    for home in map(str, settings.all_homes):
        found += [
            Root(f"{home}/sessions", "rollout", _ROLLOUT_DEPTH, home),
            Root(f"{home}/archived_sessions", "rollout", _ROLLOUT_DEPTH, home, archived=True),
            Root(home, "titles", 0),
        ]
    harnesses = {entry.name for entry in _entries(str(settings.han_home)) if os.path.isdir(f"{entry.path}/projects")}
    found += [Root(f"{settings.han_home}/{name}/projects", "han", 1) for name in sorted(harnesses | {"codex"})]
    return [*found, Root(f"{settings.claude_home}/projects", "han", 1), Root(str(settings.capture_dir), "capture", 0)]


def key_of(root: Root, path: str, name: str) -> str | None:
    """What identifies a log, or None for a file that is not one."""
    if not name.isascii() and not name.isprintable():
        return None  # Not text, so no program of ours wrote it.
    if root.format == "rollout":
        name = name.removesuffix(".zst")
        return name if name.startswith("rollout-") and name.endswith(".jsonl") else None
    wanted = name == "session_index.jsonl" if root.format == "titles" else name.endswith(HOOK_SUFFIX)
    return path if wanted else None


def signature(path: str) -> Signature | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    return Signature(found.st_ino & (1 << 63) - 1, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def preference(log: LogFile) -> tuple[bool, bool, int, str]:
    """Among copies of one log the lowest is read: plain before compressed, current before archived."""
    return log.path.endswith(".zst"), log.root.archived, -log.signature.size, log.path


def scan(all_roots: list[Root], folders: dict[str, Root] | None = None) -> dict[str, LogFile]:
    """Every log by its key. `folders` collects the folders that were walked."""
    logs: dict[str, LogFile] = {}
    for root in all_roots:
        for log in walk(root, root.path, root.depth, {} if folders is None else folders):
            rival = logs.get(log.key)
            if rival is None or preference(log) < preference(rival):
                logs[log.key] = log
    return logs


def walk(root: Root, folder: str, depth: int, folders: dict[str, Root]) -> Iterator[LogFile]:
    folders[folder] = root
    for entry in _entries(folder):
        if key := key_of(root, entry.path, entry.name):
            if found := signature(entry.path):
                yield LogFile(key, entry.path, root, found)
        elif depth and os.path.isdir(entry.path) and entry.name.isprintable():
            yield from walk(root, entry.path, depth - 1, folders)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []
