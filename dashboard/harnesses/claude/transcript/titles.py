"""What a person would call a session, from the words that began it."""

from __future__ import annotations

import re

from dashboard import text

_BEFORE_PLAN = "Implement the following plan:"
#: A plan may begin with a heading that would fit any plan.
_EMPTY_HEADING = re.compile(
    r"(?:(?:implementation |the )?plan|context|summary|overview|goal|problem|background):?", re.I
)
_LINES_LOOKED_AT = 20
_LONGEST = 200


def of_opening(words: str) -> str:
    if words.startswith(_BEFORE_PLAN):
        words = _heading(words.removeprefix(_BEFORE_PLAN)) or words
    return text.one_line(words.removeprefix("/goal "), _LONGEST)


def _heading(plan: str) -> str:
    lines = [line.strip() for line in plan.strip().split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT]]
    top_headings = [line for line in lines if line.startswith("# ")]
    plain = (line.lstrip("#").replace("**", "").strip(" -=") for line in [*top_headings[:1], *lines])
    return next((line for line in plain if line and not _EMPTY_HEADING.fullmatch(line)), "")
