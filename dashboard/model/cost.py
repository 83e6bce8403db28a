"""What tokens would cost at API prices."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from dashboard import units
from dashboard.model.hosts import Name
from dashboard.model.tokens import Tokens


class Kinds(Struct, frozen=True, gc=False):
    """Dollars, by the kind of token."""

    input: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    output: float = 0.0

    @property
    def usd(self) -> float:
        return self.input + self.cache_read + self.cache_write + self.output

    def __add__(self, other: Kinds) -> Kinds:
        return Kinds(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
        )


class Rates(NamedTuple):
    """Dollars for a million tokens. The names are also the keys in the settings."""

    input: float
    output: float
    cached_input: float
    cache_write: float
    cache_write_1h: float

    @classmethod
    def filled_in(cls, **given: float) -> Rates:
        """Cached tokens that have no rate of their own cost the same as other input."""
        plain = given["input"]
        write = given.get("cache_write", plain)
        return cls(plain, given["output"], given.get("cached_input", plain), write, given.get("cache_write_1h", write))

    def usd(self, tokens: Tokens) -> float:
        return self.by_kind(tokens).usd

    def by_kind(self, tokens: Tokens) -> Kinds:
        uncached = tokens.input - tokens.cached_input - tokens.cache_write
        if tokens.input > 0:
            uncached = max(0, uncached)  # A damaged count can have more cached tokens than input.
        short_writes = tokens.cache_write - tokens.cache_write_1h
        return Kinds(
            uncached * self.input / 1e6,
            tokens.cached_input * self.cached_input / 1e6,
            (short_writes * self.cache_write + tokens.cache_write_1h * self.cache_write_1h) / 1e6,
            tokens.output * self.output / 1e6,
        )


class Cost(Struct, frozen=True, gc=False):
    """The part that has a price and the part that has none are kept apart, so that costs can be added."""

    usd: float = 0.0
    priced_tokens: int = 0
    unpriced_tokens: int = 0
    #: As in `Tokens`.
    undercounted: int = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            self.usd + other.usd,
            self.priced_tokens + other.priced_tokens,
            self.unpriced_tokens + other.unpriced_tokens,
            self.undercounted + other.undercounted,
        )

    @property
    def priced_usd(self) -> float:
        """Rounded, so that the order in which the parts were added does not show."""
        return round(self.usd, 9)

    @property
    def whole_usd(self) -> float | None:
        """None unless there are tokens, and all of them have a price."""
        return self.priced_usd if self.priced_tokens and not self.unpriced_tokens else None

    @property
    def label(self) -> str:
        """`$1.10`, or `$1.10+` if some tokens have no price or were not logged, or `$?` if none has."""
        if not self.priced_tokens:
            return "$?" if self.unpriced_tokens else ""
        return dollars(self.priced_usd) + ("+" if self.unpriced_tokens or self.undercounted > 0 else "")

    @property
    def in_words(self) -> str:
        unpriced = f"{units.count(self.unpriced_tokens)} tokens have no price"
        if not self.priced_tokens:
            return f"unknown, because {unpriced}" if self.unpriced_tokens else ""
        estimate = f"{self.label}, an estimate at API prices"
        if self.undercounted > 0:
            estimate += f"; the output of {units.plural(self.undercounted, 'response')} was logged only in part"
        return f"{estimate}; {unpriced}" if self.unpriced_tokens else estimate


def dollars(usd: float) -> str:
    if 0 < usd < 0.005:
        return "<$0.01"
    return f"${usd:.2f}" if usd < 99.995 else f"${usd:.0f}"


class BoardCosts(Struct, frozen=True):
    #: Of every session, since local midnight.
    today: Cost
    #: The whole cost of each session that the board may show, without its sub-agents'.
    by_session: dict[Name, Cost]
    #: What writing each one's context to the cache again would cost.
    resuming: dict[Name, float] = {}
