"""Everything that the board shows at one moment."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard.events import Item, Kind, Session
from dashboard.index.backlog import Progress
from dashboard.index.queries import Index, Scope
from dashboard.live.agents import Agent
from dashboard.reports import compactions, escalations, hooks
from dashboard.reports.compactions import Compaction
from dashboard.reports.escalations import Escalation
from dashboard.reports.hook_health import HookWarning
from dashboard.reports.hooks import HookRun
from dashboard.reports.moment import Moment
from dashboard.sources.hcom import Hcom, Identity, identify

HOOK_ROWS = 300
_ROWS = 80
_LATEST_SESSIONS = 30
_ACTIVITY: tuple[Kind, ...] = ("prompt", "reply", "command", "patch", "question", "subagent")


class Activity(NamedTuple):
    item: Item
    #: None for an hcom message whose sender has no thread here.
    session: Session | None
    #: The threads that it concerns.
    threads: frozenset[str]


@dataclass
class Logged:
    """The part that comes from the index, and changes only when a log does."""

    hooks: hooks.Records
    escalations: escalations.Records
    compactions: list[Compaction]
    activity: list[Activity]
    latest: list[Session]
    limits: Session | None

    @classmethod
    async def fetch(cls, index: Index) -> Logged:
        items = await index.latest_of_kinds(_ACTIVITY, _ROWS)
        sessions = await index.sessions_by_id({item.session_id for item in items})
        # Han logs an edit that the rollout has too.
        activity = [
            Activity(item, session, frozenset([session.id]))
            for item in items
            if (session := sessions.get(item.session_id))
            and session.role != "reviewer"
            and not (session.home and item.data.get("source") == "han")
        ]
        return cls(
            await hooks.fetch(index, Scope(limit=HOOK_ROWS)),
            await escalations.fetch(index, Scope(limit=_ROWS)),
            await compactions.fetch(index, Scope(limit=_ROWS // 2), brief=True),
            activity,
            await index.sessions(Scope(only_main=True, limit=_LATEST_SESSIONS)),
            await index.latest_limits(),
        )

    def with_messages(self, hcom: Hcom) -> list[Activity]:
        threads: dict[str, set[str]] = {}
        for thread, identity in hcom.identities.items():
            threads.setdefault(identity.name, set()).add(thread)
        said = [
            Activity(
                Item(
                    -message.id,
                    "",
                    "message",
                    message.at,
                    0,
                    message.text,
                    message.sender,
                    data={"to": message.recipients},
                ),
                None,
                frozenset(thread for name in (message.sender, *message.recipients) for thread in threads.get(name, ())),
            )
            for message in hcom.messages
        ]
        return sorted(self.activity + said, key=lambda row: -row.item.at)[: 2 * _ROWS] if said else self.activity


@dataclass(frozen=True)
class Snapshot:
    moment: Moment
    agents: list[Agent] = field(default_factory=list)
    #: The latest sessions, for when nothing is running.
    latest: list[Agent] = field(default_factory=list)
    hooks: list[HookRun] = field(default_factory=list)
    failing: list[HookRun] = field(default_factory=list)
    warnings: list[HookWarning] = field(default_factory=list)
    escalations: list[Escalation] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    activity: list[Activity] = field(default_factory=list)
    identities: dict[str, Identity] = field(default_factory=dict)
    #: The session with the latest rate limits.
    limits: Session | None = None
    progress: Progress | None = None
    #: Whether the folders have been looked through once, so that emptiness means something.
    complete: bool = False
    #: Goes up whenever the index may have changed.
    revision: int = 0
    notice: str | None = None
    problem: str | None = None

    @property
    def now(self) -> float:
        return self.moment.now

    @property
    def live_warnings(self) -> list[HookWarning]:
        """Those that still hold, about an agent on the board or about the set-up."""
        on_board = {member.session.id for agent in self.agents for member in agent.family()}
        return [w for w in self.warnings if w.active and (w.session is None or w.session.id in on_board)]

    def identity(self, session: Session) -> Identity | None:
        return identify(session, self.identities)

    def label(self, session: Session) -> str:
        """What a session is called in a row: its hcom name, or its project."""
        identity = self.identity(session)
        return identity.display if identity else session.project
