"""Finds the responses that paid again for context that had been cached, and why."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dashboard.model.account import Cause
from dashboard.model.cost import Rates
from dashboard.model.tokens import ASIDE, CACHE_SECONDS, LONG_CACHE_SECONDS, Tokens, Usage

#: The end of a prompt is often sent again in another form, so a smaller loss is no rebuild.
_LEAST_TOKENS, _LEAST_SHARE = 1024, 0.1
#: The provider gives these when it cannot compare the request with the one before it.
_NO_REASON = ("", "unavailable", "previous_message_not_found")


class Rebuild(NamedTuple):
    response: Usage
    cause: Cause
    #: What the harness logged. It is empty if the cause is inferred.
    reason: str
    lost_tokens: int

    def extra_usd(self, rates: Rates) -> float:
        tokens, lost = self.response.tokens, self.lost_tokens
        written = min(lost, tokens.cache_write)
        paid = Tokens(lost, 0, written, cache_write_1h=min(written, tokens.cache_write_1h))
        return max(0.0, rates.usd(paid) - rates.usd(Tokens(lost, lost)))


def requests(responses: Sequence[Usage]) -> list[Usage]:
    """The conversation's own requests in order, each once, with any corrections of its counts applied."""
    found: list[Usage] = []
    for each in responses:
        if each.note == ASIDE or not each.request_size:
            continue
        if each.tokens.input >= 0:
            found.append(each)
        elif found and found[-1].at == each.at:
            found.pop()
    return sorted(found, key=lambda each: each.at)


def find(ordered: Sequence[Usage], compactions: Sequence[float]) -> list[Rebuild]:
    # Where writes are not logged, all input is cached, provided that the provider caches at all.
    logs_writes = any(each.tokens.cache_write for each in ordered)
    if not logs_writes and not any(each.tokens.cached_input for each in ordered):
        return []
    found, lasts, compacted = [], CACHE_SECONDS, sorted(compactions)
    for before, response in pairwise(ordered):
        earlier, tokens = before.tokens, response.tokens
        if earlier.cache_write:
            lasts = LONG_CACHE_SECONDS if earlier.cache_write_1h else CACHE_SECONDS
        cached = min(tokens.input, earlier.cached_input + earlier.cache_write if logs_writes else earlier.input)
        lost = cached - tokens.cached_input
        if lost >= _LEAST_TOKENS and lost >= _LEAST_SHARE * cached:
            reason = "" if response.note in _NO_REASON else response.note
            was_compacted = bisect_right(compacted, response.at) > bisect_right(compacted, before.at - 0.001)
            found.append(Rebuild(response, _cause(before, response, reason, was_compacted, lasts), reason, lost))
    return found


def _cause(before: Usage, response: Usage, reason: str, was_compacted: bool, lasts: float) -> Cause:
    if reason == "model_changed" or (not reason and before.model != response.model):
        return "model_change"
    if was_compacted:
        return "compaction"
    return "pause" if not reason and response.at - before.at > lasts else "unknown"
