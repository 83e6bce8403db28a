"""Diffs as lists of lines."""

from __future__ import annotations

import difflib

from dashboard.model.items import FileChange


def lines_of(content: str) -> list[str]:
    """`splitlines` would also break at some control characters, and so hide them."""
    return content.removesuffix("\n").split("\n") if content else []


def between(before: str, after: str) -> list[str]:
    """It has no line numbers, because the texts are only parts of a file."""
    # The first two lines name the files, of which there are none.
    lines = list(difflib.unified_diff(lines_of(before), lines_of(after), lineterm=""))[2:]
    return ["@@" if line.startswith("@@") else line for line in lines]


def count_lines(change: FileChange, diff: list[str]) -> None:
    signs = "".join([line[:1] for line in diff])
    change.added, change.removed = signs.count("+"), signs.count("-")
