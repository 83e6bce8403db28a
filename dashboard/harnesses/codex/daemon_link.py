"""One JSON-RPC connection to Codex's daemon."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from socket import SHUT_RDWR
from typing import TYPE_CHECKING

import orjson

from dashboard import __version__
from dashboard.sources.values import Json, mapping, number, parse, string

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

#: The daemon adds this name to the User-Agent of its later model requests.
_CLIENT = {"name": "codexdash", "version": __version__}
TURNED_OFF = "This session runs in Codex's daemon, and the settings say `daemon = false`."
NO_ROUTE = "This Codex runs neither in the daemon nor in tmux, so codexdash cannot reach it."


class DaemonError(Exception):
    """The daemon answered a call with an error."""


class LinkClosedError(ConnectionError):
    """The daemon has closed the connection."""


def socket_path(home: Path) -> str:
    return os.path.realpath(home / "app-server-control/app-server-control.sock")


def sent_at(notification: Json) -> float | None:
    """It is the same for every client. Older daemons do not give it."""
    milliseconds = number(notification.get("emittedAtMs"))
    return milliseconds / 1000 if milliseconds else None


class Link:
    """`on_message` gets each notification and each request of the daemon's. Nothing is answered unless `reply` is used.

    Any reply settles a request, even an error, so silence is the only harmless way to pass one over.
    """

    def __init__(self, socket: ClientConnection, on_message: Callable[[Json], None]) -> None:
        self._socket = socket
        self._on_message = on_message
        self._call_ids = count()
        self._unanswered: dict[int, Callable[[Json], None]] = {}
        #: It ends when the connection does.
        self.reading = asyncio.create_task(self._read())

    async def _read(self) -> None:
        from websockets.exceptions import ConnectionClosed

        try:
            async for data in self._socket:
                message = mapping(parse(data))
                call_id = message.get("id")
                if "method" in message:
                    self._on_message(message)
                elif type(call_id) is int and call_id in self._unanswered:
                    self._unanswered.pop(call_id)(message)
        except ConnectionClosed:
            return  # Whoever waits for an answer learns of it from `until`.

    async def until(self, event: asyncio.Event) -> None:
        """Wait for something that a message will bring about."""
        waiting = asyncio.create_task(event.wait())
        try:
            await asyncio.wait([waiting, self.reading], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        if not event.is_set():
            self.reading.result()
            raise LinkClosedError("it closed the connection")

    async def call(self, method: str, params: Json, on_result: Callable[[Json], None] = lambda _: None) -> Json:
        """`on_result` gets the result before any later message is handled, which the caller does not."""
        call_id, answered = next(self._call_ids), asyncio.Event()
        answer: Json = {}

        def note(message: Json) -> None:
            answer.update(message)
            if message.get("error") is None:
                on_result(mapping(message.get("result")))
            answered.set()

        self._unanswered[call_id] = note
        await self._send({"id": call_id, "method": method, "params": params})
        await self.until(answered)
        if answer.get("error") is not None:
            reason = string(mapping(answer["error"]).get("message")) or "no reason given"
            raise DaemonError(f"it refused {method}: {reason}")
        return mapping(answer.get("result"))

    async def reply(self, number: int, result: Json) -> None:
        await self._send({"id": number, "result": result})

    async def introduce(self, unwanted: Sequence[str]) -> None:
        # A patch's diff needs the experimental calls.
        capabilities = {"experimentalApi": True, "optOutNotificationMethods": list(unwanted)}
        await self.call("initialize", {"clientInfo": _CLIENT, "capabilities": capabilities})
        await self._send({"method": "initialized"})

    async def hang_up_if_stalled(self, seconds: float) -> None:
        """The event loop stands still while an editor has the terminal, or a pipe is full. We could not unsubscribe."""
        socket = self._socket.transport.get_extra_info("socket")

        def hang_up() -> None:
            with suppress(OSError):  # The connection has closed already.
                socket.shutdown(SHUT_RDWR)

        while True:
            timer = threading.Timer(seconds, hang_up)
            timer.daemon = True
            timer.start()
            try:
                await asyncio.sleep(seconds / 2)
            finally:
                timer.cancel()

    async def _send(self, message: Json) -> None:
        from websockets.exceptions import ConnectionClosed

        try:
            await self._socket.send(orjson.dumps(message).decode())
        except ConnectionClosed as error:
            raise LinkClosedError("it closed the connection") from error


@asynccontextmanager
async def connected(path: str, on_message: Callable[[Json], None], unwanted: Sequence[str] = ()) -> AsyncIterator[Link]:
    """Connect only once the daemon holds a thread, or Codex writes our name into new rollouts.

    `unwanted` names the notifications that the daemon need not send.
    """
    from websockets.asyncio.client import unix_connect
    from websockets.exceptions import WebSocketException

    try:
        socket = await unix_connect(path, compression=None, max_size=64 << 20, open_timeout=3, close_timeout=0.2)
    except WebSocketException as error:
        raise ConnectionError(str(error)) from error
    link = Link(socket, on_message)
    try:
        await link.introduce(unwanted)
        yield link
    finally:
        link.reading.cancel()
        await socket.close()
