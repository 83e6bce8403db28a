"""Sorts a list of sessions for browsing, with sub-agents and forks folded under their parents."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from dashboard import units
from dashboard.index.queries import Index
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session

ORDERS = ("age", "cost", "duration", "tokens", "prompts", "project", "title")
_KEYS: dict[str, Callable[[Session], tuple[float, str]]] = {
    "age": lambda session: (-(session.last_activity_at or 0), ""),
    "duration": lambda session: (-session.worked_ms, ""),
    "tokens": lambda session: (-(session.total_tokens or 0), ""),
    "prompts": lambda session: (-session.counts.prompts, ""),
    "project": lambda session: (0, f"{session.project.casefold()}\0{session.repository or session.cwd}"),
    "title": lambda session: (0 if session.title else 1, (session.title or "").casefold()),
}


def in_order(sessions: Iterable[Session], order: str, costs: Mapping[str, Cost]) -> list[Session]:
    """`costs` is needed only for that order."""
    if order == "cost":
        return sorted(sessions, key=lambda session: -costs.get(session.id, Cost()).usd)
    return sorted(sessions, key=_KEYS[order])


class HistoryRow(NamedTuple):
    session: Session
    depth: int
    children: int
    unfolded: bool
    #: In the order of age, the start of the day that it is listed under, and whether it is that day's first row.
    day: float | None = None
    opens_day: bool = False


class Latest(Struct, frozen=True):
    #: The latest sessions with their whole families, so that they fold as they would among all the others.
    sessions: list[Session]
    #: How many there are in all, without reviewers.
    total: int


async def latest(index: Index, count: int) -> Latest:
    found: dict[str, Session] = {}
    new = {session.id: session for session in await index.sessions(Scope(limit=count))}
    while new:
        found |= new
        origins = (session.lineage.parent_id or session.lineage.forked_from for session in new.values())
        related = [*(await index.sessions_by_id(origins)).values(), *await index.offshoots(new)]
        new = {session.id: session for session in related if session.id not in found}
    return Latest(list(found.values()), await index.count_without_reviewers())


def fold(
    sessions: list[Session], order: str, unfolded: set[str], costs: Mapping[str, Cost] = {}, until: float = math.inf
) -> list[HistoryRow]:
    """`unfolded` has the ids whose children are shown. By age, a family is as recent as its latest member.

    One that went on after `until` is listed under the last day before that.
    """
    ranked = in_order((session for session in sessions if session.lineage.role != "reviewer"), order, costs)
    by_id = {session.id: session for session in ranked}
    parents = {}
    for session in ranked:
        parent_id = session.lineage.parent_id or session.lineage.forked_from
        if parent_id in by_id:
            parents[session.id] = parent_id
    root_of = _roots(parents)
    children = defaultdict(list)
    latest_at: dict[str, float] = {}
    for session in ranked:
        root_id = root_of.get(session.id, session.id)
        if root_id != session.id:
            children[parents[session.id]].append(session)
        if root_id == session.id or order == "age":
            latest_at.setdefault(root_id, session.last_activity_at or 0)
    rows = []
    day = None
    for root_id, at in latest_at.items():
        opens_day = order == "age" and (day is None or min(at, until - 1) < day)
        if opens_day:
            day = units.midnight(min(at, until - 1))
        to_visit = [(by_id[root_id], 0)]
        while to_visit:
            session, depth = to_visit.pop()
            own = children.get(session.id, [])
            rows.append(HistoryRow(session, depth, len(own), session.id in unfolded, day, opens_day and not depth))
            if session.id in unfolded:
                to_visit += [(child, depth + 1) for child in reversed(own)]
    return rows


def _roots(parents: dict[str, str]) -> dict[str, str]:
    """The top of each session's family. If sessions name each other as parents, the circle is cut at one of them."""
    root_of: dict[str, str] = {}
    for session_id in parents:
        path: set[str] = set()
        while session_id in parents and session_id not in root_of and session_id not in path:
            path.add(session_id)
            session_id = parents[session_id]
        root_of |= dict.fromkeys(path, root_of.get(session_id, session_id))
    return root_of
