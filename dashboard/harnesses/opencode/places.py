"""Where OpenCode's databases are, and where their mirrors go."""

from __future__ import annotations

import os
import re
import zlib
from pathlib import Path

from dashboard.settings import Settings
from dashboard.sources import discovery

#: An id becomes a file's name and an argument, so it may hold nothing else.
SESSION_ID = re.compile(r"ses_[A-Za-z0-9_-]{1,100}")
_DATABASE = re.compile(r"opencode(?:-[\w.-]+)?\.db")


def databases(settings: Settings) -> list[str]:
    """Builds from other channels each have one of their own."""
    found = {entry.path for entry in discovery.entries(str(settings.opencode_home)) if _DATABASE.fullmatch(entry.name)}
    if settings.opencode_database:
        found.add(str(settings.opencode_home / settings.opencode_database))
    return sorted(filter(discovery.signature, found))


def _number(*paths: Path | str) -> str:
    return f"{zlib.crc32(b'|'.join(map(os.fsencode, paths))):08x}"


def mirrors_folder(settings: Settings) -> Path:
    return settings.cache_dir / "opencode" / _number(settings.opencode_home, settings.opencode_database)


def mirror_folder(settings: Settings, database: str) -> Path:
    return mirrors_folder(settings) / _number(database)


def state_of(database: str) -> list[int]:
    """It changes with each write. The ctime is left out, because SQLite can change it when it only reads."""
    found = (discovery.signature(database + suffix) for suffix in ("", "-wal"))
    return [number for each in found if each and each.size for number in (each.mtime_ns, each.inode, each.size)]
