"""Totals: sessions, turns and tokens by day, project and model, and the tools that were called."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard import units
from dashboard.events import TOKEN_PARTS, TOOL_KINDS, Json
from dashboard.index.queries import Index, Scope


@dataclass(slots=True)
class Share:
    sessions: set[str] = field(default_factory=set)
    turns: int = 0
    tokens: int = 0


class Stats(NamedTuple):
    sessions: int
    turns: int
    prompts: int
    compacted: int
    tokens: dict[str, int]
    #: For "day" (in order), "project" and "model" (largest first).
    by: dict[str, dict[str, Share]]
    #: Each tool, its calls, and how many of them were inside scripts.
    tools: list[tuple[str, int, int]]

    @property
    def compacted_share(self) -> float:
        return self.compacted / self.sessions if self.sessions else 0

    @property
    def headline(self) -> str:
        counts = (
            units.plural(self.sessions, "session"),
            units.plural(self.turns, "turn"),
            units.plural(self.prompts, "prompt"),
        )
        return " · ".join(
            [*counts, f"{units.count(self.tokens['total'])} tokens", f"{self.compacted_share:.0%} compacted"]
        )

    def as_json(self) -> Json:
        totals = {key: getattr(self, key) for key in ("sessions", "turns", "prompts", "tokens", "compacted")}
        groups = {
            f"by_{what}": [
                {what: name, "sessions": len(share.sessions), "turns": share.turns, "tokens": share.tokens}
                for name, share in shares.items()
            ]
            for what, shares in self.by.items()
        }
        tools = [{"tool": name, "calls": calls, "in_scripts": nested} for name, calls, nested in self.tools]
        return {**totals, "compacted_share": round(self.compacted_share, 4), **groups, "tools": tools}


async def load(index: Index, scope: Scope) -> Stats:
    """Sub-agents and reviewers spend tokens too, so they count unless the scope leaves them out."""
    scope = scope._replace(limit=None)
    sessions = {session.id: session for session in await index.sessions(scope)}
    turns = [turn for turn in await index.latest("turn", scope, brief=True) if turn.session_id in sessions]
    spent = [(turn.session_id, turn.at, turn.name, 1, turn.data["tokens"]) for turn in turns]
    # A harness that logs no turns still has its sessions and tokens counted.
    spent += [(s.id, s.last_activity_at or 0, "", 0, s.total_tokens or 0) for s in sessions.values() if not s.turns]
    by: dict[str, dict[str, Share]] = {what: defaultdict(Share) for what in ("day", "project", "model")}
    for session_id, at, model, count, tokens in spent:
        session = sessions[session_id]
        names = (units.local(at, "%Y-%m-%d") or "unknown", session.project, model or session.model or "unknown")
        for shares, name in zip(by.values(), names, strict=True):
            share = shares[name]
            share.sessions.add(session_id)
            share.turns += count
            share.tokens += tokens
    by = {
        what: dict(sorted(shares.items(), key=lambda pair: (0 if what == "day" else -pair[1].tokens, pair[0])))
        for what, shares in by.items()
    }
    tokens = {
        "total": sum(row[4] for row in spent) if scope.since else sum(s.total_tokens or 0 for s in sessions.values())
    }
    if not scope.since:  # A turn records only its total.
        tokens |= {part: sum(s.tokens[n] for s in sessions.values() if s.tokens) for n, part in enumerate(TOKEN_PARTS)}
    prompts = await index.count("prompt", scope)
    compacted = sum(session.compactions > 0 for session in sessions.values())
    return Stats(len(sessions), len(turns), prompts, compacted, tokens, by, await index.tool_tally(TOOL_KINDS, scope))
