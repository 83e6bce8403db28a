"""Times, durations and quantities, as people read them."""

from __future__ import annotations

import time
from datetime import UTC, datetime

#: A damaged duration can put the end of something past any date that can be written.
_LATEST_TIME = 200_000_000_000


def iso(at: float | None) -> str | None:
    if at is None or at > _LATEST_TIME:
        return None
    return datetime.fromtimestamp(round(at, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local(at: float | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(at)) if at and at < _LATEST_TIME else ""


def midnight(at: float, days_later: int = 0) -> float:
    """The start of a local day. A day on which the clocks change does not have 24 hours."""
    year, month, day = time.localtime(min(at, _LATEST_TIME))[:3]
    return time.mktime((year, month, day + days_later, 0, 0, 0, 0, 0, -1))


def day(at: float, now: float) -> str:
    """Today, Yesterday, Tue 10 Feb, or Tue 10 Feb 2025."""
    if (start := midnight(at)) in (midnight(now), midnight(now, -1)):
        return "Today" if start == midnight(now) else "Yesterday"
    return local(at, "%a %-d %b" if local(at, "%Y") == local(now, "%Y") else "%a %-d %b %Y")


def span(milliseconds: float) -> str:
    """A length of work, in at most five characters up to 99 hours: 40s, 12m, 3h20."""
    seconds = round(milliseconds / 1000)
    if seconds < 60:
        return f"{seconds}s" if seconds or not milliseconds else "<1s"
    minutes = round(seconds / 60)
    if minutes < 60:
        return f"{minutes}m"
    return f"{minutes // 60}h{minutes % 60:02}" if minutes < 6000 else f"{minutes // 60}h"


def clock(at: float, now: float, *, seconds: bool = True) -> str:
    """The time of day for today, and the date for any other day."""
    if local(at, "%F") == local(now, "%F"):
        return local(at, "%H:%M:%S" if seconds else "%H:%M")
    return local(at, "%b %d" if seconds else "%m-%d")


def moment(at: float, now: float) -> str:
    """The time of day, after the date unless that is today's."""
    return local(at, "%H:%M" if midnight(at) == midnight(now) else "%b %d %H:%M")


def timer(seconds: float) -> str:
    """At most five characters: 0:42, 14:05, 3h20, 12d."""
    whole = max(0, int(seconds))
    if whole < 3600:
        return f"{whole // 60}:{whole % 60:02}"
    return f"{whole // 3600}h{whole // 60 % 60:02}" if whole < 86_400 else age(whole)


def age(seconds: float) -> str:
    for unit, size in (("y", 365 * 86_400), ("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return "now"


def clock_error(behind_seconds: int) -> str:
    """How another machine's clock differs from ours. It is empty if it does not."""
    if not behind_seconds:
        return ""
    return f"{duration(abs(behind_seconds) * 1000)} {'behind' if behind_seconds > 0 else 'ahead'}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds:.0f}ms"
    seconds = int(milliseconds / 1000)
    if seconds < 60:
        return f"{milliseconds / 1000:.1f}s"
    return f"{seconds // 60}m{seconds % 60:02}s" if seconds < 3600 else f"{seconds // 3600}h{seconds // 60 % 60:02}m"


def count(number: int | None) -> str:
    if number is None:
        return ""
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if (scaled := number / size) >= 0.9995:
            return f"{scaled:.1f}{unit}" if scaled < 9.95 else f"{scaled:.0f}{unit}"
    return str(number)


def size(byte_count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if byte_count >> shift:
            return f"{byte_count / (1 << shift):.1f} {unit}"
    return f"{byte_count} B"


def plural(number: int, noun: str, nouns: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def window(minutes: float) -> str:
    """A rate limit's name. It comes from its length, because the primary one may be weekly."""
    if round(minutes / 1440) == 7:
        return "week"
    if minutes >= 1410:
        return f"{round(minutes / 1440)}d"
    return f"{round(minutes / 60)}h" if minutes >= 59 else f"{minutes:.0f}m"
