"""Prices responses, each at its own model, time and size."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from dashboard.index import usage_queries
from dashboard.index.queries import Index
from dashboard.model.cost import Cost
from dashboard.model.prices import Service
from dashboard.model.tokens import Tokens, Usage
from dashboard.reports.prices import PriceList

#: No price changes within a quarter of an hour by the clock, and no day begins within one in any time zone.
_QUARTER_HOUR = 900


class Charge(NamedTuple):
    """Responses of one model and one day, that have the same rates."""

    at: float
    model: str
    tokens: Tokens
    cost: Cost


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
            usd = tiers.rates[number].usd(tokens)
            found.append(Charge(at, model, tokens, Cost(usd, tokens.total, undercounted=tokens.undercounted)))
    return found


async def of_sessions(index: Index, prices: PriceList, session_ids: list[str]) -> dict[str, Cost]:
    costs = dict.fromkeys(session_ids, Cost())
    async for session_id, responses in usage_queries.of_sessions(index, session_ids):
        for charge in await charges(responses, prices):
            costs[session_id] += charge.cost
    return costs
