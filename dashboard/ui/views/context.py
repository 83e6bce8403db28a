"""What every row needs to know besides its own data."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import text, units
from dashboard.live.snapshot import Snapshot
from dashboard.model.session import BESIDE, Session
from dashboard.settings import Settings
from dashboard.ui.lines import Line, Span, cell

#: Below this, a row drops its lesser columns.
ROOMY = 64
_SHORTEST_PROJECT = 4


class Context(NamedTuple):
    snapshot: Snapshot
    settings: Settings

    @property
    def now(self) -> float:
        return self.snapshot.now

    def time_column(self, at: float, width: int) -> Line:
        """The time that starts a row, with seconds if there is room."""
        is_roomy = width >= ROOMY
        clock = units.clock(at, self.now, seconds=is_roomy) if at else ""
        return [cell(clock, 8 if is_roomy else 5, "muted"), (" ", "")]

    @staticmethod
    def name_width(width: int) -> int:
        """How much of a row of this width the session's name gets."""
        if width >= ROOMY:
            return 13
        if width >= 56:
            return 12
        return 9 if width >= 46 else 7

    def name_cell(self, session: Session, width: int) -> Span:
        return name_cell(self.snapshot.label(session), self.name_width(width))

    def full_name(self, session: Session) -> str:
        """A session's name and title."""
        return f"{self.snapshot.label(session)} · {session.title or session.short_id}"


def name_cell(label: str, width: int, role: str = "") -> Span:
    """The branch tells the agents of one project apart, so the project gives way first."""
    project, _, branch = label.partition(BESIDE)
    if branch and len(label) > width:
        room = width - len(branch) - 1
        label = f"{text.one_line(project, room)}·{branch}" if room >= min(len(project), _SHORTEST_PROJECT) else branch
    return cell(label, width, role)


def second_line(note: Span, width: int) -> Line:
    """A note under a row, indented past the time column if there is room."""
    indent = 9 if width >= ROOMY else 2
    return [(" " * indent, ""), note]
