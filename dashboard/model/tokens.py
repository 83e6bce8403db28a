"""What a model consumed, how full its context window is, and how much of a rate limit is used."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct, structs

from dashboard.model.hosts import Name, Time


class Tokens(Struct, frozen=True, array_like=True, gc=False):
    """`input` includes what was read from the cache or written to it, and `output` includes the reasoning."""

    input: int = 0
    cached_input: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning_output: int = 0
    #: The part of `cache_write` that is kept for an hour, which costs more.
    cache_write_1h: int = 0
    #: How many of the responses were logged with less output than they hold. If any, `output` is a lower bound.
    undercounted: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    @property
    def bound(self) -> str:
        """What to write before a figure that includes the output."""
        return "≥" if self.undercounted > 0 else ""

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens(
            self.input + other.input,
            self.cached_input + other.cached_input,
            self.cache_write + other.cache_write,
            self.output + other.output,
            self.reasoning_output + other.reasoning_output,
            self.cache_write_1h + other.cache_write_1h,
            self.undercounted + other.undercounted,
        )

    def __neg__(self) -> Tokens:
        return Tokens(*(-count for count in structs.astuple(self)))

    @classmethod
    def sum(cls, parts: Iterable[Tokens]) -> Tokens:
        """Much quicker than adding them one by one."""
        return cls(*map(sum, zip(*map(structs.astuple, parts), strict=True)))


#: It marks a response that had a context of its own, and so says nothing about the session's cache.
ASIDE = "aside"
CACHE_SECONDS, LONG_CACHE_SECONDS = 300, 3600


class Usage(Struct, array_like=True, omit_defaults=True, gc=False):
    """The tokens that one response consumed. Negative tokens take back a count that the log went on to correct."""

    at: float
    #: It is empty where the log does not name it.
    model: str
    tokens: Tokens
    #: The input of the request, on which its price may depend. It is 0 if the tokens are a sum of several requests.
    request_size: int
    #: The provider's word for a faster or a slower service, such as `fast` or `flex`. It is empty for the usual one.
    speed: str = ""
    #: The provider's reason for a cache miss, or ASIDE.
    note: str = ""


class ContextWindow(Struct, omit_defaults=True, gc=False):
    #: The tokens that the latest request to the model held.
    used: int | None = None
    size: int | None = None
    #: A harness may leave its own fixed prompt out of the percentage that it shows. This is that prompt's size.
    reserved: int = 0
    #: Until when the provider keeps it cached, and for how long after each use. Not every log tells.
    warm_until: Time | None = None
    cache_seconds: int = 0

    @property
    def used_percent(self) -> int | None:
        if self.used is None or not self.size:
            return None
        usable = self.size - self.reserved
        if usable <= 0:
            return 100
        left = max(0, usable - max(0, self.used - self.reserved))
        return 100 - int(100 * left / usable + 0.5)


class RateLimit(Struct, frozen=True, omit_defaults=True, gc=False):
    """One window of one quota."""

    window_minutes: int
    used_percent: float
    resets_at: float | None
    logged_at: Time
    #: The quota's id. An account has a main quota, and may have others for certain models.
    limit_id: Name = ""
    #: What to call the quota. It is empty for the main one.
    name: str = ""
    #: When it would be full at the rate that led up to `logged_at`, if that is before it resets. No log holds this.
    forecast_at: Time | None = None
    harness: str = "codex"

    @property
    def label(self) -> str:
        return f"{self.harness.partition('-')[0]} {self.name}".strip()

    def holds_at(self, now: float) -> bool:
        """Once a limit has reset, the logged percentage says nothing about the present."""
        return now < (self.resets_at or self.logged_at + self.window_minutes * 60)

    @property
    def recent_seconds(self) -> float:
        """How far back the recent rate is measured: an hour for a window of five, and a day for one of a week."""
        return min(self.window_minutes * 60 / 5, 86_400)

    @property
    def remembered_seconds(self) -> float:
        """The readings from before the recent ones show which of those lag behind."""
        return 2 * self.recent_seconds

    def exhausted_at(self, now: float) -> float | None:
        """The forecast, until the readings are too old to say what the rate is now."""
        is_fresh = now - self.logged_at <= self.recent_seconds / 3
        return self.forecast_at if self.forecast_at and is_fresh and now < self.forecast_at else None


def latest_of_each_quota(limits: Iterable[RateLimit]) -> list[RateLimit]:
    """The windows that were logged last for each quota. The main quota comes first, and each has its shortest first."""
    in_order = sorted(limits, key=lambda limit: limit.logged_at)
    last_at = {limit.limit_id: limit.logged_at for limit in in_order}
    windows = {
        (limit.limit_id, limit.window_minutes): limit
        for limit in in_order
        if limit.logged_at == last_at[limit.limit_id]
    }
    return sorted(windows.values(), key=lambda limit: (limit.name, limit.limit_id, limit.window_minutes))
