"""A hook's command as its user knows it, whether it comes from a settings file or from a log."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache

_HAN = re.compile(
    r"(?:^|[\s;&|/\"'])han(?:\.exe)?[\"']? hook\b|codex-plugin-han|han[\w-]*[-/]bridge|/han/.*bridge", re.I
)
_HCOM = re.compile(r"(?:^|[\s;&|/\"'={-])hcom(?:\.exe|\.py)?[\"'}]*(?:\s|$)|\$\{?HCOM\b")


def is_ours(command: str) -> bool:
    """Whether `codexdash connect` wrote it."""
    return "claude/connect/entry.py" in command


def is_hcoms(command: str) -> bool:
    return _HCOM.search(command) is not None


def is_hans(command: str) -> bool:
    """Whether it runs Han, which logs the hooks that it runs in turn."""
    return _HAN.search(command) is not None


@lru_cache(maxsize=256)
def as_written(command: str) -> str:
    """Without the wrapper that captures its runs. A harness logs the command that it ran, wrapper and all."""
    if "capture/wrapper.py" not in command:
        return command
    try:
        words = shlex.split(command)
    except ValueError:
        return command  # Its quotes do not match, so it is not the wrapper's text.
    # The `;` after the quoted command is part of the same word.
    return words[words.index("$0") + 1].removesuffix(";") if "$0" in words[:-1] else command


def is_url(command: str) -> bool:
    """A hook that is a request is logged with its URL in the place of a command."""
    return command.startswith(("http://", "https://"))
