"""Reads schedules out of the data that genai-prices bundles. It opens no connection.

The library takes half a second and 30 MB to load, so this runs in a process of its own, which then ends.
"""

from __future__ import annotations

import re
import sys
from datetime import UTC, datetime, time
from decimal import Decimal

import msgspec
from genai_prices import data_snapshot, types

from dashboard.model.cost import Rates
from dashboard.model.prices import Schedule, Service, Tiers

#: The library's name for each of our rates.
_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}
_RELEASE = re.compile(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$")
#: Such as `us.anthropic.claude-sonnet-4-5-20250929-v1:0`, perhaps at the end of an ARN.
_BEDROCK = re.compile(r"(?:arn:.*/)?((?:[a-z-]+\.)?(?:anthropic|openai)\.(.+?))(?:-v\d+)?(?::\d+)?")


def serve() -> None:
    """The process's main function. It reads a list of services, and writes each with its schedule."""
    services = msgspec.json.decode(sys.stdin.buffer.read(), type=list[Service])
    sys.stdout.buffer.write(msgspec.json.encode([(service, schedule(service)) for service in services]))


def schedule(service: Service) -> Schedule | None:
    model = _find(service.model.lower())
    if model is None:
        return None
    dates, times_of_day = _changes(model)
    # Anthropic and OpenAI each have their own word for it.
    context = {"speed": service.speed, "service_tier": service.speed} if service.speed else None
    table = []
    for day in [0, *dates]:
        moments = [datetime.fromtimestamp(day + second, UTC) for second in [0, *times_of_day]]
        prices = [model.get_prices(moment, context) for moment in moments]
        if any(price.input_mtok is None or price.output_mtok is None for price in prices):
            return None
        table.append([_tiers(price) for price in prices])
    return Schedule(dates, times_of_day, table)


def _find(name: str) -> types.ModelInfo | None:
    """A reseller's own price comes first, and then the maker's."""
    name = name.removesuffix("[1m]")
    if on_bedrock := _BEDROCK.fullmatch(name):
        return _listed(on_bedrock[1], "aws") or _listed(on_bedrock[2])
    if "/" in name:
        plain = name.rpartition("/")[2]
        return _listed(name, "openrouter") or _listed(plain) or _listed(plain.replace(".", "-"))
    return _listed(name)


def _listed(name: str, provider: str | None = None) -> types.ModelInfo | None:
    """The library takes `claude-opus-4-10` for `claude-opus-4-1`. Here only a date may follow a known name."""
    try:
        _, model = data_snapshot.get_snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return None
    spellings = {name, _RELEASE.sub("", name)}
    is_known = any(spelling == model.id.lower() or _names(model.match, spelling) for spelling in spellings)
    return model if is_known else None


def _names(clause: types.MatchLogic, name: str) -> bool:
    """Whether a rule of the library's accounts for the whole of a name."""
    match clause:
        case types.ClauseOr(or_=parts) | types.ClauseAnd(and_=parts):
            return any(_names(part, name) for part in parts)
        case types.ClauseRegex(regex=pattern):
            return re.fullmatch(pattern, name) is not None
        case types.ClauseEquals(word) | types.ClauseStartsWith(word) | types.ClauseContains(word):
            return name == word.lower()
    return False


def _changes(model: types.ModelInfo) -> tuple[list[float], list[int]]:
    """The dates and the times of day at which a model's prices change."""
    constraints = [variant.constraint for variant in model.price_variants or ()]
    if isinstance(model.prices, list):
        constraints += [price.constraint for price in model.prices]
    dates, times_of_day = set(), set()
    for constraint in constraints:
        if isinstance(constraint, types.StartDateConstraint):
            dates.add(datetime.combine(constraint.start_date, time(), UTC).timestamp())
        elif constraint:
            for edge in (constraint.start_time, constraint.end_time):
                moment = datetime.combine(datetime.fromtimestamp(0, UTC), edge, edge.tzinfo or UTC)
                times_of_day.add(int(moment.timestamp()) % 86_400)
    return sorted(dates), sorted(times_of_day)


def _tiers(price: types.ModelPrice) -> Tiers:
    given = {ours: rate for ours, theirs in _RATES.items() if (rate := getattr(price, theirs)) is not None}
    tiered = [rate for rate in given.values() if isinstance(rate, types.TieredPrices)]
    sizes = sorted({tier.start for rate in tiered for tier in rate.tiers})
    smallest_requests = [0, *(size + 1 for size in sizes)]
    rates = [Rates.filled_in(**{name: _rate(rate, size) for name, rate in given.items()}) for size in smallest_requests]
    return Tiers(sizes, rates)


def _rate(price: Decimal | types.TieredPrices, request_size: int) -> float:
    if isinstance(price, Decimal):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if request_size > tier.start), price.base))
