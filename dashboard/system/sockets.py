"""Unix sockets in a folder whose path may be too long for one."""

from __future__ import annotations

import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def address_of(path: Path) -> Iterator[str]:
    """Linux can reach the folder through a descriptor, which has a short name."""
    if sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


@contextmanager
def connected(path: Path, seconds: float) -> Iterator[socket.socket]:
    """This blocks. Raises OSError unless the socket is this user's own, and something listens on it."""
    if path.lstat().st_uid != os.getuid():
        raise PermissionError(0, "it belongs to another user", str(path))
    with socket.socket(socket.AF_UNIX) as link, address_of(path) as address:
        link.settimeout(seconds)
        link.connect(address)
        yield link


def peer_id(link: socket.socket) -> int | None:
    """The process at the other end. Only Linux gives this."""
    if sys.platform != "linux":
        return None
    return int(struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
