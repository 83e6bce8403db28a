"""The host's end of a connection. It answers on stdin and stdout, and ends when the connection does."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from contextlib import suppress
from dataclasses import replace

import msgspec

from dashboard import __version__
from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.errors import UserError
from dashboard.live.snapshot import Snapshot
from dashboard.model.actions import UnconfirmedError
from dashboard.remote import calls, identity, sizes, snapshots, wire
from dashboard.settings import Settings

#: A connection can die without a sign, as when a laptop sleeps. The other end pings far more often than this.
_SILENCE_SECONDS = 30
_LEAST_SECONDS_BETWEEN_PUSHES = 0.04
_STALE_SECONDS = 10
_TOO_OLD = "Its codexdash cannot do that. Install the same version on both machines."
_TO_HOST: msgspec.msgpack.Decoder[wire.ToHost] = msgspec.msgpack.Decoder(wire.ToHost)
logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    reader, writer = await _take_standard_streams()
    writer.write(wire.GREETING)
    with suppress(asyncio.IncompleteReadError, ConnectionError, TimeoutError):  # These are how a connection ends.
        try:
            start = await _read(reader)
            if not isinstance(start, wire.Start):
                raise wire.WireError("a first message that is not the start")
            await _Server(settings, start, writer).run(reader)
        except wire.WireError as error:
            raise UserError(f"`serve` is for another codexdash to run, and its input held {error}.") from error


async def _take_standard_streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """No program that we start may read the messages, or print into them."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    # The writer has a protocol of its own, which only tells it when the pipe is full.
    transport, protocol = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, outgoing)
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


async def _read(reader: asyncio.StreamReader) -> wire.ToHost:
    async with asyncio.timeout(_SILENCE_SECONDS):
        return wire.unpack(await wire.read_frame(reader), _TO_HOST)


class _Server:
    def __init__(self, settings: Settings, start: wire.Start, writer: asyncio.StreamWriter) -> None:
        settings = replace(settings, actions=settings.actions and not start.read_only)
        self._backend = Backend(settings, logger.warning, CatchUp(lambda _: None) if start.catch_up else None)
        self._writer = writer
        self._callers_version = start.version
        self._machine = identity.of_this_machine(settings)
        #: The pieces of the arguments of the calls that are still arriving.
        self._parts: dict[int, list[bytes]] = {}
        self._calls: dict[int, asyncio.Task[None]] = {}
        #: These are never cancelled, because an action that stops halfway could leave a message half typed.
        self._actions: set[asyncio.Task[None]] = set()
        self._following: asyncio.Task[None] | None = None
        self._sender = snapshots.Sender()
        self._snapshot_at: float | None = None

    async def run(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                self._handle(await _read(reader))
        finally:
            running = [task for task in (*self._calls.values(), self._following) if task]
            for task in running:
                task.cancel()
            await asyncio.gather(*running, *self._actions, return_exceptions=True)
            await self._backend.close()

    def _handle(self, message: wire.ToHost) -> None:
        if self._following and self._following.done():
            self._following.result()
        if isinstance(message, wire.Ping):
            # If the snapshots have stopped, silence tells the other end not to trust the last one.
            if self._snapshot_at is None or time.monotonic() - self._snapshot_at < _STALE_SECONDS:
                self._writer.write(wire.frame(wire.Pong(time.time(), self._machine)))
        elif isinstance(message, wire.Follow):
            self._sender = snapshots.Sender()
            if self._following is None:
                self._following = asyncio.create_task(self._backend.follow(self._push, with_costs=message.with_costs))
        elif isinstance(message, wire.Part):
            self._parts.setdefault(message.id, []).append(message.data)
        elif isinstance(message, wire.Cancel) and message.id in self._calls:
            self._calls[message.id].cancel()
        elif isinstance(message, wire.Call):
            task = asyncio.create_task(self._answer(message))
            if message.name in calls.ACTIONS:
                self._actions.add(task)
                task.add_done_callback(self._actions.discard)
            else:
                self._calls[message.id] = task
                task.add_done_callback(lambda _: self._calls.pop(message.id, None))

    async def _send(self, message: wire.FromHost) -> None:
        self._writer.write(wire.frame(message))
        await self._writer.drain()

    async def _push(self, snapshot: Snapshot) -> None:
        self._snapshot_at = None if snapshot.problem else time.monotonic()
        if changed := self._sender.difference(snapshot):
            await self._send(changed)
            await asyncio.sleep(_LEAST_SECONDS_BETWEEN_PUSHES)

    async def _answer(self, call: wire.Call) -> None:
        try:
            result = await self._result(call)
        except UserError as error:
            await self._send(wire.Refusal(call.id, str(error), isinstance(error, UnconfirmedError)))
            return
        except Exception:
            logger.exception("The call of %s failed", call.name)
            failure = f"codexdash failed there. The traceback is in {self._backend.settings.log_path}."
            await self._send(wire.Refusal(call.id, failure, is_unconfirmed=call.name in calls.ACTIONS))
            return
        # It goes in parts, so that on a slow line the pongs and the pushes can pass between them.
        for start in range(0, len(result), wire.PART_BYTES):
            end = start + wire.PART_BYTES
            await self._send(wire.Part(call.id, result[start:end], is_last=end >= len(result)))
            await asyncio.sleep(0)

    async def _result(self, call: wire.Call) -> bytes:
        signature = calls.SIGNATURES.get(call.name)
        packed = b"".join([*self._parts.pop(call.id, ()), call.arguments])
        if signature is None:
            raise UserError(_TOO_OLD)
        if call.name in calls.ACTIONS and self._callers_version != __version__:
            versions = f"It has codexdash {__version__}, and this is {self._callers_version}."
            raise UserError(f"{versions} To act there, install the same on both. Nothing was done.")
        if call.name in calls.ACTIONS and time.time() > call.expires_at:
            raise UserError("The action arrived too late to be what you still want, so nothing was done.")
        try:
            given = msgspec.msgpack.decode(packed, type=dict[str, msgspec.Raw])
            arguments = {
                name: msgspec.msgpack.decode(raw, type=signature.arguments[name]) for name, raw in given.items()
            }
        except (KeyError, msgspec.ValidationError) as error:
            raise UserError(_TOO_OLD) from error
        result = msgspec.msgpack.encode(await getattr(self._backend, call.name)(**arguments))
        if len(result) > wire.LARGEST_RESULT or await asyncio.to_thread(sizes.has_too_many, result):
            limits = f"{wire.LARGEST_RESULT >> 20} MiB or {sizes.MOST_ROWS:,} rows"
            raise UserError(f"The answer is over {limits}. Ask for less, or run codexdash there to see it.")
        return result
