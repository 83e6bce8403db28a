"""What is worth knowing of a hook's output at a glance."""

from __future__ import annotations

import re
import zlib

from dashboard import text
from dashboard.events import Item
from dashboard.sources.reader import Log

_INDEXED_OUTPUT = 64_000
#: In order of how much a line tells. Each is tried at the start of a line.
_TELLING = tuple(
    re.compile(rf"\n[ \t]*+((?:{pattern}).*)")
    for pattern in (
        r"(?:FAILED|FAIL|ERROR|--- FAIL:|not ok) \S",
        r"[^\s:(]++[:(]\d++[:,)].{0,20}\b(?i:error)\b|error(?:\[\w+\])?: |[\w.]++(?:(?<=Error)|(?<=Exception)): ",
        r"[A-Z]{1,4}\d{3,4} |[^\s:]++:\d++(?::\d+)?:? \S|E {2,}\S",
    )
)
_TROUBLE = ("error", "fail", "denied", "not found", "timed out", "panic")
_TIMINGS = re.compile(r"\d(?:[\d.]*+\s?(?:ms|s|secs?|seconds)\b|\d:\d\d:\d\d|x[0-9a-f]+)")


def note_failure(run: Item, output: str, reason: str = "") -> None:
    """Keep a failure's text for search, its most telling line, and a checksum that ignores timings."""
    run.text = text.clip_middle(text.without_escapes(output), _INDEXED_OUTPUT)
    run.data["headline"] = text.one_line(reason or telling_line(run.text), 300)
    run.data["digest"] = zlib.crc32(without_timings(run.text).encode())


def telling_line(output: str) -> str:
    for pattern in _TELLING:
        if found := pattern.search("\n" + output):
            return found[1].strip()
    # Han wraps its reasons in tags.
    lines = [line.strip() for line in output.split("\n") if line.strip() and not line.startswith("<")]
    words = [word for word in _TROUBLE if word in output.lower()]
    troubled = (line for line in lines for word in words if word in line.lower())
    return next(troubled, lines[-1] if lines else "")


def without_timings(output: str) -> str:
    return _TIMINGS.sub("…", output)


def add_trace(log: Log, event: str, reason: str, subject: str = "") -> None:
    """A hook's block, as a rollout shows it."""
    trace = log.add("hook", source="rollout", event=event, subject=subject or None)
    trace.outcome = "blocked"
    note_failure(trace, reason)
    log.session.failed_hooks += not log.inherited
