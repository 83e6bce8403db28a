"""Where time and money went, as the statistics and a session's bill both show it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from dashboard import units
from dashboard.model.account import Account
from dashboard.model.cost import dollars
from dashboard.ui.lines import BLANK, Line, brief, cell, heading_line, side_by_side, wrap
from dashboard.ui.views import charts

TWO_COLUMN_WIDTH = 96
_GAP = 4
_LISTED_SENTENCES = 6
_ROLES = {"waiting for you": "warn", "hooks": "info", "unknown": "faint"}


def _parts(title: str, parts: Mapping[str, float], words: Callable[[float], str], width: int) -> list[Line]:
    total = sum(parts.values())
    if total <= 0:
        return []
    drawn: list[Line] = [[*heading_line(title), (f"  {words(total)}", "bold")]]
    for name, part in parts.items():
        if part > 0:
            figures = [
                cell(name, 15),
                cell(words(part), 7, right=True),
                cell(f"{part / total:.0%}", 5, "muted", right=True),
            ]
            drawn.append(
                [*figures, (" ", ""), *charts.bar(part, total, max(0, width - 28), _ROLES.get(name, "accent"))]
            )
    return drawn


def stacked(blocks: list[list[Line]]) -> list[Line]:
    return [line for block in blocks if block for line in (BLANK, *block)][1:]


def time_and_cost(account: Account, width: int) -> list[Line]:
    is_wide = width >= TWO_COLUMN_WIDTH
    column = (width - _GAP) // 2 if is_wide else width
    blocks = [
        _parts("Cost", account.cost_parts, dollars, column),
        _parts("Time in turns", account.time_parts, units.span, column),
    ]
    return side_by_side([block for block in blocks if block], width // 2) if is_wide else stacked(blocks)


def avoidable(account: Account, width: int) -> list[Line]:
    sentences = account.avoidable
    drawn = [heading_line("Avoidable")] if sentences else []
    for sentence in sentences[:_LISTED_SENTENCES]:
        drawn += wrap([brief(sentence)], width, follow=[("  ", "")])
    if len(sentences) > _LISTED_SENTENCES:
        drawn.append([(f"and {len(sentences) - _LISTED_SENTENCES} smaller, in `codexdash stats --all`", "muted")])
    return drawn
