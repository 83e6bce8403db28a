"""Whether the diff in a dialog is what a call would do to its file, with nothing added and nothing left out."""

from __future__ import annotations

import difflib
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from dashboard.harnesses.claude.drawing import Rows, essence
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.screens import indent
from dashboard.harnesses.claude.transcript import edits
from dashboard.sources import diffs, discovery
from dashboard.sources.values import mapping, sequence, string

#: How much of a call some rows show. It is None if they show something else.
Extent = Literal["whole", "part"] | None
_LINE_NUMBER = re.compile(r" +(\d+)(?: |$)")
_LARGEST_FILE, _MOST_LINES_COMPARED = 16 << 20, 10_000
#: Claude Code takes either kind of quote for the other, and writes the kind that the file has.
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class _Line(NamedTuple):
    number: int
    sign: str
    drawn: Rows
    starts_hunk: bool


def _lines_in(rows: list[str], width: int, *, has_signs: bool) -> list[_Line]:
    lines: list[_Line] = []
    gutter, starts_hunk = 0, True
    for row in (row.translate(_PLAIN_QUOTES) for row in rows):
        number = _LINE_NUMBER.match(row)
        if number and (not gutter or indent(row) < gutter):
            gutter = number.end(1) + 1
            sign = (row[gutter : gutter + 1] or " ") if has_signs else "+"
            drawn = Rows([row[gutter + has_signs :]], width - gutter - has_signs)
            if drawn.rows != [" No newline at end of file"]:
                lines.append(_Line(int(number[1]), sign, drawn, starts_hunk))
            starts_hunk = False
        elif lines and not row[:gutter].strip():
            lines[-1].drawn.rows.append(row[gutter + has_signs :])
        else:
            starts_hunk = True
    return lines


def _split(content: str) -> list[str]:
    return diffs.lines_of(content.replace("\r\n", "\n").translate(_PLAIN_QUOTES))


def _in_file(call: Call) -> str | None:
    """This blocks. None if it is too large to compare."""
    path = os.path.join(call.folder, edits.path_in(call.arguments))
    found = discovery.signature(path)
    if found is None:
        return ""
    return Path(path).read_text("utf-8-sig", "replace") if found.size <= _LARGEST_FILE else None


def _edited(content: str, call: Call) -> str:
    if call.tool == "Write":
        return string(call.arguments.get("content"))
    content = content.translate(_PLAIN_QUOTES)
    for edit in map(mapping, sequence(call.arguments.get("edits")) or [call.arguments]):
        old, new = (string(edit.get(name)).translate(_PLAIN_QUOTES) for name in ("old_string", "new_string"))
        if not new and not old.endswith("\n") and f"{old}\n" in content:
            old += "\n"  # Claude Code leaves no empty line in the place of what it deletes.
        content = content.replace(old, new, -1 if edit.get("replace_all") is True else 1)
    return content


def diff_in_file(call: Call) -> list[str]:
    """An edit with the lines around it. It is empty where the exact change cannot be worked out from the file."""
    try:
        content = _in_file(call)
    except OSError:
        return []
    if not content or content.count("\n") > _MOST_LINES_COMPARED:
        return []
    after = string(call.arguments.get("content")) if call.tool == "Write" else content
    for edit in () if call.tool == "Write" else map(mapping, sequence(call.arguments.get("edits")) or [call.arguments]):
        old, new = string(edit.get("old_string")), string(edit.get("new_string"))
        if not old or old not in after:
            return []
        after = after.replace(old, new, -1 if edit.get("replace_all") is True else 1)
    return list(difflib.unified_diff(diffs.lines_of(content), diffs.lines_of(after), lineterm=""))[2:]


def extent(rows: list[str], width: int, call: Call, *, creates: bool, has_start: bool, has_end: bool) -> Extent:
    lines = _lines_in(rows, width, has_signs=not creates)
    content = "" if creates else _in_file(call)
    if content is None:
        return None
    before, after = _split(content), _split(_edited(content, call))
    if creates and not after:
        return "whole" if [line.drawn.rows for line in lines] == [["(No content)"]] else None
    if not has_start:
        return "part" if lines and _are_among(lines, before, after) else None
    old = new = 0
    for line in lines:
        if line.starts_hunk:
            # Versions differ in whether they number a hunk by the old file or by the new.
            skips = (line.number - 1 - old, line.number - 1 - new)
            skip = next((n for n in skips if n >= 0 and _is_at(line, before, old + n, after, new + n)), None)
            if skip is None or before[old : old + skip] != after[new : new + skip]:
                return None
            old, new = old + skip, new + skip
        if not _is_at(line, before, old, after, new):
            return None
        old, new = old + (line.sign != "+"), new + (line.sign != "-")
    if before[old:] == after[new:]:
        return "whole"
    # Of a change throughout a file, only the first places are drawn.
    return "part" if lines and (not has_end or call.arguments.get("replace_all") is True) else None


def _is_at(line: _Line, before: list[str], old: int, after: list[str], new: int) -> bool:
    sides = {"-": [before[old : old + 1]], "+": [after[new : new + 1]]}
    written = sides.get(line.sign, [before[old : old + 1], after[new : new + 1]])
    return all(side and line.drawn.spell(side[0]) for side in written)


def _are_among(lines: list[_Line], before: list[str], after: list[str]) -> bool:
    old, new = ({essence(written) for written in side} for side in (before, after))
    return all(essence("".join(line.drawn.rows)) in (old if line.sign == "-" else new) for line in lines)
