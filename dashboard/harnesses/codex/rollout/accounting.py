"""The records that carry token counts, context size and rate limits."""

from __future__ import annotations

from dashboard.events import Json
from dashboard.harnesses.codex.rollout import tokens
from dashboard.harnesses.codex.rollout.state import Thread
from dashboard.sources.values import integer, mapping


def token_count(thread: Thread, event: Json) -> None:
    log, session = thread.log, thread.log.session
    limits, info = mapping(event.get("rate_limits")), mapping(event.get("info"))
    if (limits.get("primary") or limits.get("secondary") or "primary_used_percent" in limits) and not log.inherited:
        thread.ledger.limits, session.limits_at = limits, log.at
    if not info:
        return
    if (window := info.get("model_context_window")) != session.context_window:
        session.context_window = integer(window) or session.context_window
    total, last = tokens.usage(info.get("total_token_usage")), tokens.usage(info.get("last_token_usage"))
    if last[0]:
        thread.window.measured(log, tokens.spent(last), estimate=False)
    elif size := integer(mapping(info.get("last_token_usage")).get("total_tokens")):
        thread.window.measured(log, size, estimate=True)
    continues = bool(session.base_id or session.forked_from or session.parent_id)
    added = thread.ledger.count(total, last, continues=continues, model_answered=thread.model_answered or total == last)
    if added and not log.inherited:
        thread.turns.bill(log, added)


def usage_record(thread: Thread, record: Json) -> None:
    log = thread.log
    thread.calls.endings.reports_commands = True
    copied = log.inherited or record.get("thread_id") not in (None, log.session.id)
    if (used := thread.ledger.record(record)) and not copied:
        thread.turns.bill(log, used)
        thread.window.measured(log, tokens.spent(used), estimate=False)
