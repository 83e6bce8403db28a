"""What sessions made, and how long their logs will last."""

from __future__ import annotations

from dashboard.harnesses import registry
from dashboard.index import result_queries
from dashboard.index.queries import Index
from dashboard.model.items import Commit, PullRequest, is_a
from dashboard.model.keeping import Expiring, Results
from dashboard.settings import Settings

_DAY = 86_400


async def of_sessions(index: Index, settings: Settings, session_ids: list[str]) -> dict[str, Results]:
    found = {session_id: Results() for session_id in session_ids}
    for item in await result_queries.made_by(index, session_ids):
        if is_a(item, Commit):
            found[item.session_id].commits.append(item)
        elif is_a(item, PullRequest):
            found[item.session_id].pull_requests.append(item)
    days = {name: harness.days_kept(settings) for name, harness in registry.HARNESSES.items()}
    modified_at = await result_queries.modified_at(index, session_ids)
    for session in (await index.sessions_by_id(modified_at)).values():
        if session.transcript and not session.is_kept and (kept := days[session.harness].get(session.transcript.home)):
            found[session.id].expires_at = modified_at[session.id] + kept * _DAY
    return found


async def expiring(index: Index, settings: Settings, now: float) -> list[Expiring]:
    found = []
    for harness in registry.HARNESSES.values():
        if archive := harness.archive(settings):
            count = 0
            for home, days in harness.days_kept(settings).items():
                count += await result_queries.count_unchanged_since(index, home, now + (7 - days) * _DAY)
            found.append(Expiring(harness.title, count, archive.is_on()))
    return found
