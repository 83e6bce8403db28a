"""The private file in which codexdash leaves the traceback of each failure. It is created at the first one."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dashboard import text
from dashboard.errors import UserError

#: At this size the file is renamed to end in `.1`, in place of any earlier one.
_ROTATE_AT_BYTES = 500_000
_FORMAT = "%(asctime)s %(levelname)s pid %(process)d %(name)s: %(message)s"


class _PrivateFileHandler(logging.Handler):
    """It opens the file for each record, because other running copies of codexdash write and rotate it too."""

    def __init__(self, path: Path) -> None:
        super().__init__(logging.WARNING)
        self.setFormatter(logging.Formatter(_FORMAT))
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._path.exists() and self._path.stat().st_size >= _ROTATE_AT_BYTES:
                self._path.replace(f"{self._path}.1")
            with open(self._path, "a", encoding="utf-8", opener=_open_privately) as file:
                # An exception's message may quote a log, and people read this file in a terminal.
                file.write(text.block(self.format(record)) + "\n")
        except OSError:
            self.handleError(record)


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Send the warnings and errors of every logger to a file, including those of asyncio and other libraries."""
    handler = _PrivateFileHandler(path)
    root = logging.getLogger()
    root.addHandler(handler)
    try:
        yield
    except (UserError, BrokenPipeError):
        raise  # The first is explained to the user, and the second only means that a pipe's reader has had enough.
    except Exception:
        root.exception("codexdash failed")
        raise
    finally:
        root.removeHandler(handler)
