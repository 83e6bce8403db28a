"""One session from the summaries of its files: rollouts, of which a rewind makes several, and hook records."""

from __future__ import annotations

from dataclasses import replace

from dashboard import text
from dashboard.events import Session

_INHERITED = ("model", "branch", "context_tokens", "context_window", "hcom_name", "parent_id", "cwd")


def merge(parts: list[Session], given_title: str | None) -> Session:
    rollouts = sorted((part for part in parts if part.home), key=lambda part: (part.started_at or 0, part.base_offset))
    ordered = rollouts or parts
    first, whole = ordered[0], replace(ordered[-1])
    for earlier in reversed(ordered[:-1]):
        for name in _INHERITED:
            if getattr(whole, name) is None:
                setattr(whole, name, getattr(earlier, name))
        if not whole.limits:
            whole.limits, whole.limits_at = earlier.limits, earlier.limits_at
        if whole.last_turn is None and earlier.last_turn:  # Rewound, and not prompted again yet.
            whole.last_turn, whole.turn_ended_at, whole.turn_marked = "interrupted", whole.started_at, True
    prompted = next((part.title for part in ordered if part.title), None)
    whole.title = text.clip(given_title, 200) if given_title else prompted or whole.nickname
    whole.forked_from, whole.started_at = first.forked_from, first.started_at
    whole.last_activity_at = max(part.last_activity_at or 0 for part in parts) or None
    whole.unsandboxed = any(part.unsandboxed for part in parts)
    for name in ("prompts", "turns", "errors", "escalations", "compactions"):
        setattr(whole, name, sum(getattr(part, name) for part in parts))
    # A block in the rollout is mostly one that the hook records hold too.
    traced = sum(part.failed_hooks for part in rollouts)
    whole.failed_hooks = max(traced, sum(part.failed_hooks for part in parts) - traced)
    billed = [part.tokens for part in ordered if part.tokens]
    whole.tokens = [sum(column) for column in zip(*billed, strict=True)] or None
    return whole
