"""Gauges and charts made of block characters."""

from __future__ import annotations

from collections.abc import Sequence

from dashboard import units
from dashboard.ui.lines import Line

_EIGHTHS = " ▁▂▃▄▅▆▇█"
#: The width of the vertical axis, with its labels.
AXIS = 6


def _at_least_one(steps: int, value: float) -> int:
    """A value above zero must not be rounded down to nothing."""
    least = 1 if value > 0 else 0
    return max(least, steps)


def gauge(percent: float, role: str, cells: int = 5) -> Line:
    filled = _at_least_one(min(cells, round(percent * cells / 100)), percent)
    return [("▰" * filled, role), ("▱" * (cells - filled), "faint")]


def bar(value: float, largest: float, width: int, role: str = "accent") -> Line:
    """A horizontal bar, which fills the width when the value is the largest."""
    filled = _at_least_one(round(width * min(1, max(0, value / largest))), value) if largest else 0
    return [("━" * filled, role), (" " * (width - filled), "")]


def columns(values: Sequence[float], roles: Sequence[str], top: float, height: int, top_label: str = "") -> list[Line]:
    """One column for each value, beside an axis."""
    levels = [_at_least_one(round(8 * height * value / top), value) if top else 0 for value in values]
    labels = {0: "0", height - 1: top_label or units.count(int(top))}
    chart = []
    for row in reversed(range(height)):
        label = labels.get(row, "")
        cells: Line = [
            (_EIGHTHS[max(0, min(8, level - 8 * row))], role) for level, role in zip(levels, roles, strict=True)
        ]
        chart.append([(label.rjust(AXIS - 1), "muted"), ("│", "faint"), *cells])
    return chart
