"""What has happened in each session since the user last saw it."""

from __future__ import annotations

from collections import defaultdict

from dashboard import text, units
from dashboard.index import news_queries
from dashboard.index.queries import Index
from dashboard.model.items import AnyItem, Compaction, Escalation, Hook, Turn, is_a
from dashboard.model.news import Marks, News
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_health, hook_repeats, hook_runs
from dashboard.reports.hooks.hook_runs import HookRun


async def fetch(
    index: Index, marks: Marks, scope: Scope, loop_failures: float, *, with_replies: bool = False
) -> list[News]:
    """Newest first. Without replies, the text of a finished turn says only that it finished."""
    items = await news_queries.news(index, marks, scope)
    sessions = await index.sessions_by_id({item.session_id for item in items}) if items else {}
    failures = sorted((item for item in items if is_a(item, Hook)), key=lambda item: -item.at)
    repeats = hook_repeats.find(failures, {each.id: each.lineage.parent_id for each in sessions.values()})
    items = [item for item in items if item.session_id in sessions and item.id not in repeats]
    rows = [_news(item, sessions[item.session_id]) for item in items]
    rows = _with_repeats_folded(await _with_stops_told_once(index, rows, loop_failures), loop_failures)
    if with_replies:
        replies = await news_queries.last_replies(index, [row.item.id for row in rows if row.kind == "finished"])
        for row in rows:
            row.text = replies.get(row.item.id, row.text)
    return rows


async def _with_stops_told_once(index: Index, rows: list[News], loop_failures: float) -> list[News]:
    """A turn that is in a loop, or that ended over a failing Stop hook, is one row. A block is otherwise no news."""
    earliest = {row.session.id: row.item.at for row in rows if _is_about_stop(row.item)}
    told: dict[int, News] = {}
    replaced: set[int] = set()
    for session_id, since in earliest.items():
        runs = await hook_runs.as_listed(index, await news_queries.stop_runs(index, session_id, since))
        for warning in hook_health.warnings([run for run in runs if run.item.outcome], loop_failures):
            run = warning.run
            if run is None or run.turn is None or (warning.kind == "loop" and not warning.active):
                continue
            replaced.update(other.item.id for other in runs if other.turn and other.turn.id == run.turn.id)
            if earlier := told.get(run.turn.id):
                earlier.text += "" if run.name in earlier.text else f"; {warning.message}"
            else:
                told[run.turn.id] = News(
                    "hook_failed", warning.at, f"{warning.message}: {run.headline}", run.item, run.session
                )
    unseen = {row.item.id for row in rows}
    kept = [
        row for row in rows if row.item.id not in replaced and row.item.id not in told and row.item.outcome != "blocked"
    ]
    kept += [row for turn_id, row in told.items() if turn_id in unseen or row.item.id in unseen]
    return sorted(kept, key=lambda row: -row.at)


def _is_about_stop(item: AnyItem) -> bool:
    return (is_a(item, Hook) and item.detail.event == "Stop") or (is_a(item, Turn) and item.detail.overrode_hook)


def _with_repeats_folded(rows: list[News], loop_failures: float) -> list[News]:
    """A hook that keeps failing in one session is one row, with a count."""
    alike = defaultdict(list)
    for row in rows:
        if is_a(row.item, Hook) and row.item.detail.event != "Stop":
            alike[row.session.id, row.item.name, row.item.detail.event, row.item.detail.plugin].append(row)
    folded = [own for own in alike.values() if len(own) >= loop_failures]
    for own in folded:
        own[0].text = own[0].text.replace(":", f" ×{len(own)}:", 1)
    dropped = {row.item.id for own in folded for row in own[1:]}
    return [row for row in rows if row.item.id not in dropped]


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
