"""What has happened in each session since the user last saw it."""

from __future__ import annotations

from dashboard import text, units
from dashboard.index import news_queries
from dashboard.index.queries import Index
from dashboard.model.items import AnyItem, Compaction, Escalation, Hook, Turn, is_a
from dashboard.model.news import Marks, News
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports import hook_repeats
from dashboard.reports.hooks import HookRun


async def fetch(index: Index, marks: Marks, scope: Scope, *, with_replies: bool = False) -> list[News]:
    """Newest first. Without replies, the text of a finished turn says only that it finished."""
    items = await news_queries.news(index, marks, scope)
    sessions = await index.sessions_by_id({item.session_id for item in items}) if items else {}
    failures = sorted((item for item in items if is_a(item, Hook)), key=lambda item: -item.at)
    repeats = hook_repeats.find(failures, {each.id: each.lineage.parent_id for each in sessions.values()})
    items = [item for item in items if item.session_id in sessions and item.id not in repeats]
    rows = [_news(item, sessions[item.session_id]) for item in items]
    if with_replies:
        replies = await news_queries.last_replies(index, [row.item.id for row in rows if row.kind == "finished"])
        for row in rows:
            row.text = replies.get(row.item.id, row.text)
    return rows


def _news(item: AnyItem, session: Session) -> News:
    if is_a(item, Hook):
        run = HookRun(item, session, None, "killed" if item.outcome == "killed" else "failed")
        return News("hook_failed", item.ended_at, f"{run.name}: {run.headline}", item, session)
    match item.detail:
        case Turn() if item.outcome == "error":
            return News("error", item.ended_at, item.text or "the turn failed", item, session)
        case Escalation():
            return News("escalation", item.at, text.clip(item.text, 400), item, session)
        case Compaction(tokens_before=before, tokens_after=after):
            sizes = f"{units.count(before) or '?'} → {units.count(after) or '?'} tokens"
            return News("compaction", item.at, sizes, item, session)
    return News("finished", item.ended_at, "turn finished", item, session)
