"""The clock and what is alive: all that a report needs from the present."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard.events import Session, Status


@dataclass
class Moment:
    now: float
    #: Threads that something shows to be alive.
    alive: frozenset[str] = frozenset()
    #: Homes in which a thread that is not alive has surely ended.
    visible_homes: frozenset[str] = frozenset()
    #: Each live or recent thread's own status, with its session.
    statuses: dict[str, tuple[Session, Status]] = field(default_factory=dict)

    def is_alive(self, session: Session) -> bool | None:
        """None when that cannot be seen."""
        return True if session.id in self.alive else False if session.home in self.visible_homes else None
