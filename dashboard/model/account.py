"""Where time and money went. Accounts can be added, so one serves a session, a repository or every machine."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct, field

from dashboard import units
from dashboard.model.cost import Cost, Kinds, dollars
from dashboard.model.work import TimeSplit

Cause = Literal["pause", "compaction", "model_change", "unknown"]
_REBUILDS: dict[Cause, tuple[str, str, str]] = {
    "pause": ("pause", "pauses", "outlasted the cache"),
    "compaction": ("compaction", "compactions", "refilled the cache"),
    "model_change": ("change of model", "changes of model", "refilled the cache"),
    "unknown": ("other cache miss", "other cache misses", "paid for context again"),
}


class Rebuilds(Struct):
    count: int = 0
    #: What they cost above reading the cache, and how many of them have no price.
    extra_usd: float = 0.0
    unpriced: int = 0
    #: How many have each reason that the harness logged. The cause of the rest is inferred.
    reasons: dict[str, int] = field(default_factory=dict)

    @property
    def inferred(self) -> int:
        return self.count - sum(self.reasons.values())

    def add(self, other: Rebuilds) -> None:
        self.count += other.count
        self.extra_usd += other.extra_usd
        self.unpriced += other.unpriced
        for reason, count in other.reasons.items():
            self.reasons[reason] = self.reasons.get(reason, 0) + count


class ForcedRounds(Struct):
    rounds: int = 0
    turns: int = 0
    time_ms: int = 0
    cost: Cost = field(default_factory=Cost)

    def add(self, other: ForcedRounds) -> None:
        self.rounds += other.rounds
        self.turns += other.turns
        self.time_ms += other.time_ms
        self.cost += other.cost


class _Sentence(NamedTuple):
    usd: float
    words: str


class Account(Struct, omit_defaults=True):
    time: TimeSplit = TimeSplit()
    kinds: Kinds = Kinds()
    rebuilds: dict[Cause, Rebuilds] = field(default_factory=dict)
    #: By the name of the hook.
    forced: dict[str, ForcedRounds] = field(default_factory=dict)

    def add(self, other: Account) -> None:
        self.time += other.time
        self.kinds += other.kinds
        for cause, rebuilds in other.rebuilds.items():
            self.rebuilds.setdefault(cause, Rebuilds()).add(rebuilds)
        for hook, forced in other.forced.items():
            self.forced.setdefault(hook, ForcedRounds()).add(forced)

    @property
    def time_parts(self) -> dict[str, int]:
        time = self.time
        return {
            "model": time.model_ms,
            "tools": time.tools_ms,
            "hooks": time.hooks_ms,
            "waiting for you": time.waiting_ms,
            "unknown": time.unknown_ms,
        }

    @property
    def cost_parts(self) -> dict[str, float]:
        kinds = self.kinds
        return {
            "input": kinds.input,
            "cache reads": kinds.cache_read,
            "cache writes": kinds.cache_write,
            "output": kinds.output,
        }

    @property
    def avoidable(self) -> list[str]:
        """Plain sentences, with the largest cost first."""
        found = [_of_rebuilds(cause, each) for cause, each in self.rebuilds.items()]
        found += [_of_hook(hook, each) for hook, each in self.forced.items()]
        return [sentence.words for sentence in sorted(found, reverse=True)]


def _of_hook(hook: str, forced: ForcedRounds) -> _Sentence:
    # A period can take in the later rounds of a turn without its first.
    turns = units.plural(max(1, forced.turns), "turn")
    rounds = f", in {forced.rounds:,} rounds" if forced.rounds > max(1, forced.turns) else ""
    figures = " and ".join(filter(None, [units.span(forced.time_ms), forced.cost.label]))
    return _Sentence(forced.cost.usd, f"{hook} kept {turns} from ending{rounds}: {figures}")


def _of_rebuilds(cause: Cause, rebuilds: Rebuilds) -> _Sentence:
    one, several, what = _REBUILDS[cause]
    paid = "$?" if rebuilds.unpriced == rebuilds.count else dollars(rebuilds.extra_usd) + "+" * bool(rebuilds.unpriced)
    notes = [f"{reason.replace('_', ' ')} ×{count}" for reason, count in rebuilds.reasons.items() if cause == "unknown"]
    if rebuilds.inferred and cause != "unknown":
        notes.append(f"{rebuilds.inferred:,} inferred" if rebuilds.reasons else "inferred")
    note = f" ({', '.join(notes)})" if notes else ""
    return _Sentence(rebuilds.extra_usd, f"{units.plural(rebuilds.count, one, several)} {what}: {paid}{note}")
