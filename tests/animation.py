"""Turns frames of a terminal into one SVG that plays by CSS alone, because a README may run no script."""

import re
from html import escape
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment

from dashboard.ui.theme import DARK

#: A cell is 0.6 of the font's size wide, as it is in most monospace fonts.
CELL, ROW, FONT_SIZE, BASELINE = 9, 20, 15, 15
MARGIN, CAPTION_HEIGHT = 12, 52
#: Fonts leave gaps between the characters of a border, so these are drawn as lines.
BORDERS = {
    "│": "m4.5 0v20",
    "╭": "m4.5 20v-5q0-4.5 4.5-4.5",
    "╮": "m4.5 20v-5q0-4.5-4.5-4.5",
    "╰": "m4.5 0v6q0 4.5 4.5 4.5",
    "╯": "m4.5 0v6q0 4.5-4.5 4.5",
}
#: How far into its cell each half block begins.
HALF_BLOCKS = {"▌": 0, "▐": CELL / 2}
#: A rule, a run of ASCII words, or one other character, whose width in the viewer's font cannot be relied on.
PIECE = re.compile(r"─+|[!-~]+(?: [!-~]+)*|\S")
STYLES = f"""\
text{{font-family:ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;font-size:{FONT_SIZE}px}}
path{{fill:none}}
rect{{shape-rendering:crispEdges}}
.window{{shape-rendering:auto}}
.caption{{font-family:system-ui,"Segoe UI",Helvetica,Arial,sans-serif;font-size:19px;fill:{DARK.foreground}}}
.key{{font-size:17px;text-anchor:middle;fill:{DARK.primary}}}
@media (prefers-reduced-motion:reduce){{.frame{{animation:none!important}}}}"""


class Frame(NamedTuple):
    rows: list[list[Segment]]
    seconds: float
    caption: str
    #: The key that led to this frame.
    key: str = ""


def _name(names, content, prefix):
    """Equal contents get the same name, and so are written only once."""
    return names.setdefault(content, f"{prefix}{len(names)}")


def _piece(characters, x, style, classes):
    colour, width = style.color.get_truecolor().hex, cell_len(characters) * CELL
    if characters in BORDERS or characters.startswith("─"):
        line = BORDERS.get(characters, f"m0 10.5h{width}")
        return f'<path d="M{x} 0{line}" stroke="{colour}"/>'
    if characters in HALF_BLOCKS:
        return f'<rect x="{x + HALF_BLOCKS[characters]}" width="{CELL / 2}" height="{ROW}" fill="{colour}"/>'
    looks = {
        f"fill:{colour}": True,
        "font-weight:bold": style.bold,
        "font-style:italic": style.italic,
        "text-decoration:underline": style.underline,
        "text-anchor:middle": len(characters) == 1,
    }
    name = _name(classes, ";".join(look for look, applies in looks.items() if applies), "s")
    place = f'x="{x + width / 2}"' if len(characters) == 1 else f'x="{x}" textLength="{width}"'
    return f'<text class="{name}" {place} y="{BASELINE}">{escape(characters)}</text>'


def _row(segments, classes):
    behind, in_front, x = [], [], 0
    for segment in Segment.simplify(segments):
        style, width = segment.style, segment.cell_length * CELL
        if style.reverse:
            style += style.from_color(style.bgcolor, style.color)
        if (background := style.bgcolor.get_truecolor().hex) != DARK.background:
            behind.append(f'<rect x="{x}" width="{width}" height="{ROW}" fill="{background}"/>')
        for piece in PIECE.finditer(segment.text):
            in_front.append(_piece(piece[0], x + cell_len(segment.text[: piece.start()]) * CELL, style, classes))
        x += width
    return "".join(behind + in_front)


def _caption(frame, width, top):
    middle = top + CAPTION_HEIGHT / 2
    drawn = f'<text class="caption" x="{CELL}" y="{middle + 7}">{escape(frame.caption)}</text>'
    if frame.key:
        key_width = 22 + 10 * len(frame.key)
        left = width - CELL - key_width
        drawn += (
            f'<rect class="window" x="{left}" y="{middle - 15}" width="{key_width}" height="30" rx="6" fill="none"'
            f' stroke="{DARK.primary}"/>'
            f'<text class="key" x="{left + key_width / 2}" y="{middle + 5}">{escape(frame.key)}</text>'
        )
    return drawn


def _keyframes(number, start, end):
    """Of two steps at the same percentage, the later one counts. That is what shows the first frame at 0%."""
    steps = f"0%{{opacity:0}}{start:.2%}{{opacity:1}}{end:.2%},100%{{opacity:0}}"
    return f"@keyframes f{number}{{{steps}}}"


def assemble(frames, still, title):
    """A viewer that does not animate shows only the frame whose number is `still`."""
    times = [0, *accumulate(frame.seconds for frame in frames)]
    total = times[-1]
    width, height = Segment.get_line_length(frames[0].rows[0]) * CELL, len(frames[0].rows) * ROW
    classes, rows, timings, groups = {}, {}, [], []
    for number, frame in enumerate(frames):
        timings.append(_keyframes(number, times[number] / total, times[number + 1] / total))
        drawn = enumerate(_row(segments, classes) for segments in frame.rows)
        uses = "".join(f'<use href="#{_name(rows, row, "r")}" y="{line * ROW}"/>' for line, row in drawn if row)
        groups.append(
            f'<g class="frame" opacity="{1 if number == still else 0}"'
            f' style="animation:f{number} {total:g}s step-end infinite">'
            f"{uses}{_caption(frame, width, height + MARGIN)}</g>"
        )
    whole_width, terminal_height = width + 2 * MARGIN, height + 2 * MARGIN
    whole_height = terminal_height + CAPTION_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {whole_width} {whole_height}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLES}",
        *(f".{name}{{{looks}}}" for looks, name in classes.items()),
        *timings,
        "</style><defs>",
        *(f'<g id="{name}">{row}</g>' for row, name in rows.items()),
        "</defs>",
        f'<rect class="window" width="{whole_width}" height="{whole_height}" rx="10" fill="{DARK.surface}"/>',
        f'<rect class="window" width="{whole_width}" height="{terminal_height}" rx="10" fill="{DARK.background}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
        *groups,
        "</g></svg>\n",
    ]
    return "\n".join(lines)
