"""Styled lines, and fitting them to a width. Text in them is never markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style

from dashboard import text

#: Some text, and its roles ("bad bold") or the style that a program gave it. A role "@name" is a click's action.
Span = tuple[str, str | Style]
Line = list[Span]
BLANK: Line = []


def length(line: Line) -> int:
    return sum(cell_len(words) for words, _ in line)


def plain(line: Line) -> str:
    return "".join(words for words, _ in line)


def cell(words: str | None, width: int, role: str = "", *, right: bool = False) -> Span:
    """One line of a text at exactly this width."""
    shown = text.one_line(words or "", max(1, 2 * width))
    gap = width - cell_len(shown)
    if gap < 0:
        return set_cell_size(shown, max(0, width - 1)) + "…" * (width > 0), role
    return " " * gap + shown if right else shown + " " * gap, role


def brief(words: str | None, role: str = "") -> Span:
    """One line of a text, for the part of a row that takes what room is left."""
    return text.one_line(words or ""), role


def crop(line: Line, width: int) -> Line:
    if length(line) <= width:
        return line
    cropped, room = Line(), width - 1
    for words, role in line:
        if (size := cell_len(words)) > room:
            return [*cropped, (set_cell_size(words, max(0, room)) + "…" * (width > 0), role)]
        cropped.append((words, role))
        room -= size
    return cropped


def spread(left: Line, right: Line, width: int) -> Line:
    """The right part against the edge. The left gives way."""
    size = length(right)
    left = crop(left, max(0, width - size - bool(size)))
    return [*left, (" " * max(0, width - size - length(left)), ""), *right]


def joined(parts: Iterable[Line], gap: str = " ") -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [(gap, "faint"), *part] if line else part
    return line


def cut(line: Line, start: int, end: int) -> Line:
    """By characters."""
    part, position = [], 0
    for words, role in line:
        if position < end and position + len(words) > start:
            part.append((words[max(0, start - position) : end - position], role))
        position += len(words)
    return part


def wrap(line: Line, width: int, lead: Line = BLANK, follow: Line | None = None) -> list[Line]:
    """Break at spaces where there are any. `lead` starts the first line, and `follow` the others."""
    room, words = max(4, width - length(lead)), plain(line)
    follow = [(" " * length(lead), "")] if follow is None else follow
    wrapped, start = list[Line](), 0
    while not wrapped or start < len(words):
        piece = words[start : start + room]
        if cell_len(piece) > room:
            piece = chop_cells(piece, room)[0] or piece[0]
        if words[start + len(piece) : start + len(piece) + 1] not in ("", " ") and piece.rfind(" ") > room // 3:
            piece = piece[: piece.rfind(" ")]
        wrapped.append([*(follow if wrapped else lead), *cut(line, start, start + len(piece))])
        start += len(piece)
        start += words[start : start + 1] == " "
    return wrapped


def paragraph(words: str, width: int, role: str = "", lead: Line = BLANK, follow: Line | None = None) -> list[Line]:
    """A whole text, with its own line breaks."""
    follow = [(" " * length(lead), "")] if follow is None else follow
    rows = enumerate(text.lines(words))
    return [line for number, row in rows for line in wrap([(row, role)], width, follow if number else lead, follow)]


def highlight(line: Line, places: Sequence[tuple[int, int]]) -> Line:
    marked, position = [], 0
    for start, end in places:
        marked += [*cut(line, position, start), (plain(cut(line, start, end)), "hit")]
        position = end
    return marked + cut(line, position, len(plain(line))) if places else line


def heading(words: str) -> list[Line]:
    return [BLANK, [brief(words, "accent bold")]]


def facts(pairs: Iterable[tuple[str, object]], width: int) -> list[Line]:
    """Labelled values, less the empty ones."""
    known = [(label, str(value)) for label, value in pairs if value]
    column = max((len(label) for label, _ in known), default=0) + 2
    return [line for label, value in known for line in paragraph(value, width, lead=[(label.ljust(column), "muted")])]
