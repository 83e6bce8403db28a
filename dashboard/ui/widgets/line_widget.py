"""The base of the widgets that draw styled lines."""

from __future__ import annotations

from typing import Protocol, cast

from textual.widget import Widget

from dashboard.ui.theme import Palette


class _HasPalette(Protocol):
    palette: Palette


class LineWidget(Widget):
    """A widget that draws styled lines with the app's palette."""

    ALLOW_SELECT = False

    @property
    def palette(self) -> Palette:
        return cast(_HasPalette, self.app).palette

    def redraw(self) -> None:
        """Work out the lines again, and repaint those that changed."""
        raise NotImplementedError

    def on_resize(self) -> None:
        self.redraw()
