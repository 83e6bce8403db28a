"""How full each quota's windows are, and when they will be full at the recent rate."""

from __future__ import annotations

from msgspec import structs

from dashboard import units
from dashboard.index import limit_queries
from dashboard.index.limit_queries import Reading
from dashboard.index.queries import Index
from dashboard.model.scope import Scope
from dashboard.model.tokens import RateLimit, latest_of_each_quota

#: A reading is taken when a request starts and logged when it ends, so one session's can be this far behind another's.
_LAG_SECONDS, _LAG_PERCENT = 600, 50
#: Sessions disagree a little about when a window resets.
_SAME_RESET_SECONDS = 600
#: What a forecast needs. Percentages are logged as whole numbers, so a rise of one says nothing about the rate.
_FEWEST_READINGS, _LEAST_SECONDS, _LEAST_RISE = 3, 300, 2
#: A forecast looks at most this many times as far ahead as its readings go back.
_FURTHEST_REACH = 24


async def fetch(index: Index, scope: Scope) -> list[RateLimit]:
    """A row for each window, even one that has reset. It does not depend on the time now."""
    latest = await limit_queries.latest(index, scope, _LAG_SECONDS)
    rows = []
    for logged in latest_of_each_quota(reading.limit for reading in latest):
        of_window = [reading for reading in latest if _window(reading.limit) == _window(logged)]
        # The very last reading may lag, and be from before a reset.
        last = max((each.limit for each in of_window), key=lambda one: (one.holds_at(logged.logged_at), one.logged_at))
        readings = [reading for reading in of_window if reset_together(reading.limit, last)]
        readings += await limit_queries.history(index, scope, last, _SAME_RESET_SECONDS)
        rising = _rising(_since_last_fall(readings))
        now_at = rising[-1]
        rows.append(
            structs.replace(
                last, used_percent=now_at.used_percent, logged_at=now_at.logged_at, forecast_at=_forecast(rising)
            )
        )
    return rows


def _window(limit: RateLimit) -> tuple[str, int]:
    return limit.limit_id, limit.window_minutes


def reset_together(one: RateLimit, other: RateLimit) -> bool:
    return abs((one.resets_at or 0) - (other.resets_at or 0)) <= _SAME_RESET_SECONDS


def _since_last_fall(readings: list[Reading]) -> list[RateLimit]:
    """Oldest first. A session does not lag behind itself, so a fall in its own readings is a reset or a new plan."""
    kept: list[RateLimit] = []
    levels: dict[str, float] = {}
    for session_id, limit in sorted(readings, key=lambda reading: reading.limit.logged_at):
        if limit.used_percent < levels.get(session_id, 0):
            kept, levels = [], {}
        levels[session_id] = limit.used_percent
        kept.append(limit)
    return kept


def _rising(readings: list[RateLimit]) -> list[RateLimit]:
    """Leave out the readings that lag behind an earlier one. Those that end too late or too low for a lag are true."""
    while True:
        rising: list[RateLimit] = []
        lower: list[RateLimit] = []
        for reading in readings:
            if rising and reading.used_percent < rising[-1].used_percent:
                lower.append(reading)
            else:
                rising.append(reading)
                lower = []
        if not lower or _may_lag(lower[-1], rising[-1]):
            return rising
        readings = lower


def _may_lag(lower: RateLimit, higher: RateLimit) -> bool:
    is_soon = lower.logged_at - higher.logged_at <= _LAG_SECONDS
    return is_soon and higher.used_percent - lower.used_percent <= _LAG_PERCENT


def _forecast(rising: list[RateLimit]) -> float | None:
    last = rising[-1]
    recent = [reading for reading in rising if last.logged_at - reading.logged_at <= last.recent_seconds]
    seconds, rise = last.logged_at - recent[0].logged_at, last.used_percent - recent[0].used_percent
    count = len({reading.logged_at for reading in recent})
    if count < _FEWEST_READINGS or seconds < _LEAST_SECONDS or rise < _LEAST_RISE:
        return None
    seconds_left = (100 - last.used_percent) * seconds / rise
    if not 0 < seconds_left <= _FURTHEST_REACH * seconds:
        return None
    full_at = last.logged_at + seconds_left
    return full_at if last.resets_at and full_at < last.resets_at else None


def when(at: float | None, now: float) -> str:
    """The time of day, after the day if that is not today."""
    if units.local(at, "%F") == units.local(now, "%F"):
        return units.local(at, "%H:%M")
    return units.local(at, "%a %H:%M" if at and 0 < at - now < 6 * 86_400 else "%b %d %H:%M")


def outlook(limit: RateLimit, now: float, *, brief: bool = False) -> str:
    """Such as "full by 15:10, resets 16:30". `brief` gives only the first of the two that there is."""
    times = {"full by": when(limit.exhausted_at(now), now), "resets": when(limit.resets_at, now)}
    parts = [f"{event} {time}" for event, time in times.items() if time]
    return ", ".join(parts[:1] if brief else parts)
