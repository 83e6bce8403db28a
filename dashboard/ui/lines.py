"""Styled lines, and fitting them to a width. Text in them is never markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style

from dashboard import text

#: Some text, and its roles ("bad bold") or the style that a program gave it. A role "@name" is a click's action.
Span = tuple[str, str | Style]
Line = list[Span]
BLANK: Line = []


def length(line: Line) -> int:
    """The width of a line, in terminal cells."""
    return sum([len(words) if words.isascii() else cell_len(words) for words, _ in line])


def plain(line: Line) -> str:
    """The text of a line, without its styles."""
    return "".join(words for words, _ in line)


def _ellipsized(words: str, width: int) -> str:
    return set_cell_size(words, width - 1) + "…" if width > 0 else ""


def cell(words: str | None, width: int, role: str = "", *, right: bool = False) -> Span:
    """One line of a text at exactly this width."""
    shown = text.one_line(words or "", max(1, 2 * width))
    gap = width - (len(shown) if shown.isascii() else cell_len(shown))
    if gap < 0:
        return _ellipsized(shown, width), role
    padded = " " * gap + shown if right else shown + " " * gap
    return padded, role


def brief(words: str | None, role: str = "") -> Span:
    """One line of a text, for the part of a row that takes what room is left."""
    return text.one_line(words or ""), role


def crop(line: Line, width: int) -> Line:
    """Shorten a line that is too wide, and end it with an ellipsis."""
    if length(line) <= width:
        return line
    cropped: Line = []
    room = width
    for words, role in line:
        size = cell_len(words)
        if size >= room:
            return [*cropped, (_ellipsized(words, room), role)]
        cropped.append((words, role))
        room -= size
    return cropped


def spread(left: Line, right: Line, width: int) -> Line:
    """Put one part at each edge. The left part is cropped if both do not fit."""
    room = width - length(right)
    gap = 1 if room < width else 0
    left = crop(left, max(0, room - gap))
    return [*left, (" " * max(0, room - length(left)), ""), *right]


def joined(parts: Iterable[Line], gap: str = " ") -> Line:
    """The parts that are not empty, with a faint separator between them."""
    line: Line = []
    for part in filter(None, parts):
        if line:
            line.append((gap, "faint"))
        line += part
    return line


def side_by_side(columns: Sequence[list[Line]], column_width: int) -> list[Line]:
    """Blocks of lines next to each other, each padded or cropped to the same width."""
    rows = zip_longest(*columns, fillvalue=BLANK)
    return [[span for line in row for span in spread(line, [], column_width)] for row in rows]


def substring(line: Line, start: int, end: int) -> Line:
    """The part of a line between two positions, which count characters and not cells."""
    part: Line = []
    position = 0
    for words, role in line:
        if position < end and position + len(words) > start:
            part.append((words[max(0, start - position) : end - position], role))
        position += len(words)
    return part


def _next_break(words: str, start: int, room: int) -> int:
    """Where the wrapped line that begins at `start` ends."""
    piece = words[start : start + room]
    if cell_len(piece) > room:
        piece = chop_cells(piece, room)[0] or piece[0]
    end = start + len(piece)
    splits_word = end < len(words) and words[end] != " "
    if splits_word and piece.rfind(" ") > room // 3:
        return start + piece.rfind(" ")
    return end


def wrap(line: Line, width: int, lead: Line = BLANK, follow: Line | None = None) -> list[Line]:
    """Break at spaces where there are any. `lead` starts the first line, and `follow` the others."""
    room = max(4, width - length(lead))
    words = plain(line)
    if follow is None:
        follow = [(" " * length(lead), "")]
    wrapped: list[Line] = []
    start = 0
    while not wrapped or start < len(words):
        end = _next_break(words, start, room)
        prefix = follow if wrapped else lead
        wrapped.append([*prefix, *substring(line, start, end)])
        start = end + 1 if words.startswith(" ", end) else end
    return wrapped


def paragraph(words: str, width: int, role: str = "", lead: Line = BLANK, follow: Line | None = None) -> list[Line]:
    """Wrap a whole text, and keep its own line breaks."""
    if follow is None:
        follow = [(" " * length(lead), "")]
    wrapped: list[Line] = []
    for row in text.lines(words):
        prefix = follow if wrapped else lead
        wrapped += wrap([(row, role)], width, prefix, follow)
    return wrapped


def highlight(line: Line, places: Sequence[tuple[int, int]]) -> Line:
    """Mark these ranges of characters as search hits."""
    if not places:
        return line
    marked: Line = []
    position = 0
    for start, end in places:
        marked += [*substring(line, position, start), (plain(substring(line, start, end)), "hit")]
        position = end
    return marked + substring(line, position, len(plain(line)))


def heading_line(words: str) -> Line:
    return [brief(words, "accent bold")]


def heading(words: str) -> list[Line]:
    """A heading with a blank line above it."""
    return [BLANK, heading_line(words)]


def facts(pairs: Iterable[tuple[str, object]], width: int) -> list[Line]:
    """A table of labels and values. Empty values are left out."""
    known = [(label, str(value)) for label, value in pairs if value]
    column = max((len(label) for label, _ in known), default=0) + 2
    return [line for label, value in known for line in paragraph(value, width, lead=[(label.ljust(column), "muted")])]
