"""The part of the board that comes from the index, and so changes only when a log does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from dashboard.index.queries import Index
from dashboard.live.snapshot import Activity
from dashboard.model.items import Command, Item, Message, Patch, Prompt, Question, Reply, Subagent
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import RateLimit
from dashboard.reports import compactions, escalations
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.costs import limits
from dashboard.reports.escalations import EscalationRecords
from dashboard.reports.hooks import hook_runs
from dashboard.reports.hooks.hook_runs import HookRecords
from dashboard.sources.hcom import Hcom

_HOOK_RUNS, _ESCALATIONS, _COMPACTIONS, _ACTIVITIES, _SESSIONS = 300, 80, 40, 80, 30
_ACTIVITY_KINDS = (Prompt, Reply, Command, Patch, Question, Subagent)


class IndexedFeeds(Struct):
    hooks: HookRecords
    #: What the hook runs depend on, apart from their sessions.
    hooks_basis: object
    escalations: EscalationRecords
    compactions: list[CompactionRow]
    activity: list[Activity]
    latest_sessions: list[Session]
    limits: list[RateLimit]

    @classmethod
    async def fetch(
        cls, index: Index, watched: Collection[str], store: Path, before: IndexedFeeds | None
    ) -> IndexedFeeds:
        # The hook runs cost as much to fetch as all the rest, and most records leave them as they were.
        basis, kept = (await index.hooks_stamp(), frozenset(watched)), None
        if before and before.hooks_basis == basis:
            kept = await hook_runs.with_current_sessions(index, before.hooks)
        return cls(
            hooks=kept or await hook_runs.fetch(index, Scope(limit=_HOOK_RUNS), watched),
            hooks_basis=basis,
            escalations=await escalations.fetch(index, Scope(limit=_ESCALATIONS), store),
            compactions=await compactions.fetch(index, Scope(limit=_COMPACTIONS), brief=True),
            activity=await fetch_activity(index, Scope(limit=_ACTIVITIES)),
            latest_sessions=await index.sessions(Scope(only_main=True, limit=_SESSIONS)),
            limits=await limits.fetch(index, Scope()),
        )

    def activity_with_messages(self, hcom: Hcom) -> list[Activity]:
        """The activity and hcom's messages together, newest first."""
        if not hcom.messages:
            return self.activity
        session_ids = defaultdict(set)
        for session_id, identity in hcom.identities.items():
            session_ids[identity.name].add(session_id)
        rows = list(self.activity)
        for message in hcom.messages:
            # The id is negative, so that it is no indexed item's.
            item = Item(-message.id, "", message.at, 0, Message(message.id, message.recipients), message.text)
            item.name = message.sender
            concerned = [each for name in (message.sender, *message.recipients) for each in session_ids[name]]
            rows.append(Activity(item, None, frozenset(concerned)))
        return sorted(rows, key=lambda row: -row.item.at)[: 2 * _ACTIVITIES]


async def fetch_activity(index: Index, scope: Scope) -> list[Activity]:
    items = await index.latest_of_kinds(_ACTIVITY_KINDS, scope)
    sessions = await index.sessions_by_id({item.session_id for item in items})
    rows = []
    for item in items:
        session = sessions.get(item.session_id)
        if session is None or session.lineage.role == "reviewer":
            continue
        is_in_transcript_too = session.transcript and isinstance(item.detail, Patch) and item.detail.from_han
        if not is_in_transcript_too:
            rows.append(Activity(item, session, frozenset([session.id])))
    return rows
