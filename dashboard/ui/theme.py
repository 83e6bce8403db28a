"""The two themes, what each role looks like in any theme, and the choice between them."""

from __future__ import annotations

import logging
from typing import Any

from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color
from textual.filter import ANSIToTruecolor, LineFilter
from textual.strip import Strip
from textual.theme import Theme

from dashboard import text
from dashboard.settings import Settings
from dashboard.ui.lines import Line, Span

#: The colour of a Textual theme that each role is drawn in.
_ROLES = {"good": "success", "bad": "error", "warn": "warning", "info": "secondary", "accent": "primary"}
_ANSI_GREY = "#858b96"
_ANSI_MAGENTA = "#b07fd8"
#: When a timer ticks, the rest of its line is made of the same segments as before.
_KEPT_SEGMENTS = 2000
logger = logging.getLogger(__name__)


def _theme(name: str, *, background: str, foreground: str, surface: str, **role_colours: str) -> Theme:
    return Theme(
        name,
        primary=role_colours["accent"],
        secondary=role_colours["info"],
        warning=role_colours["warn"],
        error=role_colours["bad"],
        success=role_colours["good"],
        accent=role_colours["accent"],
        foreground=foreground,
        background=background,
        surface=surface,
        panel=surface,
        dark=name == "dark",
        variables={f"text-{kind}": role_colours[role] for role, kind in _ROLES.items()},
    )


DARK = _theme(
    "dark",
    background="#15171c",
    foreground="#d5d9e0",
    surface="#1e2129",
    good="#8cc487",
    bad="#f0797d",
    warn="#e8bd6d",
    info="#6fc3d4",
    accent="#84a9f5",
)
LIGHT = _theme(
    "light",
    background="#fbfaf7",
    foreground="#262a31",
    surface="#efede7",
    good="#23753a",
    bad="#c0282f",
    warn="#946200",
    info="#0b7285",
    accent="#2b5fc7",
)


def ansi_colours(theme: Theme) -> TerminalTheme:
    """The colours for a program's output, taken from the theme so that they match the rest of the screen."""

    def rgb(colour: str | None) -> tuple[int, int, int]:
        return Color.parse(colour or "").rgb

    hues = (theme.error, theme.success, theme.warning, theme.primary, _ANSI_MAGENTA, theme.secondary)
    colours = [rgb(colour) for colour in (_ANSI_GREY, *hues, theme.foreground)]
    return TerminalTheme(rgb(theme.background), rgb(theme.foreground), colours)


class Palette:
    """Turns lines into what Textual draws. Every character passes through the sanitiser here."""

    def __init__(self, app: App[Any]) -> None:
        variables = app.get_css_variables()
        colours = {role: Color.parse(variables[f"text-{kind}"]) for role, kind in _ROLES.items()}
        background, foreground = Color.parse(variables["background"]), Color.parse(variables["foreground"])
        self._styles: dict[str, Style] = {role: Style(color=colour.rich_color) for role, colour in colours.items()}
        self._styles |= {name: Style.parse(name) for name in ("bold", "italic", "strike")}
        self._segments: dict[Style, dict[Span, tuple[Segment, int]]] = {}
        self._background = background
        self._to_truecolor = None if app.native_ansi_color else ANSIToTruecolor(app.ansi_theme)
        self._styles["hit"] = self._styles["warn"] + Style(reverse=True)
        if background.ansi is None and foreground.ansi is None:
            self._styles["muted"] = Style(color=background.blend(foreground, 0.64).rich_color)
            self._styles["faint"] = Style(color=background.blend(foreground, 0.36).rich_color)
            self.selected = Style(bgcolor=background.blend(colours["accent"], 0.16).rich_color)
        else:  # The terminal's own colours are unknown, so they cannot be blended.
            self._styles["muted"] = self._styles["faint"] = Style(dim=True)
            self.selected = Style(bold=True)

    def _style(self, role: str | Style) -> Style:
        if isinstance(role, Style):
            return role
        if role not in self._styles:
            styles = [self._styles[name] for name in role.split() if not name.startswith("@")]
            self._styles[role] = Style.chain(Style(), *styles)
        return self._styles[role]

    def strip(self, line: Line, width: int, base: Style) -> Strip:
        """A line at exactly this width, with its roles laid over the base style."""
        if len(self._segments.setdefault(base, {})) > _KEPT_SEGMENTS:
            self._segments[base] = {}
        known, segments, size = self._segments[base], [], 0
        for span in line:
            words, role = span
            if words:
                if (found := known.get(span)) is None:
                    segment = Segment(text.safe(words), base + self._style(role) if role else base)
                    if self._to_truecolor:
                        (segment,) = self._to_truecolor.apply([segment], self._background)
                    found = known[span] = segment, segment.cell_length
                segments.append(found[0])
                size += found[1]
        strip = Strip(segments, size)
        return strip if size == width else strip.adjust_cell_length(width, base)


class AsciiOnly(LineFilter):
    """Replaces each glyph on the screen with an ASCII character."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(segment.text.translate(text.ASCII), segment.style) for segment in segments]


def load_choice(settings: Settings) -> str | None:
    """The name of the theme that the user chose last."""
    try:
        return (settings.state_dir / "theme").read_text(errors="replace").strip()
    except FileNotFoundError:
        return None
    except OSError:
        logger.warning("Cannot read the choice of theme", exc_info=True)
        return None


def save_choice(settings: Settings, name: str) -> None:
    try:
        settings.state_dir.mkdir(parents=True, exist_ok=True)
        (settings.state_dir / "theme").write_text(name)
    except OSError:
        logger.warning("Cannot save the choice of theme", exc_info=True)
