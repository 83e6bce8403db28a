"""Totals of sessions, turns and tokens by day, project and model, and the tools that were called."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct, field, structs

from dashboard import units
from dashboard.index.queries import Index, ToolCount
from dashboard.model.items import Prompt
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import Tokens


class Share(Struct):
    """The part of the totals that belongs to one day, project or model."""

    sessions: set[str] = field(default_factory=set)
    turns: int = 0
    tokens: int = 0


class Stats(NamedTuple):
    sessions: int
    turns: int
    prompts: int
    #: How many of the sessions were compacted.
    compacted: int
    tokens: Tokens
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
            f"{units.count(self.tokens.total)} tokens",
            f"{self.compacted_share:.0%} compacted",
        ]
        return " · ".join(parts)


class _Tally:
    def __init__(self) -> None:
        self.tokens = Tokens()
        self.by_day: dict[str, Share] = defaultdict(Share)
        self.by_project: dict[str, Share] = defaultdict(Share)
        self.by_model: dict[str, Share] = defaultdict(Share)

    def add(self, session: Session, at: float, model: str, *, turns: int = 0, tokens: Tokens | None = None) -> None:
        day = units.local(at, "%Y-%m-%d") or "unknown"
        model = model or session.model or "unknown"
        for share in (self.by_day[day], self.by_project[session.project], self.by_model[model]):
            share.sessions.add(session.id)
            share.turns += turns
            share.tokens += tokens.total if tokens else 0
        if tokens:
            self.tokens += tokens


async def load(index: Index, scope: Scope) -> Stats:
    """Sub-agents and reviewers spend tokens too, so they count unless the scope leaves them out."""
    scope = structs.replace(scope, limit=None)
    sessions = {session.id: session for session in await index.sessions(scope)}
    # A turn that began before the period may have responses inside it.
    turns = await index.turns(sessions, scope.since)
    tally = _Tally()
    for turn in turns:
        session = sessions[turn.session_id]
        if turn.at >= scope.since:
            tally.add(session, turn.at, turn.name, turns=1)
        for usage in turn.detail.usage:
            if usage.at >= scope.since:
                tally.add(session, usage.at, usage.model or turn.name, tokens=usage.tokens)
    for session in sessions.values():
        if not session.counts.turns:  # A harness that logs no turns still has its sessions and tokens counted.
            tally.add(session, session.last_activity_at or 0, "", tokens=session.tokens)
    # A session's own total also has the tokens that it spent outside any turn, but it cannot be split by time.
    whole = sum((session.tokens for session in sessions.values() if session.tokens), Tokens())
    return Stats(
        sessions=len(sessions),
        turns=sum(share.turns for share in tally.by_day.values()),
        prompts=await index.count(Prompt, scope),
        compacted=sum(session.counts.compactions > 0 for session in sessions.values()),
        tokens=tally.tokens if scope.since else whole,
        by_day=dict(sorted(tally.by_day.items())),
        by_project=_largest_first(tally.by_project),
        by_model=_largest_first(tally.by_model),
        tools=await index.tool_counts(scope),
    )


def _largest_first(shares: dict[str, Share]) -> dict[str, Share]:
    return {name: shares[name] for name in sorted(shares, key=lambda name: (-shares[name].tokens, name))}
