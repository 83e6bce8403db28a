"""Saves a file that belongs to the user and to other programs, with nothing about it changed but its text."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ChangedMeanwhileError(Exception):
    """Another program has saved the file since it was read."""


def replace(path: Path, before: bytes, after: bytes) -> None:
    """Raises ChangedMeanwhileError unless it still holds `before`. After an OSError it is as it was."""
    target = path.resolve()
    with _staged(target, after) as staged:
        if target.stat().st_nlink > 1 or not _copy_attributes(target, staged):
            _overwrite(target, before, after)
        elif target.read_bytes() == before:
            os.replace(staged, target)
        else:
            raise ChangedMeanwhileError


def create(path: Path, content: bytes) -> None:
    """Raises ChangedMeanwhileError if there is such a file by now."""
    target = path.resolve()
    with _staged(target, content) as staged:
        try:
            os.link(staged, target)
        except FileExistsError as error:
            raise ChangedMeanwhileError from error


def write_private(path: Path, content: bytes, mode: int = 0o600) -> None:
    """One of our own files. It is there whole, or as it was."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _staged(path, content) as staged:
        staged.chmod(mode)
        os.replace(staged, path)


@contextmanager
def _staged(target: Path, content: bytes) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _copy_attributes(target: Path, staged: Path) -> bool:
    """Returns whether the new file now has the owner, the mode and the extended attributes of the old."""
    if not hasattr(os, "listxattr"):
        return False  # On macOS, Python can neither see nor copy them.
    found = target.stat()
    try:
        os.chown(staged, found.st_uid, found.st_gid)
        for name in os.listxattr(target):
            os.setxattr(staged, name, os.getxattr(target, name))
    except OSError:
        return False
    shutil.copymode(target, staged)
    return True


def _overwrite(target: Path, before: bytes, after: bytes) -> None:
    """It stays the same file. It grows first, by spaces that JSON ignores, so that a full disk cannot cut it short."""
    with target.open("r+b", buffering=0) as file:
        if file.read() != before:
            raise ChangedMeanwhileError
        try:
            _write_at(file.fileno(), b" " * (len(after) - len(before)), len(before))
            _write_at(file.fileno(), after.ljust(len(before)), 0)
        except OSError:
            file.truncate(len(before))
            _write_at(file.fileno(), before, 0)
            raise
        file.truncate(len(after))
        os.fsync(file.fileno())


def _write_at(descriptor: int, content: bytes, offset: int) -> None:
    while content:
        written = os.pwrite(descriptor, content, offset)
        content, offset = content[written:], offset + written
