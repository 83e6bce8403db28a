"""Everything that the board shows at one moment."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard.model.changes import BoardChanges
from dashboard.model.cost import BoardCosts, Cost
from dashboard.model.hcom import Identity, identify, label
from dashboard.model.hosts import HostState, Name
from dashboard.model.indexing import Progress
from dashboard.model.items import AnyItem
from dashboard.model.news import News
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState
from dashboard.model.tokens import RateLimit
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_runs import HookRun


class Activity(Struct, frozen=True):
    item: AnyItem
    #: None for one of hcom's messages.
    session: Session | None
    #: The ids of the sessions that it concerns.
    session_ids: frozenset[Name]


class Snapshot(Struct, frozen=True):
    """Its lists of rows are newest first."""

    live: LiveState
    agents: list[Agent] = field(default_factory=list)
    #: The latest sessions, if no agent is running.
    latest: list[Agent] = field(default_factory=list)
    hooks: list[HookRun] = field(default_factory=list)
    failing: list[HookRun] = field(default_factory=list)
    warnings: list[HookWarning] = field(default_factory=list)
    escalations: list[EscalationRow] = field(default_factory=list)
    compactions: list[CompactionRow] = field(default_factory=list)
    activity: list[Activity] = field(default_factory=list)
    #: The latest of what the user has not seen.
    unseen: list[News] = field(default_factory=list)
    changes: BoardChanges = field(default_factory=lambda: BoardChanges({}, {}))
    identities: dict[Name, Identity] = field(default_factory=dict)
    limits: list[RateLimit] = field(default_factory=list)
    #: None until they have been worked out, and if they were not asked for.
    costs: BoardCosts | None = None
    progress: Progress | None = None
    #: Whether the folders have been looked through once, so that an empty board means that there are no logs.
    complete: bool = False
    #: It goes up whenever the index may have changed.
    revision: int = 0
    #: Why there is nothing to show, if the index cannot be used.
    problem: str | None = None
    hosts: list[HostState] = field(default_factory=list)

    @property
    def now(self) -> float:
        return self.live.now

    @property
    def live_warnings(self) -> list[HookWarning]:
        """The warnings that still hold, about an agent on the board or about the configured hooks."""
        on_board = {member.session.id for agent in self.agents for member in agent.family()}
        active = [warning for warning in self.warnings if warning.active]
        return [warning for warning in active if warning.session is None or warning.session.id in on_board]

    def cost(self, session: Session) -> Cost | None:
        return self.costs.by_session.get(session.id) if self.costs else None

    def identity(self, session: Session) -> Identity | None:
        return identify(session, self.identities)

    def label(self, session: Session) -> str:
        return label(session, self.identity(session))
