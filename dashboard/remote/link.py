"""One ssh connection to one host. Nothing that arrives is trusted."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import msgspec

from dashboard import __version__, text
from dashboard.errors import UserError
from dashboard.live.snapshot import Snapshot
from dashboard.model.actions import UnconfirmedError
from dashboard.remote import calls, sizes, snapshots, ssh, translate, wire

_CONNECT_SECONDS = 11
_PING_SECONDS = 3
#: A host is lost when this many times for a ping have passed with the last one still unanswered.
_MOST_MISSED_PINGS = 3
_ACTION_DELAY_SECONDS = 10
_ANSWER_SECONDS, _ACTION_SECONDS = 12, 60
#: However much a host sends, handling it takes at most one part in this many of our time.
_LEAST_REST = 4
_LONGEST_BANNER = 256 << 10
_KEPT_STDERR = 4000
#: A smaller difference between two clocks is left alone, because it may be only the delay of the network.
_CLOCK_SLACK_SECONDS = 1.5
_FROM_HOST: msgspec.msgpack.Decoder[wire.FromHost] = msgspec.msgpack.Decoder(wire.FromHost)
logger = logging.getLogger(__name__)


class HostLostError(UserError):
    """A host cannot be reached, or has broken the protocol."""


class _Awaited(NamedTuple):
    """A call whose result is still arriving."""

    received: bytearray
    whole: asyncio.Future[bytearray]


class Link:
    """`on_snapshot` gets the host's snapshot each time that it changes."""

    def __init__(self, host: str, number: int, clock_offset: int, on_snapshot: Callable[[Snapshot], None]) -> None:
        self.host = host
        self.version: str | None = None
        self.machine = ""
        self.clock_offset = clock_offset
        self._number = number
        self._on_snapshot = on_snapshot
        self._receiver: snapshots.Receiver | None = None
        self._with_costs = False
        self._process: asyncio.subprocess.Process | None = None
        self._stderr = b""
        self._stderr_reader: asyncio.Task[None] | None = None
        self._call_ids = count()
        self._awaited: dict[int, _Awaited] = {}
        #: When the ping that has no answer yet was sent.
        self._pinged_at: float | None = None

    async def connect(self, command: list[str], *, catch_up: bool, read_only: bool) -> None:
        pipe = asyncio.subprocess.PIPE
        try:
            # In a session of its own, ssh has no terminal on which to ask for a password.
            self._process = await asyncio.create_subprocess_exec(
                *command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=os.environ | ssh.ENVIRONMENT,
                start_new_session=True,
                limit=_LONGEST_BANNER,
            )
        except OSError as error:
            raise HostLostError(f"Cannot run ssh: {error.strerror}") from error
        self._stderr_reader = asyncio.create_task(self._keep_stderr())
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._read_greeting()
                self._send(wire.Start(catch_up, read_only))
                self._ping()
                await self._receive_one()
        except TimeoutError:
            raise HostLostError(f"It did not answer within {_CONNECT_SECONDS} seconds.") from None

    @property
    def _stdout(self) -> asyncio.StreamReader:
        assert self._process and self._process.stdout
        return self._process.stdout

    async def _keep_stderr(self) -> None:
        assert self._process and self._process.stderr
        while chunk := await self._process.stderr.read(1 << 16):
            self._stderr = (self._stderr + chunk)[-_KEPT_STDERR:]
            await asyncio.sleep(0.01)  # A host that floods it must not keep this machine busy.

    async def _read_greeting(self) -> None:
        skipped = 0
        while skipped < _LONGEST_BANNER:
            try:
                line = await self._stdout.readline()
            except ValueError:  # The line is longer than the limit.
                break
            if not line:
                raise await self._ended()
            if greeting := wire.GREETING_PATTERN.fullmatch(line):
                self.version = greeting[2].decode()
                if int(greeting[1]) != wire.PROTOCOL:
                    theirs, ours = f"{self.version} (protocol {int(greeting[1])})", f"{__version__} ({wire.PROTOCOL})"
                    raise HostLostError(f"It has codexdash {theirs}, and this is {ours}. Install the same on both.")
                return
            skipped += len(line)
        raise HostLostError("It prints a great deal that is not from codexdash. Make its login scripts quiet.")

    async def _ended(self) -> HostLostError:
        assert self._process and self._stderr_reader
        await asyncio.wait([asyncio.ensure_future(self._process.wait()), self._stderr_reader], timeout=1)
        return HostLostError(
            ssh.why_it_ended(self.host, self._process.returncode, self._stderr.decode(errors="replace"))
        )

    async def run(self) -> None:
        """Handle what the host sends, until it is lost."""
        tasks = [asyncio.create_task(self._receive_all()), asyncio.create_task(self._ping_all())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in tasks:
                task.cancel()

    async def _ping_all(self) -> None:
        """The misses are counted, and not timed, so that a pause of our own is not blamed on the host."""
        missed = 0
        while True:
            # All the hosts are pinged at the same moments, so that an idle dashboard wakes less often.
            await asyncio.sleep(_PING_SECONDS - time.time() % _PING_SECONDS)
            missed = 0 if self._pinged_at is None else missed + 1
            if missed >= _MOST_MISSED_PINGS:
                raise HostLostError("It has stopped answering.")
            self._ping()

    def _ping(self) -> None:
        if self._pinged_at is None:
            self._pinged_at = time.time()
            self._send(wire.Ping())

    async def _receive_all(self) -> None:
        while True:
            busy_seconds = await self._receive_one()
            await asyncio.sleep(busy_seconds * (_LEAST_REST - 1))

    async def _receive_one(self) -> float:
        """Returns how long it kept this machine busy."""
        try:
            packed = await wire.read_frame(self._stdout)
            began = time.thread_time()
            self._handle(wire.unpack(packed, _FROM_HOST))
        except asyncio.IncompleteReadError:
            raise await self._ended() from None
        except wire.WireError as error:
            raise _broke_protocol(self.host, error) from error
        return time.thread_time() - began

    def _handle(self, message: wire.FromHost) -> None:
        if isinstance(message, wire.Pong):
            self.machine = message.machine
            self._note_clock(message.now)
        elif isinstance(message, wire.Changed):
            if self._receiver:
                self._on_snapshot(self._receiver.apply(message))
        elif (awaited := self._awaited.get(message.id)) and not awaited.whole.done():
            self._take_answer(awaited, message)

    def _take_answer(self, awaited: _Awaited, answer: wire.Part | wire.Refusal) -> None:
        if isinstance(answer, wire.Refusal):
            kind = UnconfirmedError if answer.is_unconfirmed else UserError
            awaited.whole.set_exception(kind(f"{self.host}: {text.one_line(answer.message, 2000)}"))
            return
        awaited.received.extend(answer.data)
        if len(awaited.received) > wire.LARGEST_RESULT:
            raise wire.WireError("an answer that is too large")
        if answer.is_last:
            awaited.whole.set_result(awaited.received)

    def follow(self, *, with_costs: bool) -> None:
        self._with_costs = with_costs
        self._receiver = self._receiver or snapshots.Receiver(self._decode)
        self._send(wire.Follow(with_costs))

    def _note_clock(self, host_now: float) -> None:
        """The host read its clock at some moment between our ping and now, so only an offset outside that is wrong."""
        asked_at, self._pinged_at = self._pinged_at, None
        if not 0 < host_now < 1e11:
            raise wire.WireError(f"the time {host_now}")
        now, slack = time.time(), _CLOCK_SLACK_SECONDS
        if asked_at is not None and not asked_at - slack <= host_now + self.clock_offset <= now + slack:
            self.clock_offset = round((asked_at + now) / 2 - host_now)
            if self._receiver:
                self.follow(with_costs=self._with_costs)  # The times in the rows that we have are wrong now.

    def _decode(self, raw: bytes | bytearray, kind: Any) -> Any:
        if sizes.has_too_many(raw):
            raise wire.WireError("an answer with too many rows")
        try:
            value = _decoder(kind).decode(raw)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise wire.WireError(f"a value of the wrong shape ({error})") from error
        return translate.translate(value, kind, translate.inward(self.host, self._number, self.clock_offset))

    def _send(self, message: wire.ToHost) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(wire.frame(message))

    async def call(self, name: str, arguments: dict[str, object]) -> Any:
        signature, call_id, outward = calls.SIGNATURES[name], next(self._call_ids), translate.outward(self.clock_offset)
        encoded = msgspec.msgpack.encode(
            {key: translate.translate(value, signature.arguments[key], outward) for key, value in arguments.items()}
        )
        if len(encoded) > wire.LARGEST_RESULT:
            raise UserError(f"{self.host}: that is too much to ask about at once.")
        awaited = self._awaited[call_id] = _Awaited(bytearray(), asyncio.get_running_loop().create_future())
        try:
            *first, last = (encoded[at : at + wire.PART_BYTES] for at in range(0, len(encoded), wire.PART_BYTES))
            for piece in first:
                self._send(wire.Part(call_id, piece, is_last=False))
            self._send(wire.Call(call_id, name, last, time.time() - self.clock_offset + _ACTION_DELAY_SECONDS))
            answer = await self._whole_answer(awaited, call_id, is_action=name in calls.ACTIONS)
            return await asyncio.to_thread(self._decode, answer, signature.result)
        except asyncio.CancelledError:
            self._send(wire.Cancel(call_id))
            raise
        except wire.WireError as error:
            raise _broke_protocol(self.host, error) from error
        finally:
            del self._awaited[call_id]

    async def _whole_answer(self, awaited: _Awaited, call_id: int, *, is_action: bool) -> bytearray:
        """A long one may take any time, as long as it keeps coming."""
        seconds, received = _ACTION_SECONDS if is_action else _ANSWER_SECONDS, -1
        while len(awaited.received) > received:
            received = len(awaited.received)
            await asyncio.wait([awaited.whole], timeout=seconds)
            if awaited.whole.done():
                return awaited.whole.result()
        if is_action:
            raise UnconfirmedError(f"{self.host} did not say within {seconds} seconds whether it had acted.")
        self._send(wire.Cancel(call_id))
        advice = "If it has many logs, run `codexdash index` there once."
        raise UserError(f"{self.host} did not answer within {seconds} seconds. {advice}")

    async def close(self, reason: str) -> None:
        for awaited in self._awaited.values():
            if not awaited.whole.done():
                awaited.whole.set_exception(HostLostError(reason))
        if self._process is None:
            return
        if self._process.stdin:
            self._process.stdin.close()
        if self._process.returncode is None:
            # The group holds the ssh of any jump host too. The codexdash on the host ends when its input does.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        if self._stderr_reader:
            self._stderr_reader.cancel()
        # A shared connection of the user's own may hold the pipes open, so their end is not waited for.
        self._process._transport.close()  # type: ignore[attr-defined]
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def _broke_protocol(host: str, error: wire.WireError) -> HostLostError:
    logger.warning("%s broke the protocol", host, exc_info=error)
    return HostLostError(f"It sent {text.one_line(str(error), 200)}.")
