"""The title that Codex gives its terminal, which has the form `state | thread | project`."""

from __future__ import annotations

import re

_ASKING = re.compile(r"(?:\[ . \] )?Action Required(?: \||$)")
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def is_asking(title: str) -> bool:
    return _ASKING.match(title) is not None


def names(title: str, name: str | None) -> bool:
    """Whether one part of a title is this name. Codex cuts a long one short."""
    if not name:
        return False
    for part in title.split(" | "):
        part = part.strip(_SPINNER + " ")
        start = part.removesuffix("...").removesuffix("…")
        if part == name or (start and start != part and name.startswith(start)):
            return True
    return False
