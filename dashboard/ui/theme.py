"""The two themes, what each role looks like in any theme, and the choice between them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter
from textual.strip import Strip
from textual.theme import Theme

from dashboard import text
from dashboard.settings import Settings
from dashboard.ui.lines import Line

_ROLES = {"good": "success", "bad": "error", "warn": "warning", "info": "secondary", "accent": "primary"}


def _theme(name: str, background: str, foreground: str, surface: str, *colours: str) -> Theme:
    named = dict(zip(_ROLES.values(), colours, strict=True))
    return Theme(
        name, named["primary"], named["secondary"], named["warning"], named["error"], named["success"],
        named["primary"], foreground, background, surface, surface, dark=name == "dark",
        variables={f"text-{kind}": colour for kind, colour in named.items()},
    )  # fmt: skip


THEMES = (
    _theme("dark", "#15171c", "#d5d9e0", "#1e2129", "#8cc487", "#f0797d", "#e8bd6d", "#6fc3d4", "#84a9f5"),
    _theme("light", "#fbfaf7", "#262a31", "#efede7", "#23753a", "#c0282f", "#946200", "#0b7285", "#2b5fc7"),
)


def ansi_colours(theme: Theme) -> TerminalTheme:
    """A program's sixteen colours, drawn from the theme so that its output belongs on the screen."""
    names = (theme.error, theme.success, theme.warning, theme.primary, "#b07fd8", theme.secondary)
    background, foreground, grey, *hues = (
        Color.parse(n or "").rgb for n in (theme.background, theme.foreground, "#858b96", *names)
    )
    return TerminalTheme(background, foreground, [grey, *hues, foreground])


class Palette:
    """Turns lines into what Textual draws. Every character passes through the sanitiser here."""

    def __init__(self, app: App[Any]) -> None:
        variables = app.get_css_variables()
        colours = {role: Color.parse(variables[f"text-{kind}"]) for role, kind in _ROLES.items()}
        background, foreground = Color.parse(variables["background"]), Color.parse(variables["foreground"])
        self._styles: dict[str, Style] = {role: Style(color=colour.rich_color) for role, colour in colours.items()}
        self._styles |= {name: Style.parse(name) for name in ("bold", "italic", "strike")}
        self._styles["hit"] = self._styles["warn"] + Style(reverse=True)
        if background.ansi is None and foreground.ansi is None:
            self._styles["muted"] = Style(color=background.blend(foreground, 0.64).rich_color)
            self._styles["faint"] = Style(color=background.blend(foreground, 0.36).rich_color)
            self.selected = Style(bgcolor=background.blend(colours["accent"], 0.16).rich_color)
        else:
            self._styles["muted"] = self._styles["faint"] = Style(dim=True)
            self.selected = Style(bold=True)

    def _style(self, role: str | Style) -> Style:
        if isinstance(role, Style):
            return role
        if role not in self._styles:
            self._styles[role] = Style.chain(Style(), *(self._styles[n] for n in role.split() if n[0] != "@"))
        return self._styles[role]

    def strip(self, line: Line, width: int, base: Style) -> Strip:
        segments = [Segment(text.safe(words), base + self._style(role)) for words, role in line if words]
        return Strip(segments).adjust_cell_length(width, base)


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(segment.text.translate(text.ASCII), segment.style) for segment in segments]


def remembered(settings: Settings) -> str | None:
    with suppress(OSError):
        return (settings.state_dir / "theme").read_text(errors="replace").strip()
    return None


def remember(settings: Settings, name: str) -> None:
    with suppress(OSError):
        settings.state_dir.mkdir(parents=True, exist_ok=True)
        (settings.state_dir / "theme").write_text(name)
