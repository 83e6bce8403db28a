"""Compactions across sessions."""

from __future__ import annotations

from dataclasses import dataclass

from dashboard import units
from dashboard.events import Item, Json, Session
from dashboard.index.queries import Index, Scope


@dataclass(slots=True)
class Compaction:
    item: Item
    session: Session

    def as_json(self) -> Json:
        data = self.item.data
        return {
            "session_id": self.session.id,
            "at": units.iso(self.item.at),
            **{key: data.get(key) for key in ("trigger", "tokens_before", "tokens_after")},
            "summary": self.item.text or None,
            **{key: data.get(key) for key in ("kept", "dropped", "encrypted", "window")},
            "duration_ms": self.item.duration_ms,
        }


def tally(counts: dict[str, int] | None) -> str:
    """What was kept or dropped, in words. Empty where the log does not say."""
    if not counts:
        return ""
    nouns = {"prompts": ("prompt", "prompts"), "tool_calls": ("call", "calls"), "replies": ("reply", "replies")}
    return ", ".join(units.plural(counts[group], *noun) for group, noun in nouns.items() if counts[group]) or "nothing"


async def fetch(index: Index, scope: Scope, *, brief: bool = False) -> list[Compaction]:
    """Newest first."""
    items = await index.latest("compaction", scope, brief=brief)
    sessions = await index.sessions_by_id({item.session_id for item in items})
    return [Compaction(item, sessions[item.session_id]) for item in items if item.session_id in sessions]
