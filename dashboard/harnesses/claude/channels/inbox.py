"""Gives a Claude Code a message through the socket on which it hears from other sessions."""

from __future__ import annotations

import asyncio
import time
from functools import partial
from pathlib import Path

import orjson

from dashboard.errors import UserError
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.claude.process_reader import ProcessReader, reading
from dashboard.harnesses.target import seen
from dashboard.model.actions import UnconfirmedError
from dashboard.system import sockets

_SECONDS = 2
_SENT = "Claude Code has the message. It tells the agent that the text comes from another session, and not from you."
_NOT_TAKEN = (
    "The message was sent, and Claude Code has not taken it. It drops one that repeats the last, "
    "and its settings may hold messages back."
)


class InboxChannel(Channel):
    name = "inbox"

    def __init__(self, reader: ProcessReader, path: str) -> None:
        self._reader = reader
        self._path = Path(path)

    async def send(self, message: str) -> str:
        began_at = time.time()
        await asyncio.to_thread(self._post, message)
        if not await seen(partial(reading, partial(self._reader.has_queued, message, began_at))):
            raise UnconfirmedError(_NOT_TAKEN)
        return _SENT

    def _post(self, message: str) -> None:
        """With the session's id, the message is dropped if the process has gone on to another."""
        line = {"type": "user", "session_id": self._reader.session_id, "message": {"role": "user", "content": message}}
        try:
            with sockets.connected(self._path, _SECONDS) as link:
                if sockets.peer_id(link) not in (None, self._reader.owner.pid):
                    raise UserError("Another program listens on the agent's socket. Nothing was sent.")
                link.sendall(orjson.dumps(line) + b"\n")
        except OSError as error:
            raise UserError(f"Cannot reach the agent's socket: {error.strerror or error}. Nothing was sent.") from error
