"""The messages that pass between a dashboard and a host, and how they are framed.

The host first prints a line of greeting, so that a login banner before it does no harm. After that, each frame is four
bytes of length and then one message, as MessagePack compressed with zlib.
"""

from __future__ import annotations

import asyncio
import re
import zlib
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from dashboard import __version__

#: Both ends must have the same. Values are sent by name, so a new call, or a new field with a default, needs no new
#: number. A removal, a changed meaning or a new `Literal` value does.
PROTOCOL = 2
GREETING = f"\ncodexdash-protocol {PROTOCOL} {__version__}\n".encode()
GREETING_PATTERN = re.compile(rb"codexdash-protocol (\d{1,9}) ([\w.+-]{1,40})\r?\n")
LARGEST_MESSAGE = 8 << 20
#: The arguments and the result of a call are sent in parts of this size.
PART_BYTES = 256 << 10
LARGEST_RESULT = 128 << 20
#: The most rows that a list in a snapshot may have.
LONGEST_LIST = 2000
T = TypeVar("T")


class Start(Struct, tag=True):
    """The first message to a host."""

    #: Whether to index all of its logs before it answers, as a command that then exits needs.
    catch_up: bool
    read_only: bool
    #: An action is carried out only for the same version, since another may show the user less of it.
    version: str = __version__


class Ping(Struct, tag=True):
    pass


class Follow(Struct, tag=True):
    """Asks for the host's whole snapshot, and then for a `Changed` whenever it changes."""

    with_costs: bool


class Call(Struct, tag=True):
    id: int
    name: str
    #: By name. It is the last piece of them, and any others came before it as a `Part`.
    arguments: bytes
    #: By the host's clock. An action that was held up on the way for longer is not carried out.
    expires_at: float


class Cancel(Struct, tag=True):
    id: int


class Pong(Struct, tag=True):
    #: The host's clock.
    now: float
    #: It is the same for all the names that lead to one user's logs on one machine.
    machine: str = ""


class Changed(Struct, tag=True):
    """Those fields of the host's snapshot that differ from what it last sent."""

    values: dict[str, bytes]
    #: A row that the list had before is given as its position there.
    lists: dict[str, Annotated[list[int | bytes], Meta(max_length=LONGEST_LIST)]]


class Part(Struct, tag=True):
    """A piece of the arguments or the result of a call."""

    id: int
    data: bytes
    is_last: bool


class Refusal(Struct, tag=True):
    """A call has failed, with a message for the user."""

    id: int
    message: str
    #: Whether it was an action that may have had its effect all the same.
    is_unconfirmed: bool


ToHost = Start | Ping | Follow | Part | Call | Cancel
FromHost = Pong | Changed | Part | Refusal


class WireError(Exception):
    """What arrived is not a valid message. The text finishes the sentence "It sent …"."""


def frame(message: ToHost | FromHost) -> bytes:
    packed = zlib.compress(msgspec.msgpack.encode(message), 1)
    return len(packed).to_bytes(4) + packed


async def read_frame(stream: asyncio.StreamReader) -> bytes:
    """Raises asyncio.IncompleteReadError when the stream ends."""
    size = int.from_bytes(await stream.readexactly(4))
    if size > LARGEST_MESSAGE:
        raise WireError("something that is not a message, such as text from a login script")
    return await stream.readexactly(size)


def unpack(packed: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T:
    unpacker = zlib.decompressobj()
    try:
        encoded = unpacker.decompress(packed, LARGEST_MESSAGE)
        if not unpacker.eof:
            raise WireError("a message that is too large or cut short")
        return decoder.decode(encoded)
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WireError(f"a damaged message ({error})") from error
