"""Lets one action run at a time, across all the running copies of codexdash."""

from __future__ import annotations

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.target import seen

_WAIT_SECONDS = 10


@asynccontextmanager
async def held(path: Path) -> AsyncIterator[None]:
    """The system frees the lock when its holder ends, however it ends."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
    except OSError as error:
        raise UserError(f"Cannot use {path}: {error.strerror}. Nothing was sent.") from error

    async def take() -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    try:
        if not await seen(take, _WAIT_SECONDS):
            raise UserError("Another action is still in progress. Nothing was sent.")
        yield
    finally:
        os.close(descriptor)
