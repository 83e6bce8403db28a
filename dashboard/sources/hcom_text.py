"""The text that hcom puts into an agent's conversation: the name that it gives the agent, and its messages."""

from __future__ import annotations

import re
from typing import NamedTuple

_FORK = re.compile(r"You are a fork of \S+, but your new hcom identity [^\n]*?([\w-]+)\.?\n")
_NAME = re.compile(r"\[HCOM SESSION\].*?- Your name: ([\w-]+)", re.DOTALL)
_MESSAGE = re.compile(r"\[([^\]\n]*#(\d{1,15}))\] (\S+) → [^:\n]*: (.*?)(?= \| \[|\n\[|</hcom>|\Z)", re.DOTALL)


class Delivered(NamedTuple):
    id: int
    sender: str
    text: str


def is_fork_notice(text: str) -> bool:
    return _FORK.match(text) is not None


def name_given(text: str) -> str | None:
    """The name that hcom gives the agent in this text."""
    found = _FORK.match(text)
    if not found and "[HCOM SESSION]" in text:
        found = _NAME.search(text)
    return found[1] if found else None


def messages(text: str) -> list[Delivered]:
    """The messages in one of hcom's deliveries."""
    return [Delivered(int(found[2]), found[3], found[4].strip()) for found in _MESSAGE.finditer(text)]
