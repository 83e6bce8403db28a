"""What is worth knowing of a hook's output at a glance."""

from __future__ import annotations

import re
import zlib

from dashboard import text
from dashboard.events import Item

_INDEXED_OUTPUT = 64_000
#: In order of how much a line tells.
_TELLING = tuple(
    re.compile(rf"^[ \t]*(?:{pattern}).*", re.MULTILINE)
    for pattern in (
        r"(?:FAILED|FAIL|ERROR|--- FAIL:|not ok) \S",
        r"\S{1,200}[:(]\d+[:,)].{0,20}\b(?i:error)\b|error(?:\[\w+\])?: |[\w.]{0,80}(?:Error|Exception): ",
        r"[A-Z]{1,4}\d{3,4} |\S{1,200}:\d+(?::\d+)?:? \S|E {2,}\S",
        r"[^<\n]{0,200}(?i:\b(?:error|fail(?:ed|ure)?|denied|not found|timed out|panic(?:ked)?)\b)",
    )
)
_TIMINGS = re.compile(r"\b\d+(?:\.\d+)?\s?(?:ms|s|secs?|seconds)\b|\b\d\d:\d\d:\d\d\b|0x[0-9a-f]+")


def note_failure(run: Item, output: str, reason: str = "") -> None:
    """Keep a failure's text for search, its most telling line, and a checksum that ignores timings."""
    run.text = text.clip_middle(text.without_escapes(output), _INDEXED_OUTPUT)
    run.data["headline"] = text.one_line(reason or telling_line(run.text), 300)
    run.data["digest"] = zlib.crc32(without_timings(run.text).encode())


def telling_line(output: str) -> str:
    for pattern in _TELLING:
        if found := pattern.search(output):
            return found[0].strip()
    return next((line for line in reversed(output.split("\n")) if line.strip() and not line.startswith("</")), "")


def without_timings(output: str) -> str:
    return _TIMINGS.sub("…", output)
