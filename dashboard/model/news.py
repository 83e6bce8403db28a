"""What has happened that the user may not have seen."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct

from dashboard.model.items import AnyItem
from dashboard.model.session import Session

NewsKind = Literal["finished", "error", "hook_failed", "escalation", "compaction"]


class Marks(NamedTuple):
    """The user has seen all that happened up to these times."""

    every_session: float
    by_session: dict[str, float]


class News(Struct):
    kind: NewsKind
    at: float
    text: str
    item: AnyItem
    session: Session

    @property
    def agent_id(self) -> str:
        """The session whose row shows it. A sub-agent's news is its parent's."""
        return self.session.lineage.parent_id or self.session.id
