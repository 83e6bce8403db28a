"""Reads a harness's own configuration, which may be missing, unreadable or not a file at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from dashboard.errors import UserError
from dashboard.settings import read_text


def read(path: Path, *, keep_byte_order_mark: bool = False) -> str | None:
    """None if there is no such file. Anything but a regular file is refused, because reading a pipe never ends."""
    try:
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if not stat.S_ISREG(mode):
        raise UserError(f"{path}: not a regular file")
    return read_text(path, keep_byte_order_mark=keep_byte_order_mark)


def usable_folders(from_logs: Iterable[str]) -> list[Path]:
    """A working folder comes from a log, so it may be relative or hold a character that no path can."""
    usable = (folder for folder in from_logs if folder.startswith("/") and "\0" not in folder)
    return [Path(os.path.normpath(folder)) for folder in sorted(usable)]
