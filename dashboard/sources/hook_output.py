"""What the index keeps of the output of a hook that did not pass."""

from __future__ import annotations

import re
import zlib

from dashboard import text
from dashboard.model.items import Hook, Item

_INDEXED_OUTPUT = 64_000
#: Each is tried at the start of every line. The earlier patterns find the lines that say more.
_HEADLINES = tuple(
    re.compile(rf"\n[ \t]*+((?:{pattern}).*)")
    for pattern in (
        r"(?:FAILED|FAIL|ERROR|--- FAIL:|not ok) \S",
        r"[^\s:(]++[:(]\d++[:,)].{0,20}\b(?i:error)\b|error(?:\[\w+\])?: |[\w.]++(?:(?<=Error)|(?<=Exception)): ",
        r"[A-Z]{1,4}\d{3,4} |[^\s:]++:\d++(?::\d+)?:? \S|E {2,}\S",
    )
)
_TROUBLE = re.compile("error|fail|denied|not found|timed out|panic")
#: The last alternative passes over a number that is no timing, so that the search does not start again at each digit.
_TIMINGS = re.compile(
    r"\d(?:[\d.]*+\s?(?:ms|s|secs?|seconds)\b|\d:\d\d:\d\d|x[0-9a-f]+|(?P<number>[\d.]{3,}+))",
)


def note_failure(run: Item[Hook], output: str, reason: str = "") -> None:
    """Keep the text for search, a headline for lists, and a checksum that shows whether the failure changes."""
    run.text = text.clip_middle(text.without_escapes(output), _INDEXED_OUTPUT)
    run.detail.headline = text.one_line(headline(text.without_escapes(reason) or run.text) or reason, 300)
    run.detail.digest = zlib.crc32(without_timings(run.text).encode())


def headline(output: str) -> str:
    """The line that says most about why a hook failed."""
    for pattern in _HEADLINES:
        if found := pattern.search("\n" + output):
            return found[1].strip()
    # Han wraps its reasons in tags, which say nothing.
    lines = [line.strip() for line in output.split("\n") if line.strip() and not line.startswith("<")]
    for line in lines:
        if _TROUBLE.search(line.lower()):
            return line
    return lines[-1] if lines else ""


def without_timings(output: str) -> str:
    return _TIMINGS.sub(lambda found: found[0] if found["number"] else "…", output)
