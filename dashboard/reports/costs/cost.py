"""Prices responses, each at its own model, time and size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dashboard.index import usage_queries
from dashboard.index.queries import Index
from dashboard.model.cost import Cost, Kinds, Rates
from dashboard.model.prices import Service
from dashboard.model.session import Session
from dashboard.model.tokens import LONG_CACHE_SECONDS, Tokens, Usage
from dashboard.reports.costs.prices import PriceList

#: No price changes within a quarter of an hour by the clock, and no day begins within one in any time zone.
_QUARTER_HOUR = 900


class Charge(NamedTuple):
    """Responses of one model and one day, that have the same rates."""

    at: float
    model: str
    tokens: Tokens
    cost: Cost
    kinds: Kinds = Kinds()


async def charges(responses: list[Usage], prices: PriceList) -> list[Charge]:
    """Responses with the same rates are added first and priced together, because there may be millions."""
    groups = defaultdict(list)
    for response in responses:
        groups[response.model, response.speed, response.at // _QUARTER_HOUR].append(response)
    schedules = await prices.schedules({Service(model, speed) for model, speed, _ in groups})
    found = []
    for (model, speed, _), group in groups.items():
        at, schedule = group[0].at, schedules[Service(model, speed)]
        if schedule is None:
            tokens = Tokens.sum([response.tokens for response in group])
            found.append(Charge(at, model, tokens, Cost(unpriced_tokens=tokens.total)))
            continue
        tiers, by_tier = schedule.at(at), defaultdict(list)
        for response in group:
            by_tier[tiers.number_for(response.request_size)].append(response.tokens)
        for number, parts in by_tier.items():
            tokens = Tokens.sum(parts)
            kinds = tiers.rates[number].by_kind(tokens)
            found.append(Charge(at, model, tokens, Cost(kinds.usd, tokens.total, 0, tokens.undercounted), kinds))
    return found


async def total(responses: list[Usage], prices: PriceList) -> Cost:
    return sum((charge.cost for charge in await charges(responses, prices)), Cost())


async def rates_of(responses: Sequence[Usage], prices: PriceList) -> list[Rates | None]:
    schedules = await prices.schedules({Service(each.model, each.speed) for each in responses})
    found: list[Rates | None] = []
    for each in responses:
        tiers = schedule.at(each.at) if (schedule := schedules[Service(each.model, each.speed)]) else None
        found.append(tiers.rates[tiers.number_for(each.request_size)] if tiers else None)
    return found


async def of_resuming(sessions: Iterable[Session], prices: PriceList) -> dict[str, float]:
    """What the first request would cost once the cache has gone cold."""
    requests = {}
    for session in sessions:
        context = session.context
        if context.warm_until and (size := context.used) and session.model:
            tokens = Tokens(size, 0, size, cache_write_1h=size if context.cache_seconds == LONG_CACHE_SECONDS else 0)
            requests[session.id] = Usage(context.warm_until, session.model, tokens, size)
    priced = zip(requests, await rates_of(list(requests.values()), prices), strict=True)
    return {session_id: rates.usd(requests[session_id].tokens) for session_id, rates in priced if rates}


async def of_sessions(index: Index, prices: PriceList, session_ids: list[str]) -> dict[str, Cost]:
    costs = dict.fromkeys(session_ids, Cost())
    async for session_id, responses in usage_queries.of_sessions(index, session_ids):
        for charge in await charges(responses, prices):
            costs[session_id] += charge.cost
    return costs
