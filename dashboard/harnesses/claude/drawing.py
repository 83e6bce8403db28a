"""Whether some rows of a pane are a text as Claude Code draws it. A space may differ only where a row wraps."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

_SPELLED_OUT = re.compile(r"<\s*U\s*\+\s*(0?(?:\s*[0-9A-F]){4,5})\s*>")
#: It keeps the width of a character that was spelled out.
_PADDING = "\0"
#: Claude Code leaves up to this many columns free at the end of a row that wraps.
_RIGHT_MARGIN = 7


def _unspelled(words: str) -> str:
    return _SPELLED_OUT.sub(lambda found: chr(int("".join(found[1].split()), 16)).ljust(len(found[0]), _PADDING), words)


def _is_drawn(character: str) -> bool:
    """Any other is white space, or may be left out, replaced or spelled out."""
    if character.isascii():
        return "!" <= character <= "~"
    return character.isprintable() and character != "\ufffd" and not unicodedata.category(character).startswith("M")


def essence(words: str) -> str:
    """What stays of a text however it is wrapped and drawn."""
    return "".join(filter(_is_drawn, _unspelled(words)))


def essence_of(rows: list[str]) -> str:
    return essence("".join(row.strip("│ ") for row in rows))


def _width(words: str) -> int:
    return len(words) + sum(unicodedata.east_asian_width(character) in "WF" for character in words)


def _places(words: str) -> list[int]:
    return [place for place, character in enumerate(words) if _is_drawn(character)]


def _is_same_gap(drawn: str, written: str) -> bool:
    if written.strip(" "):  # A tab takes any width, and an unusual character any form.
        return bool(drawn) or not {" ", "\t"} & set(written)
    return drawn == written


class Rows(NamedTuple):
    """Rows without their left margin, and the width that is left for them."""

    rows: list[str]
    width: int

    def spell(self, words: str, *, has_start: bool = True, has_end: bool = True) -> bool:
        """Without its start or its end, they need only be a part of it."""
        drawn, written = ("\n" + _unspelled(each) for each in ("\n".join(self.rows), words))
        shown, whole = essence(drawn), essence(written)
        first = 0 if has_start else len(whole) - len(shown) if has_end else whole.find(shown)
        if first < 0 or not whole.startswith(shown, first) or (has_end and first + len(shown) != len(whole)):
            return False
        drawn_from = written_from = 0
        for drawn_at, written_at in zip(_places(drawn), _places(written)[first:], strict=False):
            gap = written[written_from:written_at].replace(_PADDING, "")
            if (has_start or drawn_from) and not self._fits(drawn, drawn_from, drawn_at, gap):
                return False
            drawn_from, written_from = drawn_at + 1, written_at + 1
        return True

    def _fits(self, drawn: str, start: int, end: int, written: str) -> bool:
        """Whether what is drawn between two characters is what was written between them."""
        gap = drawn[start:end].replace(_PADDING, "")
        if "\n" not in gap:
            return "\n" not in written and _is_same_gap(gap, written)
        if "\n" in written:
            # Spaces at the end of a line may wrap onto a row of their own.
            spare_rows = (0, 1) if written.startswith((" ", "\t")) else (0,)
            has_same_indent = _is_same_gap(gap.rpartition("\n")[2], written.rpartition("\n")[2])
            return has_same_indent and gap.count("\n") - written.count("\n") in spare_rows
        row = drawn[drawn.rfind("\n", 0, start) + 1 : drawn.index("\n", start)]
        next_word = drawn[end : end + self.width].split()[0] if written else ""
        return _width(row + written.expandtabs() + next_word) >= self.width - _RIGHT_MARGIN


def without(rows: list[str], *wanted: str) -> list[str] | None:
    """Without the last run of rows that has one of these essences. None if there is no such run."""
    for end in range(len(rows), 0, -1):
        for start in range(end - 1, -1, -1):
            found = essence_of(rows[start:end])
            if found in wanted:
                return rows[:start] + rows[end:]
            if not any(each.endswith(found) for each in wanted):
                break
    return None


def sentences(rows: list[str], width: int) -> list[str]:
    """The lines of some prose, each joined again where it wrapped."""
    lines: list[str] = []
    before = ""
    for row in (row.strip("│╭╮╰╯─╌ ") for row in rows):
        if row and before and _width(f"{before} {row.split()[0]}") > width - _RIGHT_MARGIN:
            lines[-1] += f" {row}" if " " in before else row
        elif row:
            lines.append(row)
        before = row
    return lines
