"""Makes text from logs safe to show. Everything that reaches a terminal passes through here."""

from __future__ import annotations

import os
import re

#: C0 and C1 controls, line separators, bidi controls and surrogates.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])")


def safe(text: str) -> str:
    """Replace each control with a visible mark, so that nothing can hide inside an escape."""
    return text if text.isprintable() else UNSAFE.sub("\ufffd", text)


def one_line(text: str, limit: int = 500) -> str:
    """The start of a text, on one line."""
    if len(text) <= limit and text.isprintable() and "  " not in text:
        return text.strip()
    return safe(clip(" ".join(COLOUR.sub("", text[: limit * 4]).split()), limit))


_MARKDOWN = re.compile(
    r"`{3,}\w*|`(?P<code>[^`\n]{1,200})`|!?\[(?P<link>[^\]\n]{1,200})\]\([^)\s]{0,500}\)"
    r"|(?<![\w*])\*\*(?=[^\s*])|(?<=[^\s*])\*\*(?![\w*])|(?:^|(?<=[\s\"]))#{2,6} |^# |^> ",
    re.MULTILINE,
)


def without_markdown(prose: str, limit: int = 2000) -> str:
    """The start of a reply without its marks, for a place that shows one line. The text may have been cut anywhere."""
    return _MARKDOWN.sub(lambda found: found["code"] or found["link"] or "", prose[:limit])


def lines(text: str) -> list[str]:
    return [safe(line.expandtabs(4)) for line in COLOUR.sub("", text).replace("\r\n", "\n").split("\n")]


def block(text: str) -> str:
    """A whole text, with its line breaks."""
    return "\n".join(lines(text))


def without_escapes(output: str, *, keep_colours: bool = False) -> str:
    """A program's output as its terminal would have left it."""
    if "\x1b" in output:
        output = _ESCAPE.sub(lambda m: m[0] if keep_colours and COLOUR.fullmatch(m[0]) else "", output)
    if "\r" in output:
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return output


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """Keep both ends of a long output: the cause is usually at one, and the summary at the other."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n… {len(text) - 2 * half:,} characters left out …\n{text[-half:]}"


_GLYPHS_FOR = {
    "!": "◆⚠", "*": "●•", "%": "◐", "o": "○", "x": "✗×", "+": "✓└├╭╮╰╯┌┐┘┤┬┴┼┏┓┗┛", "#": "■▰▇█", ".": "·…",
    ">": "→▸›❯≥", "<": "←⏎❮", "^": "↑▲", "v": "↓▾▼", "~": "↯∴↻", "-": "▱─━▃▄▔▀╸╺", "=": "▅▆", "_": "▁▂",
    "|": "│┃▌▏▎▍▋▊▉▐",
}  # fmt: skip
#: One ASCII character for each glyph that the screens and tables draw.
ASCII = {ord(glyph): plain for plain, glyphs in _GLYPHS_FOR.items() for glyph in glyphs}


def from_home(words: str) -> str:
    """With `~` for the user's home."""
    home = os.path.expanduser("~/")
    return words.replace(home, "~/") if len(home) > 1 else words


def near(folder: str | None, words: str) -> str:
    """With the paths in a folder made relative to it, as a long path can push the point out of sight."""
    if "/" not in words:
        return words
    if folder and len(folder) > 1 and folder in words:
        words = re.sub(rf"(?<![\w/.~-]){re.escape(folder)}/(?=\S)", "", words)
    return from_home(words)
