"""The terms of a search, and where they occur in a text. Case and accents are ignored, as they are in the index."""

from __future__ import annotations

import re
import unicodedata

#: These two enclose a match in a snippet. They are not characters that any text may hold.
HIT_START, HIT_END = "\ufdd0", "\ufdd1"

_TERM = re.compile(r'"([^"]+)"|(\S+)')
_ACCENTS = re.compile("[\u0300-\u036f]")


def terms(typed: str) -> list[str]:
    """The words and "quoted phrases" of a search."""
    typed = typed.encode(errors="replace").decode().replace("\0", " ").replace("“", '"').replace("”", '"')
    return [phrase or word.strip('"') or word for phrase, word in _TERM.findall(typed)]


def fold(text: str) -> str:
    """A text without its case and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text.lower())))


def spans(text: str, wanted: list[str]) -> list[tuple[int, int]]:
    """The start and end of each occurrence of any of the terms, in order."""
    longest_first = sorted(filter(None, map(fold, wanted)), key=len, reverse=True)
    if not longest_first:
        return []
    pattern = re.compile("|".join(map(re.escape, longest_first)))
    folded = fold(text)
    if len(folded) == len(text):
        return [match.span() for match in pattern.finditer(folded)]
    # Folding changed the length, so each folded character is traced back to the one that it came from.
    pieces = [fold(character) for character in text]
    origins = [position for position, piece in enumerate(pieces) for _ in piece] + [len(text)]
    return [(origins[match.start()], origins[match.end()]) for match in pattern.finditer("".join(pieces))]


def pieces(snippet: str) -> list[tuple[str, bool]]:
    """A snippet in pieces, each with whether it is a match. The first piece is never one, but it may be empty."""
    parts = snippet.replace(HIT_END, HIT_START).split(HIT_START)
    return [(part, position % 2 == 1) for position, part in enumerate(parts)]
