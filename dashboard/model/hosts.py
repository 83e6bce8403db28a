"""Other machines, and the values that mean something only on the machine that they come from."""

from __future__ import annotations

from enum import Enum, auto
from typing import Annotated, Literal

from msgspec import Struct

#: It goes between a host's name and an id from that host. No host's name can hold it.
_SEPARATOR = "\x1f"
#: What filters and the names of sessions call this machine.
THIS_MACHINE = "local"


class Local(Enum):
    """Marks a field that `remote/translate.py` changes when it passes from one machine to another."""

    NAME = auto()
    ITEM_ID = auto()
    TIME = auto()


#: The id of a session or a pane, or the path of a home. One from another machine has that host's name in front.
Name = Annotated[str, Local.NAME]
#: The id of an item or a file in an index.
ItemId = Annotated[int, Local.ITEM_ID]
#: Seconds since the epoch, by this machine's clock.
Time = Annotated[float, Local.TIME]


def qualified(host: str, name: str) -> str:
    return f"{host}{_SEPARATOR}{name}"


def host_of(name: str) -> str | None:
    """None for this machine."""
    return name.partition(_SEPARATOR)[0] if _SEPARATOR in name else None


def bare(name: str) -> str:
    """A name as its own machine knows it."""
    return name.split(_SEPARATOR, 1)[-1]


class HostState(Struct, frozen=True):
    name: str
    state: Literal["connecting", "connected", "lost"] = "connecting"
    #: The version of its codexdash, once it has answered.
    version: str | None = None
    #: Why it is lost, and what to do.
    reason: str | None = None
    #: How many seconds its clock is behind ours.
    clock_offset: int = 0
    #: The other name of the same machine, under which its sessions are listed.
    same_as: str | None = None
