"""Counts each response of the model once. Codex logs usage both as a running total and as one record a response."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard.model.tokens import RateLimit, Tokens
from dashboard.sources.values import Json, integer, mapping, number, string

_REMEMBERED_RESPONSES = 16
#: A resumed thread can go on from any earlier total, so many more of these are kept.
_REMEMBERED_TOTALS = 4096
MAIN_QUOTA = "codex"
_LARGEST_COUNT = 1 << 44


def usage(value: object) -> Tokens:
    """It runs up to three times for each response, so the checks are written out."""
    if type(value) is not dict:
        return Tokens()
    sent, cached = value.get("input_tokens"), value.get("cached_input_tokens")
    written = value.get("cache_write_input_tokens")
    output, reasoning = value.get("output_tokens"), value.get("reasoning_output_tokens")
    return Tokens(
        sent if type(sent) is int and 0 < sent < _LARGEST_COUNT else 0,
        cached if type(cached) is int and 0 < cached < _LARGEST_COUNT else 0,
        written if type(written) is int and 0 < written < _LARGEST_COUNT else 0,
        output if type(output) is int and 0 < output < _LARGEST_COUNT else 0,
        reasoning if type(reasoning) is int and 0 < reasoning < _LARGEST_COUNT else 0,
    )


def rise(before: Tokens, after: Tokens) -> Tokens:
    return Tokens(
        max(0, after.input - before.input),
        max(0, after.cached_input - before.cached_input),
        max(0, after.cache_write - before.cache_write),
        max(0, after.output - before.output),
        max(0, after.reasoning_output - before.reasoning_output),
    )


class TokenCounter(Struct, gc=False):
    """The running total can repeat, restart or fall back, and two processes that share a thread each log their own."""

    highest: Tokens = field(default_factory=Tokens)
    highest_total: int = 0
    seen_totals: list[int] = field(default_factory=list)
    recent_responses: list[str] = field(default_factory=list)
    #: The tokens that were counted from usage records, and that the running total has not reached yet.
    ahead: int = 0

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
        self.highest, self.highest_total = total, total.total
        self.seen_totals.append(total.total)
        return self._unless_recorded(last, last) if is_own else None

    def count(self, total: Tokens, last: Tokens) -> Tokens | None:
        """What a `token_count` adds."""
        now, highest, seen = total.total, self.highest_total, self.seen_totals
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
            self.highest, self.highest_total = total, now
        seen.append(now)
        if len(seen) > _REMEMBERED_TOTALS:
            del seen[0]
        return self._unless_recorded(added, last) if added else None

    def _unless_recorded(self, added: Tokens, last: Tokens) -> Tokens | None:
        if not self.ahead:
            return added
        self.ahead = max(0, self.ahead - last.total)
        return None


class LoggedLimits(Struct, array_like=True, gc=False):
    """Rate limits as they were logged. A file has thousands, so only the last and those that moved are parsed."""

    value: Json
    at: float

    def _used(self, name: str) -> object:
        window = self.value.get(name)
        if type(window) is dict and "used_percent" in window:
            return window["used_percent"]
        return self.value.get(f"{name}_used_percent")

    def levels(self) -> list[int]:
        return [integer(self._used("primary")) or 0, integer(self._used("secondary")) or 0]

    def parsed(self, limit_id: str) -> list[RateLimit]:
        limits = []
        quota_name = "" if limit_id == MAIN_QUOTA else string(self.value.get("limit_name")) or limit_id
        for name in ("primary", "secondary"):
            window = mapping(self.value.get(name))
            used = number(self._used(name))
            minutes = integer(window.get("window_minutes", self.value.get(f"{name}_window_minutes")))
            if used is None or not minutes:
                continue
            resets_at = float(integer(window.get("resets_at")) or 0) or None
            if resets_at is None and (wait := integer(window.get("resets_in_seconds"))):
                resets_at = self.at + wait
            limits.append(RateLimit(minutes, float(used), resets_at, self.at, limit_id, quota_name))
        return limits
