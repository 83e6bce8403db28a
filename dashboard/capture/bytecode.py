"""Python's cache of the wrapper's code. On a full disk, Python puts half a file in its place and never mends it."""

from __future__ import annotations

import marshal
import os
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

_HEADER_BYTES = 16


def cache_of(source: str) -> str:
    return cache_from_source(source, optimization="")


def cache(source: str) -> None:
    """The installation may be read-only. The wrapper is then only slower."""
    import py_compile

    staged = f"{cache_of(source)}.{os.getpid()}"
    with suppress(OSError):
        py_compile.compile(source, staged, optimize=0)
        discard_if_cut(staged)
        os.replace(staged, cache_of(source))


def discard_if_cut(cached: str) -> None:
    with suppress(OSError):
        try:
            marshal.loads(Path(cached).read_bytes()[_HEADER_BYTES:])
        except (EOFError, ValueError, TypeError):
            os.unlink(cached)
