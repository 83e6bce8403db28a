"""Gauges and charts made of block characters."""

from __future__ import annotations

from collections.abc import Sequence

from dashboard import units
from dashboard.ui.lines import Line

_EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS = 6


def gauge(percent: float, role: str, cells: int = 5) -> Line:
    filled = max(percent > 0, min(cells, round(percent * cells / 100)))
    return [("▰" * filled, role), ("▱" * (cells - filled), "faint")]


def bar(value: float, largest: float, width: int, role: str = "accent") -> Line:
    filled = max(value > 0, round(width * value / largest)) if largest else 0
    return [("━" * filled, role), (" " * (width - filled), "")]


def columns(values: Sequence[float], roles: Sequence[str], top: float, height: int) -> list[Line]:
    """One column for each value, beside an axis."""
    levels = [max(value > 0, round(8 * height * value / top)) if top else 0 for value in values]
    chart = []
    for row in reversed(range(height)):
        label = units.count(int(top)) if row == height - 1 else "0" if not row else ""
        cells: Line = [
            (_EIGHTHS[max(0, min(8, level - 8 * row))], role) for level, role in zip(levels, roles, strict=True)
        ]
        chart.append([(label.rjust(AXIS - 1), "muted"), ("│", "faint"), *cells])
    return chart
