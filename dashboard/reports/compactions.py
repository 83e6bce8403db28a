"""Compactions across sessions."""

from __future__ import annotations

from msgspec import Struct

from dashboard import units
from dashboard.index.queries import Index
from dashboard.model.items import Compaction, Item, WindowContents
from dashboard.model.scope import Scope
from dashboard.model.session import Session


class CompactionRow(Struct):
    item: Item[Compaction]
    session: Session


def in_words(contents: WindowContents | None) -> str:
    """What was kept or dropped. It is empty where the log does not say."""
    if contents is None:
        return ""
    counts = [(contents.prompts, "prompt", "prompts"), (contents.tool_calls, "call", "calls")]
    counts.append((contents.replies, "reply", "replies"))
    return ", ".join(units.plural(count, one, many) for count, one, many in counts if count) or "nothing"


async def fetch(index: Index, scope: Scope, *, brief: bool = False) -> list[CompactionRow]:
    """Newest first. `brief` cuts the summaries short."""
    items = await index.latest(Compaction, scope, brief=brief)
    sessions = await index.sessions_by_id({item.session_id for item in items})
    return [CompactionRow(item, sessions[item.session_id]) for item in items if item.session_id in sessions]
