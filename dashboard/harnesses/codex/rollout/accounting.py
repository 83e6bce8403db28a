"""The records that carry token counts, the size of the context window, and rate limits."""

from __future__ import annotations

from dashboard.harnesses.codex.rollout import tokens
from dashboard.harnesses.codex.rollout.state import ThreadState
from dashboard.sources.values import Json, integer, mapping, string


def token_count(thread: ThreadState, event: Json) -> None:
    log, counter = thread.log, thread.counter
    limits = mapping(event.get("rate_limits"))
    has_limits = limits.get("primary") or limits.get("secondary") or "primary_used_percent" in limits
    if has_limits and not log.inherited:
        _note_limits(thread, limits)
    info = mapping(event.get("info"))
    if not info:
        return
    context = log.session.context
    if (size := info.get("model_context_window")) != context.size:
        context.size = integer(size) or context.size
    total = tokens.usage(info.get("total_token_usage"))
    last = tokens.usage(info.get("last_token_usage"))
    if last.input:
        thread.window.measured(log, last.total)
    elif estimate := integer(mapping(info.get("last_token_usage")).get("total_tokens")):
        thread.window.estimated(log, estimate)
    if not counter.seen_totals and _count_began_elsewhere(thread):
        added = counter.start_from(total, last, is_own=thread.model_answered or total == last)
    else:
        added = counter.count(total, last)
    if added and not log.inherited:
        if added is last or added == last:
            thread.turns.add_tokens(log, last, last.input)
        else:
            # Some counts are missing. Of the requests that they cover, only the last has a known size.
            earlier = tokens.rise(last, added)
            thread.turns.add_tokens(log, earlier, 0)
            thread.turns.add_tokens(log, tokens.rise(earlier, added), last.input)


def _note_limits(thread: ThreadState, limits: Json) -> None:
    limit_id = string(limits.get("limit_id")) or tokens.MAIN_QUOTA
    logged = thread.unread_limits[limit_id] = tokens.LoggedLimits(limits, thread.log.at)
    levels = logged.levels()
    if levels != thread.limit_levels.get(limit_id):
        thread.limit_levels[limit_id] = levels
        thread.log.moved_limits += logged.parsed(limit_id)


def _count_began_elsewhere(thread: ThreadState) -> bool:
    session = thread.log.session
    return bool(thread.lineage.has_base or session.lineage.forked_from or session.lineage.parent_id)


def usage_record(thread: ThreadState, record: Json) -> None:
    log = thread.log
    # The versions that write these records also report each command.
    thread.calls.outcomes.reports_commands = True
    is_copy = log.inherited or record.get("thread_id") not in (None, log.session.id)
    used = thread.counter.record(record)
    if used and not is_copy:
        thread.turns.add_tokens(log, used, used.input)
        thread.window.measured(log, used.total)
