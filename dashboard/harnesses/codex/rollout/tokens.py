"""Counts each model response once, from whichever of Codex's two ledgers holds it."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import sub

from dashboard.events import Json
from dashboard.sources.values import integer, mapping, number, string

Usage = list[int]
_REMEMBERED = 16


def usage(value: object) -> Usage:
    """The four counts, in the order of TOKEN_PARTS."""
    get = mapping(value).get
    counts = [get("input_tokens"), get("cached_input_tokens"), get("output_tokens"), get("reasoning_output_tokens")]
    return [count if type(count) is int and 0 < count < 1 << 44 else 0 for count in counts]


def spent(counts: Usage) -> int:
    return counts[0] + counts[2]


@dataclass(slots=True)
class Ledger:
    #: The cumulative count that has been accounted for.
    counted: list[int] | None = None
    recent_totals: list[int] = field(default_factory=list)
    recent_responses: list[str] = field(default_factory=list)
    #: Tokens billed from usage records, whose cumulative count is still to come.
    ahead: int = 0
    #: The latest rate limits, as they were logged. Only the last of thousands is ever read.
    limits: Json = field(default_factory=dict)

    def record(self, payload: Json) -> Usage | None:
        """A `token_usage_record`: one response's usage, unless it has been seen."""
        if response := string(payload.get("response_id")):
            if response in self.recent_responses:
                return None
            self.recent_responses.append(response)
            del self.recent_responses[:-_REMEMBERED]
        used = usage(payload.get("usage"))
        self.ahead += spent(used)
        return used

    def count(self, total: Usage, last: Usage, *, continues: bool, model_answered: bool) -> Usage | None:
        """A `token_count`: what it adds. `continues` says that the counter began in another file."""
        now, recent = spent(total), self.recent_totals
        if not now or (recent and now == recent[-1]):
            return None
        counted, added = self.counted, None
        if counted is None:
            added = (last if model_answered else None) if continues else total
        elif now == spent(last):  # The counter restarted, unless this is its first count again.
            if now in recent:
                return None
            added = total
        elif now > spent(counted):
            added = list(map(sub, total, counted))
            added = added if min(added) >= 0 else [max(0, part) for part in added]
        elif now - spent(last) == recent[-1] and now not in recent:  # It goes on from a dip, so that was real.
            added = last
        if added or counted is None:
            self.counted = total
        recent.append(now)
        del recent[:-_REMEMBERED]
        if added and self.ahead:
            self.ahead = max(0, self.ahead - spent(last))
            return None
        return added


def limits(value: Json, at: float) -> list[list[float]]:
    """Each rate-limit window's minutes, percentage used and reset time."""
    found = []
    for name in ("primary", "secondary"):
        window = mapping(value.get(name))
        used = number(window.get("used_percent", value.get(f"{name}_used_percent")))
        minutes = integer(window.get("window_minutes", value.get(f"{name}_window_minutes")))
        if used is not None and minutes:
            wait = integer(window.get("resets_in_seconds"))
            found.append([minutes, used, integer(window.get("resets_at")) or (at + wait if wait else 0)])
    return found
