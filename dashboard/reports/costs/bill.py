"""One session's account: each turn's time and cost, the size of its context, and what filled that."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate

from msgspec import Struct, field

from dashboard.index import tally_queries, usage_queries
from dashboard.index.queries import Index
from dashboard.model.account import Account
from dashboard.model.cost import Cost
from dashboard.model.items import AnyItem, Instruction, ToolCall
from dashboard.model.scope import Scope
from dashboard.model.tokens import Usage
from dashboard.model.work import Spent, TimeSplit
from dashboard.reports.costs import cost, rebuilds, tallies
from dashboard.reports.costs.prices import PriceList

_CHARACTERS_A_TOKEN = 4
_LISTED_FILLERS = 6
#: No screen has more columns for a chart.
_MOST_POINTS = 400


class BilledTurn(Struct):
    number: int
    item: AnyItem
    prompt: str
    time: TimeSplit
    cost: Cost
    is_compacted: bool
    has_rebuild: bool


class Filler(Struct):
    """A large output or an instruction. Its tokens are estimated from its length."""

    item: AnyItem
    tokens: int
    #: How many requests carried it, and what that cost. None if they have no price.
    requests: int
    usd: float | None


class Point(Struct):
    """One request to the model, or the largest of several in a row."""

    tokens: int
    is_compacted: bool = False
    has_rebuild: bool = False


class Bill(Struct):
    account: Account = field(default_factory=Account)
    cost: Cost = Cost()
    subagents: int = 0
    subagent_cost: Cost = Cost()
    turns: list[BilledTurn] = field(default_factory=list)
    fillers: list[Filler] = field(default_factory=list)
    requests: int = 0
    context: list[Point] = field(default_factory=list)


async def load(index: Index, prices: PriceList, session_id: str) -> Bill:
    sessions = await index.sessions_by_id([session_id])
    if not sessions:
        return Bill()
    spent = (await usage_queries.spent_by(index, sessions))[session_id]
    spent.compactions.sort()
    tally = await tallies.of_session(sessions[session_id], spent, prices, Scope())
    items, requests = await tally_queries.of_bill(index, session_id), rebuilds.requests(spent.responses)
    rebuilt = [each.response.at for each in rebuilds.find(requests, spent.compactions)]
    of_subagents = await cost.of_sessions(index, prices, await index.descendants(session_id))
    return Bill(
        tally.account,
        tally.whole.cost,
        len(of_subagents),
        sum(of_subagents.values(), Cost()),
        await _turns(items, spent, rebuilt, prices),
        await _fillers(items, requests, spent.compactions, prices),
        len(requests),
        _points(requests, spent.compactions, set(rebuilt)),
    )


def _has_any(times: list[float], start: float, end: float) -> bool:
    return bisect_left(times, end) > bisect_left(times, start)


async def _turns(items: list[AnyItem], spent: Spent, rebuilt: list[float], prices: PriceList) -> list[BilledTurn]:
    """A response belongs to the latest turn that had begun, so that the turns add up to the session."""
    turns, prompts = ([item for item in items if item.kind == kind] for kind in ("turn", "prompt"))
    responses = sorted(spent.responses, key=lambda each: each.at)
    edges = [-math.inf, *(turn.at for turn in turns[1:]), math.inf]
    found = []
    # The two lists come from two queries, and a turn may have begun between them.
    for number, (item, total) in enumerate(zip(turns, spent.turns, strict=False)):
        start, end = edges[number : number + 2]
        first, last = (bisect_left(responses, edge, key=lambda each: each.at) for edge in (start, end))
        typed = bisect_left(prompts, start, key=lambda prompt: prompt.at)
        prompt = prompts[typed].text if typed < len(prompts) and prompts[typed].at < end else ""
        paid = await cost.total(responses[first:last], prices)
        marks = (_has_any(times, start, end) for times in (spent.compactions, rebuilt))
        found.append(BilledTurn(number + 1, item, prompt, total.time, paid, *marks))
    return found


async def _fillers(
    items: list[AnyItem], requests: list[Usage], compactions: list[float], prices: PriceList
) -> list[Filler]:
    """Each is written to the cache once, and then read by every request until it leaves the context."""
    rates = await cost.rates_of(requests, prices)
    reading = [0.0, *accumulate(each.cached_input if each else 0 for each in rates)]
    found, replaced_at = [], dict[str, float]()
    for item in reversed(items):
        if isinstance(item.detail, Instruction):
            size, end = item.detail.size, replaced_at.get(item.name, math.inf)
            replaced_at[item.name] = item.at
        elif isinstance(item.detail, ToolCall):
            later = bisect_right(compactions, item.at)
            size, end = item.detail.output_size, compactions[later] if later < len(compactions) else math.inf
        else:
            continue
        # Codex logs a response's tokens after the output of its calls.
        start = item.ended_at + 0.01 if isinstance(item.detail, ToolCall) else item.at - 0.001
        first, last = (bisect_right(requests, at, key=lambda each: each.at) for at in (start, end))
        if first < last:
            tokens, written = size // _CHARACTERS_A_TOKEN, rates[first]
            usd = tokens * (written.cache_write + reading[last] - reading[first + 1]) / 1e6 if written else None
            found.append(Filler(item, tokens, last - first, usd))
    return sorted(found, key=lambda each: (-(each.usd or 0), -each.tokens * each.requests))[:_LISTED_FILLERS]


def _points(requests: list[Usage], compactions: list[float], rebuilt: set[float]) -> list[Point]:
    compacted = {bisect_left(requests, at, key=lambda each: each.at) for at in compactions}
    points = [Point(each.request_size, at in compacted, each.at in rebuilt) for at, each in enumerate(requests)]
    return squeezed(points, _MOST_POINTS) if len(points) > _MOST_POINTS else points


def squeezed(points: list[Point], count: int) -> list[Point]:
    """Exactly this many. A point that is stretched has its marks only at its start."""
    found = []
    for column in range(count):
        start, end = (-(-edge * len(points) // count) for edge in (column, column + 1))
        own = points[start:end]
        tokens = max(point.tokens for point in own or [points[start - 1]])
        found.append(Point(tokens, any(each.is_compacted for each in own), any(each.has_rebuild for each in own)))
    return found
