"""Totals of sessions, turns, tokens and cost by day, project and model, and the tools that were called."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, field, structs

from dashboard import units
from dashboard.index import usage_queries
from dashboard.index.queries import Index, ToolCount
from dashboard.model.cost import Cost
from dashboard.model.items import Prompt
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import Tokens
from dashboard.reports import cost
from dashboard.reports.prices import PriceList

#: Only this many sessions are in memory at a time.
_SESSIONS_AT_ONCE = 200
_UNKNOWN = "unknown"


class Share(Struct):
    """The part of the totals that belongs to one day, project or model."""

    sessions: int = 0
    turns: int = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)


class Stats(Struct, frozen=True):
    sessions: int
    turns: int
    prompts: int
    #: How many of the sessions were compacted.
    compacted: int
    tokens: Tokens
    cost: Cost
    #: The days are in order. The projects and the models have the largest first.
    by_day: dict[str, Share]
    by_project: dict[str, Share]
    by_model: dict[str, Share]
    tools: list[ToolCount]

    @property
    def compacted_share(self) -> float:
        return self.compacted / self.sessions if self.sessions else 0

    @property
    def headline(self) -> str:
        parts = [
            units.plural(self.sessions, "session"),
            units.plural(self.turns, "turn"),
            units.plural(self.prompts, "prompt"),
            f"{self.tokens.bound}{units.count(self.tokens.total)} tokens",
            f"{self.compacted_share:.0%} compacted",
        ]
        return " · ".join(parts)

    @property
    def cost_notes(self) -> list[str]:
        """The cost in words, and which models it leaves out."""
        notes = [f"Cost: {self.cost.in_words}."] if self.cost.in_words else []
        unpriced = [name for name, share in self.by_model.items() if share.cost.unpriced_tokens and name != _UNKNOWN]
        if unpriced:
            notes.append(f"No price is known for {', '.join(unpriced)}. The settings can give one, under [prices].")
        return notes


class _Shares:
    def __init__(self) -> None:
        self.by_name: dict[str, Share] = defaultdict(Share)
        #: The names under which each of the sessions in hand has been counted.
        self.counted: set[tuple[str, str]] = set()

    def of(self, name: str, session: Session) -> Share:
        share = self.by_name[name]
        if (name, session.id) not in self.counted:
            self.counted.add((name, session.id))
            share.sessions += 1
        return share


class _Tally:
    def __init__(self, index: Index, prices: PriceList, scope: Scope) -> None:
        self._index, self._prices, self._scope = index, prices, scope
        self.sessions = self.compacted = 0
        self.tokens = Tokens()
        self.days, self.projects, self.models = _Shares(), _Shares(), _Shares()

    def _shares(self, session: Session, at: float, model: str | None) -> list[Share]:
        return [
            self.days.of(units.local(at, "%Y-%m-%d") or _UNKNOWN, session),
            self.projects.of(session.project, session),
            self.models.of(model or _UNKNOWN, session),
        ]

    async def add(self, session_ids: list[str]) -> None:
        index, since, until = self._index, self._scope.since, self._scope.until
        sessions = await index.sessions_by_id(session_ids)
        for session_id, at, model in await usage_queries.turn_starts(index, sessions, since, until):
            session = sessions[session_id]
            for share in self._shares(session, at, model or session.model):
                share.turns += 1
        async for session_id, responses in usage_queries.of_sessions(index, sessions):
            wanted = [response for response in responses if since <= response.at < until]
            for charge in await cost.charges(wanted, self._prices):
                self.tokens += charge.tokens
                for share in self._shares(sessions[session_id], charge.at, charge.model):
                    share.tokens += charge.tokens.total
                    share.cost += charge.cost
        for session in sessions.values():
            # A harness that logs no turns still has its sessions counted.
            if not session.counts.turns and (session.last_activity_at or 0) < until:
                self._shares(session, session.last_activity_at or 0, session.model)
        in_period = {session_id for _, session_id in self.days.counted}
        self.sessions += len(in_period)
        self.compacted += sum(sessions[session_id].counts.compactions > 0 for session_id in in_period)
        for shares in (self.days, self.projects, self.models):
            shares.counted.clear()


async def load(index: Index, prices: PriceList, scope: Scope) -> Stats:
    """Sub-agents and reviewers spend tokens too, so they count unless the scope leaves them out."""
    scope = structs.replace(scope, limit=None)
    session_ids = await usage_queries.session_ids(index, scope)
    tally = _Tally(index, prices, scope)
    for start in range(0, len(session_ids), _SESSIONS_AT_ONCE):
        await tally.add(session_ids[start : start + _SESSIONS_AT_ONCE])
    by_day = dict(sorted(tally.days.by_name.items()))
    return Stats(
        sessions=tally.sessions,
        turns=sum(share.turns for share in by_day.values()),
        prompts=await index.count(Prompt, scope),
        compacted=tally.compacted,
        tokens=tally.tokens,
        cost=sum((share.cost for share in by_day.values()), Cost()),
        by_day=by_day,
        by_project=_largest_first(tally.projects.by_name),
        by_model=_largest_first(tally.models.by_name),
        tools=await index.tool_counts(scope),
    )


def combined(parts: Sequence[Stats]) -> Stats:
    """The totals of several machines."""
    calls, in_scripts = Counter[str](), Counter[str]()
    for row in (row for part in parts for row in part.tools):
        calls[row.tool] += row.calls
        in_scripts[row.tool] += row.in_scripts
    return Stats(
        sessions=sum(part.sessions for part in parts),
        turns=sum(part.turns for part in parts),
        prompts=sum(part.prompts for part in parts),
        compacted=sum(part.compacted for part in parts),
        tokens=Tokens.sum(part.tokens for part in parts),
        cost=sum((part.cost for part in parts), Cost()),
        by_day=dict(sorted(_added(part.by_day for part in parts).items())),
        by_project=_largest_first(_added(part.by_project for part in parts)),
        by_model=_largest_first(_added(part.by_model for part in parts)),
        tools=[ToolCount(tool, count, in_scripts[tool]) for tool, count in calls.most_common()],
    )


def _added(parts: Iterable[dict[str, Share]]) -> dict[str, Share]:
    totals: dict[str, Share] = defaultdict(Share)
    for name, share in (pair for part in parts for pair in part.items()):
        total = totals[name]
        total.sessions += share.sessions
        total.turns += share.turns
        total.tokens += share.tokens
        total.cost += share.cost
    return totals


def _largest_first(shares: dict[str, Share]) -> dict[str, Share]:
    return {name: shares[name] for name in sorted(shares, key=lambda name: (-shares[name].tokens, name))}
