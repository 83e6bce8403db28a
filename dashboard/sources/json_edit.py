"""Changes one value in a JSON file that people edit. No other byte is touched, and removing undoes adding."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard.errors import UserError
from dashboard.sources import located_json
from dashboard.sources.values import Json

#: The keys and positions that lead from the top of a document to one of its values.
Place = Sequence[str | int]

_BYTE_ORDER_MARK = "\ufeff"
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_INDENT = re.compile(r"(\r?\n)([ \t]+)")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def document(path: Path, source: str) -> Json:
    source = source.removeprefix(_BYTE_ORDER_MARK)
    found = located_json.parse(path, source) if source.strip() else {}
    if not isinstance(found, dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    # The strings of `parse` are of a class of its own.
    return dict(json.loads(source)) if found else {}


def put(path: Path, source: str, place: Place, value: object) -> str:
    """Any object on the way is made if it is missing."""
    source = source if source.strip(f" \t\r\n{_BYTE_ORDER_MARK}") else "{}\n"
    start, depth = _skip(source, 0), 0
    for depth, key in enumerate(place):
        member = _find(path, source, start, place[: depth + 1])
        if member is None:
            for inner in reversed(place[depth + 1 :]):
                value = {inner: value}
            return _insert(source, start, depth, f"{json.dumps(key)}: ", value)
        start = member.value_start
    end = _DECODER.raw_decode(source, start)[1]
    is_escaped = source[start:end].isascii() and "\\u" in source[start:end]
    return source[:start] + json.dumps(value, ensure_ascii=is_escaped) + source[end:]


def append(path: Path, source: str, place: Place, value: object) -> str:
    """Add to the end of a list, which is made if it is missing."""
    trail = _trail(path, source, place) if source.strip(f" \t\r\n{_BYTE_ORDER_MARK}") else []
    if len(trail) < len(place):
        return put(path, source, place, [value])
    start = trail[-1][1].value_start
    _check_kind(path, source, start, [*place, 0])
    return _insert(source, start, len(place), "", value)


def remove(path: Path, source: str, place: Place) -> str:
    """An object or a list that would be left empty goes too."""
    trail = _trail(path, source, place)
    while len(trail) > 1 and len(_members(source, trail[-1][0])) == 1:
        trail.pop()
    start, member = trail[-1]
    members = _members(source, start)
    position = members.index(member)
    if position:
        return source[: members[position - 1].end] + source[member.end :]
    if len(members) > 1:
        return source[: member.start] + source[members[1].start :]
    return source[: start + 1] + source[_skip(source, member.end) :]


def _skip(source: str, position: int) -> int:
    found = _BETWEEN.match(source, position)
    return found.end() if found else position


def _members(source: str, start: int) -> list[_Member]:
    members: list[_Member] = []
    position = _skip(source, start + 1)
    while source[position] not in "}]":
        key, value_start = len(members), position
        if source[start] == "{":
            key, after_key = _DECODER.raw_decode(source, position)
            value_start = _skip(source, after_key)
        members.append(_Member(key, position, value_start, _DECODER.raw_decode(source, value_start)[1]))
        position = _skip(source, members[-1].end)
    return members


def _check_kind(path: Path, source: str, start: int, place: Place) -> None:
    opening, kind = ("[", "a list") if isinstance(place[-1], int) else ("{", "an object")
    if source[start] != opening:
        line = source.count("\n", 0, start) + 1
        raise UserError(f"{path}, line {line}: {'.'.join(map(str, place[:-1]))} must be {kind}")


def _find(path: Path, source: str, start: int, place: Place) -> _Member | None:
    """If a key is there twice, the last counts."""
    _check_kind(path, source, start, place)
    return next((member for member in reversed(_members(source, start)) if member.key == place[-1]), None)


def _trail(path: Path, source: str, place: Place) -> list[tuple[int, _Member]]:
    """Each member on the way to a place, as far as they exist, with the start of what holds it."""
    trail: list[tuple[int, _Member]] = []
    start = _skip(source, 0)
    while len(trail) < len(place) and (member := _find(path, source, start, place[: len(trail) + 1])):
        trail.append((start, member))
        start = member.value_start
    return trail


def _insert(source: str, start: int, depth: int, key: str, value: object) -> str:
    """It follows the file's own indentation and line ends."""
    members, style = _members(source, start), _INDENT.search(source)
    line_end, step = style.groups() if style else ("\n", "  ")
    if members and not style:
        added = f" {key}{json.dumps(value, ensure_ascii=False)}"
    else:
        written = "\n" + key + json.dumps(value, indent=step, ensure_ascii=False)
        added = written.replace("\n", line_end + step * (depth + 1))
    if members:
        return f"{source[: members[-1].end]},{added}{source[members[-1].end :]}"
    return source[: start + 1] + added + line_end + step * depth + source[_skip(source, start + 1) :]
