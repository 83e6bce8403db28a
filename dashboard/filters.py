"""Times and `name:value` filters, as the user types them."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from datetime import datetime

from dashboard.errors import UserError
from dashboard.model.session import Session

_HAS: dict[str, Callable[[Session], object]] = {
    "errors": lambda session: session.counts.errors,
    "hooks": lambda session: session.counts.failed_hooks,
    "escalations": lambda session: session.counts.escalations,
    "compactions": lambda session: session.counts.compactions,
    "nosandbox": lambda session: session.unsandboxed,
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_FILTER = re.compile(r'(?<!\S)(project|harness|branch|model|since|until|has|outcome|by|tag):("[^"]*"?|\S*)')


def parse_time(typed: str, now: float) -> float:
    """An age such as 90m or 7d, `today`, `yesterday`, or an ISO date. A date without a zone is local."""
    typed = typed.strip()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", typed):
        return now - float(age[1]) * _SECONDS[age[2]]
    if typed.lower() in _DAYS_AGO:
        year, month, day = time.localtime(now)[:3]
        return time.mktime((year, month, day - _DAYS_AGO[typed.lower()], 0, 0, 0, 0, 0, -1))
    try:
        return datetime.fromisoformat(typed).timestamp()
    except (ValueError, OverflowError):
        advice = "Use an age (30m, 12h, 7d, 2w), today, or a date as 2026-12-31."
        raise UserError(f"{typed!r} is not a time. {advice}") from None


def split_filters(typed: str, names: tuple[str, ...]) -> tuple[str, list[tuple[str, str]]]:
    """Take `name:value` filters out of typed text. Returns the other words, and the filters that have a value."""
    filters = [(name, value.strip('"')) for name, value in _FILTER.findall(typed) if name in names]
    words = _FILTER.sub(lambda found: "" if found[1] in names else found[0], typed)
    return words.strip(), [(name, value) for name, value in filters if value]


def matcher(filters: list[tuple[str, str]], now: float) -> Callable[[Session], bool]:
    tests = [_test(name, value, now) for name, value in filters]
    return lambda session: all(test(session) for test in tests)


def _test(name: str, value: str, now: float) -> Callable[[Session], object]:
    if name == "has":
        for known, test in _HAS.items():
            if known.startswith(value.lower()):
                return test
        raise UserError(f"has: takes {', '.join(_HAS)}")
    if name == "since":
        start = parse_time(value, now)
        return lambda session: (session.last_activity_at or 0) >= start
    if name == "until":
        is_whole_day = re.fullmatch(r"[\d-]+|today|yesterday", value)
        end = parse_time(value, now) + (_SECONDS["d"] if is_whole_day else 0)
        return lambda session: (session.started_at or 0) < end
    field = "cwd" if name == "project" else name
    return lambda session: value.casefold() in (getattr(session, field) or "").casefold()
