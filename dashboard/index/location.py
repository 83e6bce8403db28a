"""Where the index file is, and the removal of those that are no longer used."""

from __future__ import annotations

import logging
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from dashboard.index import schema
from dashboard.settings import Settings

_UNUSED_SECONDS, _OTHER_VERSION_SECONDS = 7 * 86_400, 3600
#: SQLite keeps a database in up to three files. The main one is last, so that it is deleted last.
_SUFFIXES = ("-wal", "-shm", "")
logger = logging.getLogger(__name__)


def index_path(settings: Settings) -> Path:
    """Each version and each set of folders has its own index, so that running copies never undo each other's work."""
    homes = (*sorted(settings.all_homes), settings.han_home, *sorted(settings.claude_homes), settings.opencode_home)
    folders = (*homes, Path(settings.opencode_database), settings.capture_dir)
    checksum = zlib.crc32(b"|".join(map(os.fsencode, folders)))
    return settings.cache_dir / f"index-v{schema.VERSION}-{checksum:08x}.db"


def size_of(path: Path) -> int:
    return sum(found.st_size for found in _stats(path))


def _stats(path: Path) -> list[os.stat_result]:
    found = []
    for suffix in _SUFFIXES:
        with suppress(FileNotFoundError):
            found.append(os.stat(f"{path}{suffix}"))
    return found


def delete(path: Path, inode: int | None = None) -> None:
    """Delete an index. With an inode, it is kept if another running copy has already replaced it."""
    with suppress(FileNotFoundError):
        if inode in (None, path.stat().st_ino):
            for suffix in _SUFFIXES:
                Path(f"{path}{suffix}").unlink(missing_ok=True)


def delete_others(current: Path) -> None:
    for path in current.parent.glob("index-*.db"):
        if path != current:
            delete(path)


def delete_unused(current: Path) -> None:
    """An index that nothing updates would keep the text of prompts long after their logs are deleted."""
    try:
        os.utime(current)  # Reading does not change the file, so this is what marks it as used.
        for path in current.parent.glob("index-*.db"):
            is_of_this_version = path.name.startswith(f"index-v{schema.VERSION}-")
            kept_seconds = _UNUSED_SECONDS if is_of_this_version else _OTHER_VERSION_SECONDS
            if all(time.time() - found.st_mtime > kept_seconds for found in _stats(path)):
                delete(path)
    except OSError:
        logger.warning("Cannot delete the unused indexes", exc_info=True)
