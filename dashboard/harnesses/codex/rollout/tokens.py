"""Counts each response of the model once. Codex logs usage both as a running total and as one record a response."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec import Struct

from dashboard.model.tokens import RateLimit, Tokens
from dashboard.sources.values import Amount, Count

_REMEMBERED_RESPONSES = 16
#: A resumed thread can go on from any earlier total, so many more of these are kept.
_REMEMBERED_TOTALS = 4096
MAIN_QUOTA = "codex"


class LoggedUsage(Struct, frozen=True, gc=False):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count = 0
    #: Where the others are 0, it is an estimate of the context's size.
    total_tokens: Count = 0

    def tokens(self) -> Tokens:
        return Tokens(
            self.input_tokens,
            self.cached_input_tokens,
            self.cache_write_input_tokens,
            self.output_tokens,
            self.reasoning_output_tokens,
        )


def rise(before: Tokens, after: Tokens) -> Tokens:
    return Tokens(
        max(0, after.input - before.input),
        max(0, after.cached_input - before.cached_input),
        max(0, after.cache_write - before.cache_write),
        max(0, after.output - before.output),
        max(0, after.reasoning_output - before.reasoning_output),
    )


@dataclass(slots=True)
class TokenCounter:
    """The running total can repeat, restart or fall back, and two processes that share a thread each log their own."""

    highest: LoggedUsage = field(default_factory=LoggedUsage)
    highest_total: int = 0
    seen_totals: list[int] = field(default_factory=list)
    recent_responses: list[str] = field(default_factory=list)
    #: The tokens that were counted from usage records, and that the running total has not reached yet.
    ahead: int = 0

    def record(self, response: str, logged: LoggedUsage) -> Tokens | None:
        """The usage in a `token_usage_record`, unless that response has been counted."""
        if response:
            if response in self.recent_responses:
                return None
            self.recent_responses.append(response)
            del self.recent_responses[:-_REMEMBERED_RESPONSES]
        self.ahead += logged.input_tokens + logged.output_tokens
        return logged.tokens()

    def start_from(self, total: LoggedUsage, last: Tokens, *, has_answered: bool) -> Tokens | None:
        """The first `token_count` of a file that goes on from another's total. Only its last response can be new."""
        now = total.tokens()
        if not now.total:
            return None
        self.highest, self.highest_total = total, now.total
        self.seen_totals.append(now.total)
        return self._unless_recorded(last, last.total) if has_answered or now == last else None

    def count(self, total: LoggedUsage, last: Tokens) -> Tokens | None:
        """What a `token_count` adds."""
        now, highest, seen = total.input_tokens + total.output_tokens, self.highest_total, self.seen_totals
        # Nearly every total is a new highest that follows the old one, so the list is seldom searched.
        if not now or (now <= highest and now in reversed(seen)):
            return None
        size = last.total
        before = now - size
        added = None
        if before in (0, highest) or before in reversed(seen):
            added = last
        elif now > highest:
            added = rise(self.highest.tokens(), total.tokens())
        if now > highest:
            self.highest, self.highest_total = total, now
        seen.append(now)
        if len(seen) > _REMEMBERED_TOTALS:
            del seen[0]
        return self._unless_recorded(added, size) if added else None

    def _unless_recorded(self, added: Tokens, size: int) -> Tokens | None:
        if not self.ahead:
            return added
        self.ahead = max(0, self.ahead - size)
        return None


class _Window(Struct, frozen=True, omit_defaults=True, gc=False):
    used_percent: Amount | None = None
    window_minutes: Amount | None = None
    resets_at: Amount | None = None
    resets_in_seconds: Amount | None = None


class LoggedLimits(Struct, frozen=True, omit_defaults=True, gc=False):
    """A file has thousands, so only the last and those that moved become a `RateLimit`."""

    limit_id: str | None = None
    limit_name: str | None = None
    primary: _Window | None = None
    secondary: _Window | None = None
    #: Old versions have these in the place of the two windows.
    primary_used_percent: Amount | None = None
    primary_window_minutes: Amount | None = None
    secondary_used_percent: Amount | None = None
    secondary_window_minutes: Amount | None = None

    def windows(self) -> tuple[_Window, _Window]:
        return (
            self.primary or _Window(self.primary_used_percent, self.primary_window_minutes),
            self.secondary or _Window(self.secondary_used_percent, self.secondary_window_minutes),
        )

    def parsed(self, at: float) -> list[RateLimit]:
        limits = []
        limit_id = self.limit_id or MAIN_QUOTA
        quota_name = "" if limit_id == MAIN_QUOTA else self.limit_name or limit_id
        for window in self.windows():
            minutes = int(window.window_minutes or 0)
            if window.used_percent is None or not minutes:
                continue
            resets_at = float(int(window.resets_at or 0)) or None
            if resets_at is None and (wait := int(window.resets_in_seconds or 0)):
                resets_at = at + wait
            limits.append(RateLimit(minutes, window.used_percent, resets_at, at, limit_id, quota_name))
        return limits
