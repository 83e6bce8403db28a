"""Lists of sessions: as JSON, and filtered, sorted and folded for browsing."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from dashboard import units
from dashboard.errors import UserError
from dashboard.events import TOKEN_PARTS, Json, Session
from dashboard.sources.hcom import Identity

MARKS: dict[str, Callable[[Session], object]] = {
    "errors": lambda session: session.errors,
    "hooks": lambda session: session.failed_hooks,
    "escalations": lambda session: session.escalations,
    "compactions": lambda session: session.compactions,
    "nosandbox": lambda session: session.unsandboxed,
}
ORDERS: dict[str, Callable[[Session], tuple[float, str]]] = {
    "age": lambda session: (-(session.last_activity_at or 0), ""),
    "tokens": lambda session: (-(session.total_tokens or 0), ""),
    "prompts": lambda session: (-session.prompts, ""),
    "project": lambda session: (0, session.project.casefold()),
    "title": lambda session: (0, (session.title or "\uffff").casefold()),
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_FILTER = re.compile(r'(?<!\S)(project|harness|branch|model|since|until|has|outcome|by|tag):("[^"]*"?|\S*)')


def as_json(session: Session, identity: Identity | None) -> Json:
    counts = {part: session.tokens[n] if session.tokens else None for n, part in enumerate(TOKEN_PARTS)}
    return {
        **{
            key: getattr(session, key)
            for key in ("id", "harness", "title", "cwd", "model", "role", "parent_id", "forked_from")
        },
        "started_at": units.iso(session.started_at),
        "last_activity_at": units.iso(session.last_activity_at),
        "archived": session.archived,
        "prompts": session.prompts if session.home else None,
        "last_turn": session.last_turn,
        "context_used_percent": session.context_used_percent,
        "tokens": counts | {"total": session.total_tokens},
        "name": identity.name if identity else None,
        "tag": identity.tag if identity else None,
        **{key: getattr(session, key) for key in ("branch", "version", "turns", "errors", "failed_hooks")},
        **{key: getattr(session, key) for key in ("escalations", "compactions", "unsandboxed")},
    }


def parse_time(typed: str, now: float) -> float:
    """An age such as 90m or 7d, `today`, `yesterday`, or an ISO date. Without a zone it is local."""
    typed = typed.strip()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", typed):
        return now - float(age[1]) * _SECONDS[age[2]]
    if typed.lower() in ("today", "yesterday"):
        year, month, day = time.localtime(now)[:3]
        return time.mktime((year, month, day - (typed.lower() == "yesterday"), 0, 0, 0, 0, 0, -1))
    try:
        return datetime.fromisoformat(typed).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f"{typed!r} is not a time. Use an age (30m, 12h, 7d, 2w), today, or a date as 2026-12-31."
        ) from None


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
        if mark := next((test for known, test in MARKS.items() if known.startswith(value.lower())), None):
            return mark
        raise UserError(f"has: takes {', '.join(MARKS)}")
    if name == "since":
        start = parse_time(value, now)
        return lambda session: (session.last_activity_at or 0) >= start
    if name == "until":
        end = parse_time(value, now) + (86_400 if re.fullmatch(r"[\d-]+|today|yesterday", value) else 0)
        return lambda session: (session.started_at or 0) < end
    field = "cwd" if name == "project" else name
    return lambda session: value.casefold() in (getattr(session, field) or "").casefold()


class Folded(NamedTuple):
    session: Session
    depth: int
    children: int
    unfolded: bool


def fold(sessions: list[Session], order: str, unfolded: set[str]) -> list[Folded]:
    """Sub-agents and forks under their parents. By age, a family is as recent as its latest member."""
    ranked = sorted((session for session in sessions if session.role != "reviewer"), key=ORDERS[order])
    by_id = {session.id: session for session in ranked}
    children, roots = defaultdict(list), {}
    for session in ranked:
        line = [session]
        while (parent := by_id.get(line[-1].parent_id or line[-1].forked_from or "")) and parent not in line:
            line.append(parent)
        if parent or len(line) == 1:  # Sessions that name each other as parents stand alone.
            roots[session.id] = session
        else:
            children[line[1].id].append(session)
            if order == "age":
                roots.setdefault(line[-1].id, line[-1])

    def rows(session: Session, depth: int) -> Iterator[Folded]:
        own = children.get(session.id, [])
        yield Folded(session, depth, len(own), session.id in unfolded)
        for child in own if session.id in unfolded else ():
            yield from rows(child, depth + 1)

    return [row for root in roots.values() for row in rows(root, 0)]
