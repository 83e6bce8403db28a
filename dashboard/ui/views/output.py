"""Long texts: a program's coloured output, a diff, and Markdown."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from rich.ansi import AnsiDecoder
from rich.style import Style

from dashboard import text
from dashboard.ui.lines import BLANK, Line, paragraph, plain, substring, wrap

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

#: Longer replies are shown as they were written, since laying out Markdown would hold up the screen.
_LONGEST_MARKDOWN = 30_000
_LONGEST_COLOUR_CODE = 63
_UNWRAPPED_WIDTH = 10_000
_DIFF_ROLES = {"+": "good", "-": "bad", "@": "info", "*": "bold"}


def _visible(style: str | Style) -> str | Style:
    """Colour and weight only: nothing that hides text, blinks or links."""
    if isinstance(style, str):
        return ""
    colour = None if style.color is None or style.color.is_default else style.color
    return Style(color=colour, bold=style.bold, dim=style.dim, italic=style.italic, underline=style.underline)


def coloured(output: str, width: int, role: str = "", lead: Line = BLANK) -> list[Line]:
    """A program's output in its own colours. Text with no colour takes the role."""
    decoder = AnsiDecoder()
    drawn: list[Line] = []
    for raw in text.without_escapes(output, keep_colours=True).rstrip("\n").split("\n"):
        pieces = text.COLOUR.split(raw.expandtabs(4))
        codes = text.COLOUR.findall(raw)
        line: Line = []
        for piece, code in zip(pieces, [*codes, ""], strict=True):
            line.append((text.safe(piece), _visible(decoder.style) if decoder.style else role))
            if code and len(code) <= _LONGEST_COLOUR_CODE:
                decoder.decode_line(code)  # This sets decoder.style for the next piece.
        drawn += wrap(line, width, lead, lead)
    return drawn


def pane(rows: list[str], width: int) -> list[Line]:
    """A terminal's rows, without its empty space. A rule is cropped, because it would wrap into many lines."""
    drawn: list[Line] = []
    for line in coloured("\n".join(rows), _UNWRAPPED_WIDTH):
        words = plain(line).rstrip()
        line = substring(line, 0, len(words))
        if any(map(str.isalnum, words)):
            drawn += wrap(line, width)
        elif words or (drawn and drawn[-1]):
            drawn.append(substring(line, 0, width) if words else BLANK)
    return drawn[:-1] if drawn and not drawn[-1] else drawn


def diff(patch: str, width: int, lead: Line = BLANK) -> list[Line]:
    rows = text.lines(patch)
    return [line for row in rows for line in wrap([(row, _DIFF_ROLES.get(row[:1], "muted"))], width, lead, lead)]


@lru_cache(maxsize=1)
def _console() -> Console:
    from rich.console import Console
    from rich.theme import Theme

    quiet = {
        "markdown.code": "cyan",
        "markdown.block_quote": "italic",
        "markdown.hr": "dim",
        "markdown.item.bullet": "dim",
    }
    return Console(theme=Theme(quiet | {f"markdown.h{level}": "bold" for level in range(1, 7)}), height=1000)


def spans_of(styled: Text) -> Line:
    return [(text.safe(part.text), _visible(part.style or "")) for part in styled.render(_console())]


def markdown(source: str, width: int) -> list[Line]:
    if len(source) > _LONGEST_MARKDOWN or not any(mark in source for mark in "*_`#|[>-"):
        return paragraph(source, width)
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    document = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    # Rich would drop anything that looks like HTML, and a reply about code is full of that.
    parser = MarkdownIt(options_update={"html": False}).enable(["table", "strikethrough"])
    document.parsed = parser.parse(text.block(source))
    options = _console().options.update(width=max(8, width), height=None)
    rendered = _console().render_lines(document, options, pad=False)
    drawn: list[Line] = [[(text.safe(part.text), _visible(part.style or "")) for part in line] for line in rendered]
    if drawn and not plain(drawn[0]).strip():
        del drawn[0]
    return drawn
