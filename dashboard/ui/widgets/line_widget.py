"""The base of the widgets that draw styled lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, Self, cast

from textual.containers import Container
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from dashboard.ui.theme import Palette


class _HasPalette(Protocol):
    palette: Palette


class KeptLines(Widget):
    """Keeps its lines until it is refreshed. Textual asks every widget again when any one has changed."""

    _rendered: tuple[Region, list[Strip]] | None = None

    def refresh(self, *regions: Region, **options: bool) -> Self:
        self._rendered = None
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._rendered is None or self._rendered[0] != crop:
            self._rendered = crop, super().render_lines(crop)
        return self._rendered[1]


class Frame(Container, KeptLines):
    """A container whose border is not drawn again for each change within it."""


class LineWidget(KeptLines):
    """A widget that draws styled lines with the app's palette."""

    ALLOW_SELECT = False

    def get_line_filters(self) -> Sequence[LineFilter]:
        """The palette converts each span's colours once, where Textual would do so at every paint."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]

    @property
    def palette(self) -> Palette:
        return cast(_HasPalette, self.app).palette

    def redraw(self) -> None:
        """Work out the lines again, and repaint those that changed."""
        raise NotImplementedError

    def on_resize(self) -> None:
        self.redraw()
