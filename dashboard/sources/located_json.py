"""Parses a JSON file that people edit, so that one string in it can be replaced and no other byte touched."""

from __future__ import annotations

import json
import json.decoder
import json.scanner
import re
from collections import Counter
from pathlib import Path
from typing import Any

from dashboard.errors import UserError


class _LocatedString(str):
    span: tuple[int, int]


def _scan_string(source: str, start: int, strict: bool = True) -> tuple[_LocatedString, int]:
    value, end = json.decoder.scanstring(source, start, strict)  # type: ignore[attr-defined]
    located = _LocatedString(value)
    located.span = (start - 1, end)
    return located, end


def parse(path: Path, source: str) -> object:
    """The values that are strings are of a subclass of `str`, for which `span_of` works."""
    decoder: Any = json.JSONDecoder()
    decoder.parse_string = _scan_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(source)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{path}, line 1: not valid JSON ({error})") from error


def span_of(value: object) -> tuple[int, int] | None:
    """Where a string from `parse` stands in its source, quotes included."""
    return value.span if isinstance(value, _LocatedString) else None


def repeated_keys(source: str) -> set[str]:
    """The keys that are twice in one object of valid JSON. `parse` keeps only the last of them."""
    repeated: set[str] = set()

    def note(members: list[tuple[str, object]]) -> None:
        repeated.update(key for key, count in Counter(key for key, _ in members).items() if count > 1)

    json.loads(source, object_pairs_hook=note)
    return repeated


def salvage(source: str) -> dict[str, Any]:
    """What a file would say without its comments and trailing commas. It is empty if that does not mend it."""
    for unwanted in (r"//.*|/\*(?s:.*?)(?:\*/|\Z)", r",(?=\s*[\]}])"):
        source = re.sub(rf'("(?:\\.|[^"\\\n])*+"?)|{unwanted}', lambda found: found[1] or "", source)
    try:
        document = json.loads(source.removeprefix("\ufeff"))
    except (RecursionError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}
