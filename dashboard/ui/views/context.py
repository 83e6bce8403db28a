"""What every row needs to know besides its own data."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import units
from dashboard.events import Session
from dashboard.live.snapshot import Snapshot
from dashboard.settings import Settings
from dashboard.ui.lines import Line, Span, cell

#: Below this, a row drops its lesser columns.
ROOMY = 64


class Context(NamedTuple):
    snapshot: Snapshot
    settings: Settings

    @property
    def now(self) -> float:
        return self.snapshot.now

    def when(self, at: float, width: int) -> Line:
        roomy = width >= ROOMY
        return [cell(units.clock(at, self.now, seconds=roomy) if at else "", 8 if roomy else 5, "muted"), (" ", "")]

    @staticmethod
    def name_width(width: int) -> int:
        return 13 if width >= ROOMY else 12 if width >= 56 else 9 if width >= 46 else 7

    def who(self, session: Session, width: int) -> Span:
        return cell(self.snapshot.label(session), self.name_width(width))
