"""The records that carry token counts, the size of the context window, and rate limits."""

from __future__ import annotations

from dashboard.harnesses.codex.rollout import tokens
from dashboard.harnesses.codex.rollout.records import ResponseUsage, TokenCount
from dashboard.harnesses.codex.rollout.state import ThreadState
from dashboard.harnesses.codex.rollout.tokens import LoggedLimits


def token_count(thread: ThreadState, event: TokenCount) -> None:
    log, counter, info, limits = thread.log, thread.counter, event.info, event.rate_limits
    if limits and (limits.primary or limits.secondary or limits.primary_used_percent is not None) and not log.inherited:
        _note_limits(thread, limits)
    if info is None:
        return
    context = log.session.context
    if info.model_context_window != context.size:
        context.size = info.model_context_window or context.size
    last = info.last_token_usage.tokens()
    if last.input:
        thread.window.measured(log, last.total)
    elif estimate := info.last_token_usage.total_tokens:
        thread.window.estimated(log, estimate)
    if not counter.seen_totals and _count_began_elsewhere(thread):
        added = counter.start_from(info.total_token_usage, last, has_answered=thread.model_answered)
    else:
        added = counter.count(info.total_token_usage, last)
    if added and not log.inherited:
        if added is last or added == last:
            thread.turns.add_tokens(log, last, last.input)
        else:
            # Some counts are missing. Of the requests that they cover, only the last has a known size.
            earlier = tokens.rise(last, added)
            thread.turns.add_tokens(log, earlier, 0)
            thread.turns.add_tokens(log, tokens.rise(earlier, added), last.input)


def _note_limits(thread: ThreadState, limits: LoggedLimits) -> None:
    limit_id = limits.limit_id or tokens.MAIN_QUOTA
    thread.unread_limits[limit_id] = limits, thread.log.at
    primary, secondary = limits.windows()
    levels = [int(primary.used_percent or 0), int(secondary.used_percent or 0)]
    if levels != thread.limit_levels.get(limit_id):
        thread.limit_levels[limit_id] = levels
        thread.log.moved_limits += limits.parsed(thread.log.at)


def _count_began_elsewhere(thread: ThreadState) -> bool:
    session = thread.log.session
    return bool(thread.lineage.has_base or session.lineage.forked_from or session.lineage.parent_id)


def usage_record(thread: ThreadState, logged: ResponseUsage) -> None:
    log = thread.log
    # The versions that write these records also report each command.
    thread.calls.outcomes.reports_commands = True
    is_copy = log.inherited or logged.thread_id not in (None, log.session.id)
    used = thread.counter.record(logged.response_id, logged.usage)
    if used and not is_copy:
        thread.turns.add_tokens(log, used, used.input)
        thread.window.measured(log, used.total)
