"""Counts each response of the model once. Codex logs usage both as a running total and as one record a response."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct, field

from dashboard.model.tokens import RateLimit, Tokens
from dashboard.sources.values import Json, integer, mapping, number, string

_REMEMBERED_RESPONSES = 16
#: A resumed thread can go on from any earlier total, so many more of these are kept.
_REMEMBERED_TOTALS = 4096
MAIN_QUOTA = "codex"
_LARGEST_COUNT = 1 << 44
_USAGE_KEYS = (
    "input_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "output_tokens",
    "reasoning_output_tokens",
)


def usage(value: object) -> Tokens:
    counts = map(mapping(value).get, _USAGE_KEYS)
    return Tokens(*[count if type(count) is int and 0 < count < _LARGEST_COUNT else 0 for count in counts])


def rise(before: Tokens, after: Tokens) -> Tokens:
    return Tokens(
        max(0, after.input - before.input),
        max(0, after.cached_input - before.cached_input),
        max(0, after.cache_write - before.cache_write),
        max(0, after.output - before.output),
        max(0, after.reasoning_output - before.reasoning_output),
    )


class TokenCounter(Struct):
    """The running total can repeat, restart or fall back, and two processes that share a thread each log their own."""

    highest: Tokens = field(default_factory=Tokens)
    seen_totals: list[int] = field(default_factory=list)
    recent_responses: list[str] = field(default_factory=list)
    #: The tokens that were counted from usage records, and that the running total has not reached yet.
    ahead: int = 0

    @property
    def has_started(self) -> bool:
        return bool(self.seen_totals)

    def record(self, payload: Json) -> Tokens | None:
        """The usage in a `token_usage_record`, unless that response has been counted."""
        if response := string(payload.get("response_id")):
            if response in self.recent_responses:
                return None
            self.recent_responses.append(response)
            del self.recent_responses[:-_REMEMBERED_RESPONSES]
        used = usage(payload.get("usage"))
        self.ahead += used.total
        return used

    def start_from(self, total: Tokens, last: Tokens, *, is_own: bool) -> Tokens | None:
        """The first `token_count` of a file that goes on from another's total. Only its last response can be new."""
        if not total.total:
            return None
        self.highest = total
        self.seen_totals.append(total.total)
        return self._unless_recorded(last, last) if is_own else None

    def count(self, total: Tokens, last: Tokens) -> Tokens | None:
        """What a `token_count` adds."""
        now, highest, seen = total.total, self.highest.total, self.seen_totals
        # Nearly every total is a new highest that follows the old one, so the list is seldom searched.
        if not now or (now <= highest and now in reversed(seen)):
            return None
        before = now - last.total
        added = None
        if before in (0, highest) or before in reversed(seen):
            added = last
        elif now > highest:
            added = rise(self.highest, total)
        if now > highest:
            self.highest = total
        seen.append(now)
        del seen[:-_REMEMBERED_TOTALS]
        return self._unless_recorded(added, last) if added else None

    def _unless_recorded(self, added: Tokens, last: Tokens) -> Tokens | None:
        if not self.ahead:
            return added
        self.ahead = max(0, self.ahead - last.total)
        return None


class LoggedLimits(NamedTuple):
    """Rate limits as they were logged. A file has thousands, so only the last and those that moved are parsed."""

    value: Json
    at: float

    def _used(self, name: str) -> float | None:
        return number(mapping(self.value.get(name)).get("used_percent", self.value.get(f"{name}_used_percent")))

    def levels(self) -> list[int]:
        return [int(self._used("primary") or 0), int(self._used("secondary") or 0)]

    def parsed(self, limit_id: str) -> list[RateLimit]:
        limits = []
        quota_name = "" if limit_id == MAIN_QUOTA else string(self.value.get("limit_name")) or limit_id
        for name in ("primary", "secondary"):
            window = mapping(self.value.get(name))
            used = self._used(name)
            minutes = integer(window.get("window_minutes", self.value.get(f"{name}_window_minutes")))
            if used is None or not minutes:
                continue
            resets_at = float(integer(window.get("resets_at")) or 0) or None
            if resets_at is None and (wait := integer(window.get("resets_in_seconds"))):
                resets_at = self.at + wait
            limits.append(RateLimit(minutes, float(used), resets_at, self.at, limit_id, quota_name))
        return limits
