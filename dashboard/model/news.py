"""What has happened that the user may not have seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

from msgspec import Struct

from dashboard.model.hosts import Time
from dashboard.model.items import AnyItem
from dashboard.model.session import Session
from dashboard.model.status import Agent

#: A snapshot holds at most this much news, so the header counts up to one less.
MOST_NEWS = 100
NewsKind = Literal["finished", "error", "hook_failed", "escalation", "compaction"]


class Marks(NamedTuple):
    """The user has seen all that happened up to these times."""

    every_session: float
    by_session: dict[str, float]
    #: What was seen although it is dated later: each a session's id, a space, and the time in whole milliseconds.
    ahead: tuple[str, ...] = ()
    #: When each hook's failures, or each warning about the configuration, were dismissed.
    dismissed: Mapping[str, float] = MappingProxyType({})


class News(Struct):
    kind: NewsKind
    at: Time
    text: str
    item: AnyItem
    session: Session

    @property
    def agent_id(self) -> str:
        """The session whose row shows it. A sub-agent's news is its parent's."""
        return self.session.lineage.parent_id or self.session.id


def count_for(agent: Agent, news: Sequence[News]) -> int:
    """How much of it is about an agent or its sub-agents."""
    family = {member.session.id for member in agent.family()}
    return len([each for each in news if each.session.id in family or each.agent_id in family])
