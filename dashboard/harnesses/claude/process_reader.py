"""What the files of one running Claude Code say now. The index may be a moment behind, and a decision cannot wait."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from dashboard.errors import UserError
from dashboard.harnesses.claude import open_calls
from dashboard.harnesses.claude.connect import waiting
from dashboard.harnesses.claude.connect.waiting import HookRequest, Waiting
from dashboard.harnesses.claude.open_calls import Call, Transcripts
from dashboard.harnesses.claude.status_files import Running, StatusFiles
from dashboard.model.status import Owner

T = TypeVar("T")


class Facts(NamedTuple):
    """What Claude Code's files say at one moment."""

    #: None if the process has ended, or has gone on to another session.
    process: Running | None
    calls: list[Call]


async def reading(read: Callable[[], T]) -> T:
    """Read Claude Code's files off the event loop."""
    try:
        return await asyncio.to_thread(read)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or 'a transcript'}: {error.strerror}.") from error


class ProcessReader:
    """It holds for as long as the process has one main session open."""

    def __init__(self, home: Path, owner: Owner, session_id: str) -> None:
        self.owner = owner
        self.session_id = session_id
        self._transcripts = Transcripts(home, session_id)
        self._status_files = StatusFiles([home])

    async def facts(self) -> Facts:
        return await reading(self._facts)

    def _facts(self) -> Facts:
        process = self._status_files.afresh(self.owner)
        if process is None or process.session_id != self.session_id:
            return Facts(None, [])
        return Facts(process, self._transcripts.open_calls(self.owner.started_at or 0))

    async def hook_requests(self, hooks: list[Waiting]) -> list[HookRequest]:
        own = [hook for hook in hooks if hook.pid == self.owner.pid]

        def read() -> list[HookRequest]:
            process, calls = self._facts()
            return waiting.open_requests(own, self.session_id, calls) if process and process.is_asking else []

        return await reading(read) if own else []

    def has_queued(self, message: str, since: float) -> bool:
        """This blocks."""
        return any(open_calls.has_queued(path, message, since) for path in self._transcripts.own())
